"""Tagging one batch: the function that jobs, worker processes, Ray and the server share."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError

if TYPE_CHECKING:
    from sgtgeo.tagger import Tagger


class Asked(NamedTuple):
    """What all the documents of a batch are tagged with. No ``threshold`` means the model's own."""

    attention: bool = False
    threshold: float | None = None


@dataclass(frozen=True)
class Failure:
    """Why a document has no result, in a form that can pass between processes.

    Attributes:
        message: It may quote the document.
        trace: The kind of exception and where it was raised, which quotes nothing. Empty for a user's mistake.
    """

    message: str
    trace: str = ""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        if isinstance(error, SgtgeoError):
            return cls(str(error))
        trace = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
        return cls("out of memory" if isinstance(error, MemoryError) else str(error), trace)

    def error(self) -> Exception:
        return RuntimeError(f"{self.trace}: {self.message}") if self.trace else SgtgeoError(self.message)


Result = list[Entity] | Failure


def tag_batch(tagger: Tagger, documents: Sequence[Document], asked: Asked) -> list[Result]:
    """A result for each document. One that can't be tagged costs the others nothing."""
    try:
        tagged = tagger.predict(documents, attention=asked.attention, threshold=asked.threshold)
        return [document.entities for document in tagged]
    except Exception as error:
        if len(documents) == 1:
            return [Failure.of(error)]
    return [result for document in documents for result in tag_batch(tagger, [document], asked)]


def in_batches(documents: Iterable[Document], characters: int) -> Iterator[list[Document]]:
    """Consecutive documents, until they weigh ``characters``.

    The last digits of a score depend on the batch, so a job that goes on must cut where an unbroken one does.
    """
    batch, filled = [], 0
    for document in documents:
        batch.append(document)
        filled += weight(document)
        if filled >= characters:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def weight(document: Document) -> int:
    """About how much work a document is, in characters. An empty one is some work too."""
    return len(document.text) + 50


def with_entities(document: Document, entities: list[Entity]) -> Document:
    return replace(document, entities=entities, labelled=True)
