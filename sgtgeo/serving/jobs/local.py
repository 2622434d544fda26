"""A job on this machine."""

from collections.abc import Generator, Iterator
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
from sgtgeo.serving.replicas import LocalReplica, ProcessReplica, Replica, for_redaction


def run(job: Job) -> None:
    """Tag the input and write it out in order, keeping a journal wherever the job could be resumed."""
    if job.resume:
        job.check_resumable("--resume")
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
        options = Options(attention=output_format(job.out, job.to) == "html")
        if job.redactor:
            options = for_redaction(job.redactor, job.model, replicas[0].info)
        if state:
            state.begin(job, identity)
            journal = Journal(state.results / "journal", quotes=not job.redactor)
        progress = Progress(summary)

        def tag(replica: Replica, batch: list[Document]) -> tuple[list[Document], list[Result]]:
            return batch, replica.tag(batch, options)

        def tagged() -> Generator[Document, None, None]:
            documents, workers = job.source.documents(bad, summary), [partial(tag, replica) for replica in replicas]
            for batch, results in journal.replay(documents) if journal else ():
                progress.recall(Counts.of(batch))
                yield from bad.tagged(batch, results)
            progress.start()
            batches = in_batches(chain(journal.unmatched if journal else (), documents), characters)
            for batch, results in imap(workers, batches) if count > 1 else map(workers[0], batches):
                kept = bad.tagged(batch, results)
                if journal:
                    journal.add(batch, results)
                progress.add(Counts.of(batch))
                yield from kept

        documents: Iterator[Document] = stack.enter_context(closing(tagged()))
        documents = map(job.redactor, documents) if job.redactor else documents
        write(documents, job.out, format=job.to, replace_folder=job.overwrite or job.resume)
        if state:
            state.finish(job, identity)
    progress.finish()
    bad.report()
