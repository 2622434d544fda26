"""Mentions and errors as rows, each with its sentence."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from sgtgeo.corpus.labelled import is_gold
from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.metrics.outcomes import Match, matches
from sgtgeo.metrics.pairing import paired
from sgtgeo.text import SplitBy, segment
from sgtgeo.text.languages import warn_if_unknown

if TYPE_CHECKING:
    from pandas import DataFrame

_MENTION_COLUMNS = ("document", "id", "start", "end", "label", "mention", "score", "sentence")


class ErrorRow(NamedTuple):
    """One error. ``document`` is a position from 0, and a side that has no mention is ``None`` throughout."""

    document: int
    id: str | None
    kind: str
    gold: str | None
    gold_label: str | None
    gold_start: int | None
    gold_end: int | None
    predicted: str | None
    predicted_label: str | None
    predicted_start: int | None
    predicted_end: int | None
    score: float | None
    sentence: str


def mention_frame(documents: Iterable[Document], *, language: str = "en") -> DataFrame:
    """A pandas ``DataFrame`` with a row for each mention.

    Its columns are ``document`` (a position from 0), ``id``, ``start``, ``end``, ``label``, ``mention``, ``score``
    and ``sentence``. A mention's other fields follow, with ``meta_`` before a name that is taken.

    Args:
        language: For splitting the documents that bring no sentences.

    Example:
        >>> frame = mention_frame([Document("It rained. Ada left.", [Entity(11, 14, "PERSON")])])
        >>> frame[["mention", "label", "sentence"]].values.tolist()
        [['Ada', 'PERSON', 'Ada left.']]
    """
    pandas, rows = _pandas(), []
    warn_if_unknown(language)
    for place, document in enumerate([documents] if isinstance(documents, Document) else documents):
        if not isinstance(document, Document):
            raise SgtgeoError(f"mention_frame takes Documents, not {type(document).__name__}. Use sgtgeo.read.")
        sentences = _Sentences(document, language)
        for entity in document.entities:
            cells = place, document.id, entity.start, entity.end, entity.label, entity.text, entity.score
            row = dict(zip(_MENTION_COLUMNS, (*cells, sentences.around([entity])), strict=True))
            for name, value in entity.meta.items():
                column = name
                while column in row or (column != name and column in entity.meta):
                    column = f"meta_{column}"
                row[column] = value
            rows.append(row)
    return pandas.DataFrame(rows, columns=None if rows else _MENTION_COLUMNS).astype({"score": float})


def error_frame(gold: Iterable[Document], predicted: Iterable[Document], *, language: str = "en") -> DataFrame:
    """A pandas ``DataFrame`` with a row for each error that ``score`` counts. Its columns are ``ErrorRow``'s.

    Args:
        predicted: The same texts as ``gold``, in the same order.
        language: For splitting the documents that bring no sentences.

    Example:
        >>> gold, predicted = (Document("Bank of York", [Entity(0, end, "ORG")]) for end in (12, 4))
        >>> error_frame([gold], [predicted])[["kind", "gold", "predicted"]].values.tolist()
        [['boundary', 'Bank of York', 'Bank']]
    """
    pandas = _pandas()
    warn_if_unknown(language)
    frame = pandas.DataFrame(list(error_rows(gold, predicted, language)), columns=ErrorRow._fields)
    offsets = [name for name in ErrorRow._fields if name.endswith(("_start", "_end"))]
    return frame.astype({"score": float, **dict.fromkeys(offsets, "Int64")})


def error_rows(gold: Iterable[Document], predicted: Iterable[Document], language: str = "en") -> Iterator[ErrorRow]:
    """The errors in the labelled gold documents, in reading order."""
    for place, (truth, guess) in enumerate(paired(gold, predicted)):
        if not is_gold(truth):
            continue
        sentences = _Sentences(truth, language)
        errors = (match for match in matches(truth.entities, guess.entities) if match.kind != "correct")
        for error in sorted(errors, key=lambda match: min((e.start, -e.end) for e in _mentions(match))):
            score = error.predicted.score if error.predicted else None
            sides = *_cells(error.gold), *_cells(error.predicted)
            yield ErrorRow._make((place, truth.id, error.kind, *sides, score, sentences.around(_mentions(error))))


def _mentions(match: Match) -> list[Entity]:
    return [entity for entity in (match.gold, match.predicted) if entity]


def _cells(entity: Entity | None) -> tuple[Any, ...]:
    return (entity.text, entity.label, entity.start, entity.end) if entity else (None,) * 4


class _Sentences:
    def __init__(self, document: Document, language: str) -> None:
        split = segment(document, SplitBy(language))
        self._text = document.text
        self._starts, self._ends = split.starts[split.bounds[:-1]].tolist(), split.ends[split.bounds[1:] - 1].tolist()

    def around(self, entities: list[Entity]) -> str:
        """The text of the sentences that the entities lie in."""
        start, end = min(entity.start for entity in entities), max(entity.end for entity in entities)
        first, stop = bisect_right(self._ends, start), bisect_left(self._starts, end)
        if first < stop:
            start, end = min(start, self._starts[first]), max(end, self._ends[stop - 1])
        return self._text[start:end]


def _pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise SgtgeoError("a DataFrame needs pandas. Install it: pip install pandas.") from None
    return pandas
