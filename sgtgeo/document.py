"""Text with character offsets: the one type that goes in and comes out."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from sgtgeo.errors import SgtgeoError
from sgtgeo.view import fragment

Range = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Entity:
    """A typed mention. Offsets count code points, and ``end`` is exclusive.

    Attributes:
        text: ``document.text[start:end]``; a ``Document`` fills it in when it is left out.
        score: The model's probability; ``None`` for a gold mention.
        fragments: The pieces of a discontinuous mention, which ``start`` and ``end`` enclose.
            The model never predicts one, so it counts as a miss.
        attention: ``(start, end, weight)`` of the spans that the mention attended to, when asked for.
        meta: The mention's other fields, such as a concept id. They play no part in scoring.
    """

    start: int
    end: int
    label: str
    text: str = ""
    score: float | None = None
    _: KW_ONLY
    fragments: tuple[Range, ...] = ()
    attention: tuple[tuple[int, int, float], ...] = field(default=(), repr=False, compare=False)
    meta: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @property
    def key(self) -> tuple[int, int, str, tuple[Range, ...]]:
        """What two mentions in one text must share to be the same mention."""
        return self.start, self.end, self.label, self.fragments


@dataclass
class Document:
    """A text and its entities, which are checked against it, sorted outermost first, and kept once each.

    Attributes:
        sentences: The corpus's own sentences as ordered character ranges; ``None`` lets sgtgeo split.
        words: The corpus's own tokens, likewise. The model may split them further, but never joins them.
        meta: The other fields of the record, passed through to the output.
        labelled: ``False`` if nobody has annotated the text, which differs from its having no entities.
            Training and scoring leave such a document out. One with entities is always labelled.

    Raises:
        SgtgeoError: An offset lies outside the text, or an entity's text is not what its offsets hold.
    """

    text: str
    entities: list[Entity] = field(default_factory=list)
    id: str | None = None
    _: KW_ONLY
    sentences: list[Range] | None = field(default=None, repr=False)
    words: list[Range] | None = field(default=None, repr=False)
    meta: dict[str, Any] = field(default_factory=dict)
    labelled: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise SgtgeoError(f"a document's text must be a string, not {type(self.text).__name__}.")
        self.entities = list(self.entities)
        self.labelled = bool(self.labelled or self.entities)
        if self.id is not None:
            self.id = str(self.id)
        if not all(isinstance(entity, Entity) for entity in self.entities):
            raise SgtgeoError("a document's entities must each be an Entity(start, end, label).")
        distinct = {entity.key: self._anchored(entity) for entity in reversed(self.entities)}
        self.entities = sorted(distinct.values(), key=lambda e: (e.start, -e.end, e.label, e.fragments))
        self._check_ranges("sentence", self.sentences or [])
        self._check_ranges("word", self.words or [])

    def _repr_html_(self) -> str:
        """How a notebook shows the document."""
        return fragment(self)

    def _anchored(self, entity: Entity) -> Entity:
        self._check_ranges("entity", [(entity.start, entity.end)])
        self._check_ranges("entity fragment", list(entity.fragments))
        if entity.fragments and not entity.start <= entity.fragments[0][0] < entity.fragments[-1][1] <= entity.end:
            raise SgtgeoError(f"entity {entity.start}-{entity.end} has a fragment outside it. Widen its range.")
        if not isinstance(entity.label, str) or not entity.label.strip():
            raise SgtgeoError(f"entity {entity.start}-{entity.end} needs a label, not {entity.label!r}.")
        covered = self.text[entity.start : entity.end]
        if entity.text == covered:
            return entity
        if entity.text:
            raise SgtgeoError(
                f"entity {entity.start}-{entity.end} is {entity.text[:60]!r}, but the text there is "
                f"{covered[:60]!r}. Offsets count code points, and the end is exclusive."
            )
        return replace(entity, text=covered)

    def _check_ranges(self, kind: str, ranges: list[Range]) -> None:
        previous_end = 0
        for start, end in ranges:
            if not 0 <= start < end <= len(self.text):
                raise SgtgeoError(
                    f"{kind} {start}-{end} is not a range in a text of {len(self.text)} characters. "
                    "Offsets count code points, and the end is exclusive."
                )
            if start < previous_end:
                raise SgtgeoError(f"{kind} {start}-{end} starts before the one before it ends. Sort them.")
            previous_end = end
