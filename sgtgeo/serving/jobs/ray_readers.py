"""A job's input on Ray Data: a reader for each file, or for each run of small ones."""

import hashlib
import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sgtgeo.document import Document
from sgtgeo.entities.redaction import with_only
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.files import File, find_files
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.reading import read_file
from sgtgeo.model.loader import by_token_count
from sgtgeo.serving.jobs.progress import Counts
from sgtgeo.serving.jobs.source import BadRecords, Source, Summary, in_batches

Item = TypeVar("Item")
Found = TypeVar("Found")

ATTEMPTS = 3
_MOST_SCANS = 1_000
_CHANGED = "changed while the job ran. Put it back as it was, or start again with --overwrite."


class Part(NamedTuple):
    """A batch, and the file that it becomes.

    Attributes:
        place: Sorts the parts in the input's order.
        path: Its name covers all that decides its content, so a part that exists is right, whoever wrote it.
        documents: Pickled, since the driver only passes them on. Empty if the file exists.
    """

    place: tuple[int, int]
    path: Path
    counts: Counts
    first_id: str | None
    documents: bytes


def counts_of(part: Path) -> Counts:
    """What a part's name says of its size."""
    return Counts(*map(int, part.name.split("-")[:3]))


class Readers:
    """Lists the input here, and reads it on the cluster: once to ``scan`` it, and again for its ``parts``."""

    def __init__(self, source: Source, bad: BadRecords) -> None:
        self._source, self._bad, self._tally = source, bad, Tally()
        self._reader = _Reader(ReadOptions(**source.reader.keywords, text_only=True), source, Path.cwd())
        self._files = self._listed(bad, self._tally)
        self._summaries: list[Summary] = []

    def scan(self, count: int) -> Summary:
        """With ``count`` readers. Bad records are met in the input's order, as in a local job."""
        size = -(-len(self._files) // _MOST_SCANS) or 1
        runs = [self._files[first : first + size] for first in range(0, len(self._files), size)]
        for summaries, skipped, tally in _in_parallel(self._reader.scan, runs, count, in_order=True):
            self._summaries += summaries
            self._tally.merge(tally)
            for message in skipped:
                self._bad(message)
        documents, cost = (sum(getattr(file, name) for file in self._summaries) for name in ("documents", "cost"))
        return Summary(documents, cost, _checksum(self._summaries))

    def parts(self, count: int, characters: int, pattern: Path) -> Iterator[Part]:
        """In any order. They lie beside ``pattern``, whose name stands for the job and ends as theirs do."""
        scanned = ((pair, pair[1].cost) for pair in zip(self._files, self._summaries, strict=True))
        runs = list(by_token_count(scanned, characters))
        firsts = accumulate((sum(summary.documents for _, summary in run) for run in runs), initial=1)
        parts = partial(self._reader.parts, characters, pattern)
        yield from _in_parallel(parts, list(zip(firsts, runs, strict=False)), count, in_order=False)
        if self._listed(lambda _: None, Tally()) != self._files:
            raise SgtgeoError(f"the list of input files {_CHANGED}")
        self._tally.report()

    def _listed(self, bad: Callable[[Exception], None], tally: Tally) -> list[File]:
        return find_files(self._source.files, replace(self._reader.options, on_bad_record=bad), tally)


@dataclass(frozen=True)
class _Reader:
    """What runs on the nodes."""

    options: ReadOptions
    source: Source
    working_folder: Path

    def scan(self, files: Sequence[File]) -> Iterator[tuple[list[Summary], list[str], Tally]]:
        summaries, skipped, tally = list[Summary](), list[str](), Tally()
        bad = (lambda error: skipped.append(str(error))) if self.source.skip_bad_records else BadRecords(False)
        for _ in self._documents(files, summaries, bad, tally):
            pass
        yield summaries, skipped, tally

    def parts(self, characters: int, pattern: Path, run: tuple[int, list[tuple[File, Summary]]]) -> Iterator[Part]:
        """``run`` begins with the number of its first document in the whole input."""
        (first, scanned), read = run, list[Summary]()
        documents = self._documents([file for file, _ in scanned], read, lambda _: None, Tally())
        if self.source.keep is not None:
            documents = with_only(self.source.keep, documents, first)
        for number, batch in enumerate(in_batches(documents, characters)):
            counts, content = Counts.of(batch), repr((pattern.name, first, number, _checksum(read))).encode()
            name = "-".join([*map(str, counts), hashlib.sha256(content).hexdigest()[:32]])
            path = pattern.with_stem(name)
            yield Part((first, number), path, counts, batch[0].id, b"" if path.is_file() else pickle.dumps(batch))
        for (file, before), now in zip(scanned, read, strict=True):
            if now != before:
                raise SgtgeoError(f"{file.path}: the input {_CHANGED}")

    def _documents(
        self, files: Sequence[File], summaries: list[Summary], bad: Callable[[Exception], None], tally: Tally
    ) -> Iterator[Document]:
        """``summaries`` gains one for each file."""
        options = replace(self.options, on_bad_record=bad)
        for file in files:
            summaries.append(Summary())
            try:
                # Not absolute paths, since messages name a file as the user did.
                with nullcontext() if file.path == file.path.absolute() else chdir(self.working_folder):  # type: ignore[union-attr]
                    yield from map(summaries[-1].add, read_file(file, options, tally))
            except OSError as error:
                cause = str(error.strerror).lower()
                raise SgtgeoError(f"{file.path}: {cause}. Every node needs the input at this path.") from None


def _checksum(summaries: Sequence[Summary]) -> bytes:
    return hashlib.sha256(b"".join(summary.checksum for summary in summaries)).digest()


def _in_parallel(
    work: Callable[[Item], Iterator[Found]], items: Sequence[Item], count: int, *, in_order: bool
) -> Iterator[Found]:
    """What ``work`` yields for each item, from ``count`` tasks at a time. They wait while enough lies ready."""
    import ray.data
    from ray.exceptions import RayError, RayTaskError

    def read(batch: Any) -> Iterator[dict[str, list[bytes]]]:
        try:
            for item in batch["item"].to_pylist():
                yield from ({"found": [pickle.dumps(found)]} for found in work(pickle.loads(item)))
        # As a result, so that it keeps its place in the order, and stays out of Ray's logs.
        except SgtgeoError as error:
            yield {"found": [pickle.dumps(SgtgeoError(str(error)))]}

    if not items:
        return
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars, context.execution_options.preserve_order = False, in_order
    # Each result is a block, and is passed on at once.
    context.target_max_block_size = 1
    blocks = ray.data.from_items(list(map(pickle.dumps, items)), override_num_blocks=len(items))
    # Ray deprecates `max_retries` here, but without it a reader that always runs out of memory is tried for ever.
    with warnings.catch_warnings(action="ignore"):
        # Readers reserve no core, since the actors may hold them all, and a head node may offer none.
        results = blocks.map_batches(
            read, batch_format="pyarrow", compute=ray.data.TaskPoolStrategy(count), num_cpus=0, max_retries=ATTEMPTS - 1
        )
    try:
        # The threads of iter_batches outlive a loop that ends early, and kill the process once Ray has stopped.
        for bundle in results.iter_internal_ref_bundles():
            tables: list[Any] = ray.get([block.ref for block in bundle.blocks])
            for found in (pickle.loads(row["found"]) for table in tables for row in table.to_pylist()):
                if isinstance(found, SgtgeoError):
                    raise found
                yield found
    except RayTaskError:
        raise
    except RayError as error:
        raise SgtgeoError(f"a reader was lost: {first_line(error)}. Check the nodes' memory and logs.") from None
