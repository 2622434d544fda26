"""A job's input: its documents, its bad records, and a survey of it all."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Failure, Result, weight, with_entities

logger = logging.getLogger(__name__)


class Survey(NamedTuple):
    """``weight`` is the sum of the documents' weights, and ``digest`` covers all their fields."""

    documents: int
    weight: int
    digest: str


class BadRecords:
    """Stops a job at a record that can't be read or tagged or, with ``skip``, names and counts it."""

    def __init__(self, skip: bool) -> None:
        self.skip, self.count = skip, 0

    def __call__(self, error: Exception | str) -> None:
        if not self.skip:
            raise SgtgeoError(f"{error} To go on without it, pass --skip-bad-records.") from None
        self.count += 1
        logger.warning("skipped: %s", error)

    def tagged(self, documents: Sequence[Document], results: Sequence[Result]) -> list[Document]:
        """The documents with their entities, less those that are skipped. A fault of ours is never skipped."""
        tagged = []
        for document, result in zip(documents, results, strict=True):
            if not isinstance(result, Failure):
                tagged.append(with_entities(document, result))
            elif result.trace:
                raise result.error()
            else:
                self(result.message)
        return tagged

    def report(self) -> None:
        if self.count:
            logger.warning("%s", f"{self.count:,} bad record{'' if self.count == 1 else 's'} skipped.")


@dataclass(frozen=True)
class Source:
    """``reader`` is ``sgtgeo.read`` with the user's options."""

    reader: Callable[..., Iterator[Document]]
    files: Sequence[Path]
    skip_bad_records: bool = False

    @property
    def can_be_read_again(self) -> bool:
        return all(str(path) != "-" and (path.is_file() or path.is_dir()) for path in self.files)

    def documents(self, bad: BadRecords | None = None) -> Iterator[Document]:
        return self.reader(self.files, text_only=True, on_bad_record=bad or BadRecords(self.skip_bad_records))

    def survey(self, bad: BadRecords | None = None) -> Survey:
        """Read everything once, which finds a bad record before the tagging starts and not hours into it."""
        count, total, digest = 0, 0, hashlib.sha256()
        for document in self.documents(bad):
            count, total = count + 1, total + weight(document)
            digest.update(json.dumps(document.to_dict()).encode())
        return Survey(count, total, digest.hexdigest())


@contextmanager
def without_warnings() -> Iterator[None]:
    """For one of two readings of an input, which would both say the same."""
    before = logging.root.manager.disable
    logging.disable(max(logging.WARNING, before))
    try:
        yield
    finally:
        logging.disable(before)
