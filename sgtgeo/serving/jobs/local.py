"""A job on this machine."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain

from sgtgeo.document import Document
from sgtgeo.formats import write
from sgtgeo.formats.writing import output_format
from sgtgeo.pool import imap
from sgtgeo.serving.batches import Options, Result
from sgtgeo.serving.jobs.job import Job, batch_characters
from sgtgeo.serving.jobs.journal import Journal
from sgtgeo.serving.jobs.progress import Counts, Progress
from sgtgeo.serving.jobs.source import BadRecords, in_batches
from sgtgeo.serving.jobs.state import identity_of, locked
from sgtgeo.serving.replicas import LocalReplica, ProcessReplica, Replica

logger = logging.getLogger(__name__)


def run(job: Job) -> None:
    """Tag the input and write it out in order, keeping a journal wherever the job could be resumed."""
    if job.resume:
        job.check_resumable("--resume")
    options = Options(attention=output_format(job.out, job.to) == "html")
    bad, journal, count = BadRecords(job.source.skip_bad_records), None, job.workers or 1
    with ExitStack() as stack:
        state = stack.enter_context(locked(job)) if job.is_resumable else None
        summary = job.source.scan() if job.source.can_be_read_again else None
        identity = identity_of(job, summary) if state and summary else {}
        if state and state.is_done(job, identity):
            return
        kind = ProcessReplica if count > 1 else LocalReplica
        replicas = [stack.enter_context(closing(kind(job.model, number, count))) for number in range(count)]
        # This waits until all have loaded the model. One that can't must not cost an earlier job's journal.
        characters = min(batch_characters(replica.info.on_gpu) for replica in replicas)
        if state:
            state.begin(job, identity)
            journal = Journal(state.results / "journal")
        progress = Progress(summary)
        tag = partial(_in_order, replicas, options, characters)
        tagged = stack.enter_context(closing(_tagged(job.source.documents(bad, summary), tag, journal, bad, progress)))
        write(tagged, job.out, format=job.to, replace_folder=job.overwrite or job.resume)
        if state:
            state.finish(job, identity)
    progress.finish()
    bad.report()


def _in_order(
    replicas: Sequence[Replica], options: Options, characters: int, documents: Iterable[Document]
) -> Iterator[tuple[list[Document], list[Result]]]:
    def tag(replica: Replica, batch: list[Document]) -> tuple[list[Document], list[Result]]:
        return batch, replica.tag(batch, options)

    workers, batches = [partial(tag, replica) for replica in replicas], in_batches(documents, characters)
    return imap(workers, batches) if workers[1:] else map(workers[0], batches)


def _tagged(
    documents: Iterator[Document],
    tag: partial[Iterator[tuple[list[Document], list[Result]]]],
    journal: Journal | None,
    bad: BadRecords,
    progress: Progress,
) -> Generator[Document, None, None]:
    recalled = 0
    for batch, results in journal.replay(documents) if journal else ():
        recalled += len(batch)
        progress.recall(Counts.of(batch))
        yield from bad.tagged(batch, results)
    if recalled:
        logger.info("%s", f"going on after {recalled:,} documents")
    progress.start()
    for batch, results in tag(chain(journal.unmatched if journal else (), documents)):
        tagged = bad.tagged(batch, results)
        if journal:
            journal.add(batch, results)
        progress.add(Counts.of(batch))
        yield from tagged
