"""A job on this machine."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain

from sgtgeo.document import Document
from sgtgeo.formats import write
from sgtgeo.formats.writing import output_format
from sgtgeo.serving.batches import Asked, in_batches
from sgtgeo.serving.jobs.job import Job, batch_characters
from sgtgeo.serving.jobs.journal import Journal
from sgtgeo.serving.jobs.progress import Amount, Progress
from sgtgeo.serving.jobs.source import BadRecords, without_warnings
from sgtgeo.serving.jobs.state import claimed, identity
from sgtgeo.serving.workers import Worker, started, tag_in_order

logger = logging.getLogger(__name__)


def run(job: Job) -> None:
    """Tag the input and write it out in order, keeping a journal wherever the job could be resumed."""
    if job.resume:
        job.check_resumable("--resume")
    asked = Asked(attention=output_format(job.out, job.to) == "html")
    bad, survey, journal = BadRecords(job.source.skip_bad_records), None, None
    with ExitStack() as stack:
        state = None
        if job.out and job.is_resumable:
            state = stack.enter_context(claimed(job.out, resume=job.resume, overwrite=job.overwrite))
        workers = stack.enter_context(started(job.recipe, job.workers or 1))
        if state:
            with without_warnings():
                survey = job.source.survey()
            output = "entities with attention" if asked.attention else "entities"
            state.begin(identity(job.recipe, survey, output), resume=job.resume)
            journal = Journal(state.results / "journal")
        progress = Progress(survey)
        tagged = _tagged(job.source.documents(bad), workers, asked, journal, bad, progress)
        write(stack.enter_context(closing(tagged)), job.out, format=job.to, replace_folder=job.overwrite)
    progress.finish()
    bad.report()


def _tagged(
    documents: Iterator[Document],
    workers: Sequence[Worker],
    asked: Asked,
    journal: Journal | None,
    bad: BadRecords,
    progress: Progress,
) -> Generator[Document, None, None]:
    recalled = 0
    for batch, results in journal.replay(documents) if journal else ():
        recalled += len(batch)
        progress.recall(Amount.of(batch))
        yield from bad.tagged(batch, results)
    if recalled:
        logger.info("%s", f"going on after {recalled:,} documents")
    # Asking each worker waits until all have loaded the model.
    characters = min(batch_characters(worker.facts.on_gpu) for worker in workers)
    progress.start()
    batches = in_batches(chain(journal.unmatched if journal else (), documents), characters)
    for batch, results in tag_in_order(workers, batches, asked):
        tagged = bad.tagged(batch, results)
        if journal:
            journal.add(batch, results)
        progress.add(Amount.of(batch))
        yield from tagged
