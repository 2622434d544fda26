"""A job's input: its documents, its bad records, a summary of it all, and its batches."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sgtgeo.document import Document
from sgtgeo.entities.redaction import with_only
from sgtgeo.errors import SgtgeoError
from sgtgeo.model.loader import by_token_count
from sgtgeo.serving.batches import Failure, Result, cost, with_entities

logger = logging.getLogger(__name__)


@dataclass
class Summary:
    """``cost`` is the sum of the documents' costs, and ``checksum`` covers all their fields."""

    documents: int = 0
    cost: int = 0
    checksum: bytes = b""

    def add(self, document: Document) -> Document:
        self.documents, self.cost = self.documents + 1, self.cost + cost(document)
        self.checksum = hashlib.sha256(self.checksum + json.dumps(document.to_dict()).encode()).digest()
        return document


class BadRecords:
    """Stops a job at a record that can't be read or tagged or, with ``skip``, names and counts it."""

    def __init__(self, skip: bool, *, quiet: bool = False) -> None:
        self.skip, self.count, self._quiet = skip, 0, quiet

    def __call__(self, error: Exception | str) -> None:
        if not self.skip:
            raise SgtgeoError(f"{error} To go on without it, pass --skip-bad-records.") from None
        self.count += 1
        if not self._quiet:
            logger.warning("skipped: %s", error)

    def tagged(self, documents: Sequence[Document], results: Sequence[Result]) -> list[Document]:
        """The documents with their entities, less those that are skipped. A fault of ours is never skipped."""
        tagged = []
        for document, result in zip(documents, results, strict=True):
            if not isinstance(result, Failure):
                tagged.append(with_entities(document, result))
            elif result.trace:
                raise RuntimeError(f"{result.trace}: {result.message}")
            else:
                self(result.message)
        return tagged

    def report(self) -> None:
        if self.count:
            logger.warning("%s", f"{self.count:,} bad record{'' if self.count == 1 else 's'} skipped.")


@dataclass(frozen=True)
class Source:
    """``reader`` is ``sgtgeo.read`` with the user's options. ``keep`` is for redaction: the only fields to pass on."""

    reader: partial[Iterator[Document]]
    files: Sequence[Path]
    skip_bad_records: bool = False
    keep: Sequence[str] | None = None

    @property
    def can_be_read_again(self) -> bool:
        return all(str(path) != "-" and (path.is_file() or path.is_dir()) for path in self.files)

    def check(self) -> None:
        """Refuse a missing file or a bad option, without reading."""
        self.reader(self.files, text_only=True, on_bad_record=BadRecords(self.skip_bad_records, quiet=True))

    def scan(self) -> Summary:
        """Read everything once, which finds a bad record before the tagging starts and not hours into it."""
        summary, before = Summary(), logging.root.manager.disable
        # The second reading will give the same warnings.
        logging.disable(max(logging.WARNING, before))
        try:
            for document in self.documents(BadRecords(self.skip_bad_records)):
                summary.add(document)
        finally:
            logging.disable(before)
        return summary

    def documents(self, bad: BadRecords, scanned: Summary | None = None) -> Iterator[Document]:
        """After the last, an error if they are not those that were ``scanned``."""
        documents, read = self.reader(self.files, text_only=True, on_bad_record=bad), Summary()
        documents = documents if self.keep is None else with_only(self.keep, documents)
        yield from map(read.add, documents) if scanned else documents
        if scanned and read != scanned:
            raise SgtgeoError(
                f"the input changed while the job ran: it had {scanned.documents:,} documents, and {read.documents:,} "
                "were read. Put it back as it was, or start again with --overwrite."
            )


def in_batches(documents: Iterable[Document], characters: int) -> Iterator[list[Document]]:
    """The last digits of a score depend on the batch, so a job that goes on must cut where an unbroken one does."""
    return by_token_count(((document, cost(document)) for document in documents), characters)
