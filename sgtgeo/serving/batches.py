"""Tagging one batch: the function that jobs, worker processes, Ray and the server share."""

from __future__ import annotations

import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.pool import WorkerLost

if TYPE_CHECKING:
    from sgtgeo.tagger import Tagger

PROBE = Document("Ada left York.")


class Options(NamedTuple):
    """The keyword arguments of ``Tagger.stream``, which all the documents of a batch share."""

    attention: bool = False
    threshold: float | Mapping[str, float] | None = None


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


Result = list[Entity] | Failure


def tag_batch(tagger: Tagger, documents: Sequence[Document], options: Options) -> list[Result]:
    """A result for each document. One that can't be tagged is found by bisection, so the others stay in batches.

    Raises:
        WorkerLost: The model can tag nothing any more, as after a fatal CUDA error.
    """
    results: list[Result] = []
    try:
        for document in tagger.stream(documents, **options._asdict()):
            results.append(document.entities)
        return results
    except Exception as error:
        failure, rest = Failure.of(error), documents[len(results) :]
    if failure.trace:
        _probe(tagger)
    if not (half := len(rest) // 2):
        # A refusal that comes from a batch's graph names no document.
        names = (f"document {document.id or document.text[:30]!r}: " for document in rest)
        return results + [replace(failure, message=name + failure.message.removeprefix(name)) for name in names]
    return results + tag_batch(tagger, rest[:half], options) + tag_batch(tagger, rest[half:], options)


def _probe(tagger: Tagger) -> None:
    try:
        with suppress(SgtgeoError):
            tagger.predict(PROBE)
    except Exception as error:
        raise WorkerLost(f"the model has stopped working: {type(error).__name__}: {first_line(error)}.") from None


def cost(document: Document) -> int:
    """About how much work a document is, in characters. An empty one is some work too."""
    return len(document.text) + 50


def with_entities(document: Document, entities: list[Entity]) -> Document:
    return replace(document, entities=entities, label_source="model")
