"""Text with character offsets: the one type that goes in and comes out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from sgtgeo import schema
from sgtgeo.errors import SgtgeoError
from sgtgeo.schema import LabelSource
from sgtgeo.text.names import group_numbers
from sgtgeo.text.words import Range
from sgtgeo.view import fragment


@dataclass(frozen=True, slots=True)
class Entity:
    """A typed mention. Offsets count code points, and ``end`` is exclusive.

    Attributes:
        text: ``document.text[start:end]``; a ``Document`` fills it in when it is left out.
        score: The model's probability; ``None`` for a gold mention.
        fragments: The pieces of a discontinuous mention, which ``start`` and ``end`` enclose.
            The model never predicts one, so it counts as a miss.
        attention: ``(start, end, weight)`` of the spans that the mention attended to, when asked for.
        group: A number from 1 that a tagger gives to all the mentions of one entity in a document.
        meta: The mention's other fields, such as a concept id. They play no part in scoring.

    Example:
        >>> Document("Aspirin eased it.", [Entity(0, 7, "Chemical", meta={"concept_id": "D001241"})]).entities[0].text
        'Aspirin'
    """

    start: int
    end: int
    label: str
    text: str = ""
    score: float | None = None
    _: KW_ONLY
    fragments: tuple[Range, ...] = ()
    attention: tuple[tuple[int, int, float], ...] = field(default=(), repr=False, compare=False)
    group: int | None = field(default=None, compare=False)
    meta: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @property
    def key(self) -> tuple[int, int, str, tuple[Range, ...]]:
        """What two mentions in one text must share to be the same mention."""
        return self.start, self.end, self.label, self.fragments

    @property
    def pieces(self) -> tuple[Range, ...]:
        """The ranges that the mention covers: its fragments, or else the one from ``start`` to ``end``."""
        return self.fragments or ((self.start, self.end),)


def apparent_source(entities: list[Entity]) -> LabelSource:
    """Where entities come from if nothing says so: only a model gives each a score."""
    return "model" if entities and all(entity.score is not None for entity in entities) else "people"


class _LabelSource:
    """The field ``label_source``, which is no longer ``"none"`` once entities have been added to a document."""

    def __get__(self, document: Document | None, owner: type | None = None) -> LabelSource:
        if document is None:
            return "none"
        source = vars(document)["label_source"]
        return apparent_source(document.entities) if source == "none" and document.entities else source

    def __set__(self, document: Document, source: LabelSource) -> None:
        if source not in schema.LABEL_SOURCES:
            raise SgtgeoError(f"label_source is one of {', '.join(schema.LABEL_SOURCES)}, not {source!r}.")
        vars(document)["label_source"] = source


@dataclass(init=False)
class Document:
    """A text and its entities, which are checked against it, sorted outermost first, and kept once each.

    Attributes:
        sentences: The corpus's own sentences as ordered character ranges; ``None`` lets sgtgeo split.
        words: The corpus's own tokens, likewise. The model may split them further, but never joins them.
        meta: The other fields of the record, passed through to the output.
        label_source: Where the entities come from. ``"people"``: these are all the entities of the text.
            ``"partial"``: people's too, but some may be missing. ``"model"``: output that nobody has checked, which
            is never gold. ``"none"``: nobody has annotated the text, which differs from its having no entities.
            By default it is ``"none"`` if no list of entities is given, ``"model"`` if each entity has a score,
            and else ``"people"``.

    Raises:
        SgtgeoError: An offset lies outside the text, or an entity's text is not what its offsets hold.

    Example:
        >>> document = Document("Bank of York", [Entity(8, 12, "PLACE"), Entity(0, 12, "ORG")])
        >>> [(entity.text, entity.label) for entity in document.entities]
        [('Bank of York', 'ORG'), ('York', 'PLACE')]
        >>> Document("It rained.").label_source, Document("It rained.", []).label_source
        ('none', 'people')
    """

    text: str
    entities: list[Entity]
    id: str | None
    _: KW_ONLY
    sentences: list[Range] | None = field(repr=False)
    words: list[Range] | None = field(repr=False)
    meta: dict[str, Any]
    label_source: _LabelSource = _LabelSource()

    def __init__(
        self,
        text: str,
        entities: Iterable[Entity] | None = None,
        id: str | None = None,
        *,
        sentences: list[Range] | None = None,
        words: list[Range] | None = None,
        meta: dict[str, Any] | None = None,
        label_source: LabelSource | None = None,
        labelled: bool | None = None,
    ) -> None:
        if not isinstance(text, str):
            raise SgtgeoError(f"a document's text must be a string, not {type(text).__name__}.")
        self.text, self.id, self.sentences, self.words = text, None if id is None else str(id), sentences, words
        self.entities, self.meta = [] if entities is None else list(entities), {} if meta is None else meta
        if not all(isinstance(entity, Entity) for entity in self.entities):
            raise SgtgeoError("a document's entities must each be an Entity(start, end, label).")
        distinct = {entity.key: self._anchored(entity) for entity in reversed(self.entities)}
        self.entities = sorted(distinct.values(), key=lambda e: (e.start, -e.end, e.label, e.fragments))
        self._check_ranges("sentence", self.sentences or [])
        self._check_ranges("word", self.words or [])
        self.label_source = label_source or ("none" if entities is None else apparent_source(self.entities))
        if labelled is not None:
            self.labelled = labelled

    @property
    def labelled(self) -> bool:
        """Whether anyone has annotated the text, people or a model. One with entities always is."""
        return self.label_source != "none"

    @labelled.setter
    def labelled(self, labelled: bool) -> None:
        if labelled != self.labelled and not self.entities:
            self.label_source = "people" if labelled else "none"

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Document:
        """The document of a ``jsonl`` record. Unlike ``sgtgeo.read``, this repairs no offsets.

        Example:
            >>> Document.from_dict({"text": "Ada left.", "entities": [[0, 3, "PERSON"]]}).entities[0].text
            'Ada'
            >>> Document.from_dict({"text": "Ada left."}).labelled
            False
        """
        if not isinstance(record, Mapping) or "text" not in record:
            raise SgtgeoError('a record needs a text, as in {"text": "Ada left."}.')
        if not isinstance(record.get("entities"), list | None):
            raise SgtgeoError("a record's 'entities' must be a list. Correct or rename that field.")
        entities = []
        for number, item in enumerate(record.get("entities") or [], 1):
            if (fields := schema.entity_fields(item)) is None:
                raise SgtgeoError(f"entity {number} of the record lacks a whole start, end or label. Give all three.")
            entities.append(Entity(**fields | schema.group_and_meta(fields["meta"], fields["score"])))
        meta = (fields := schema.document_fields(record))["meta"]
        return cls(record["text"], entities, label_source=schema.take_label_source(meta), **fields)

    def to_dict(self) -> dict[str, Any]:
        """The ``jsonl`` record, in values that JSON can hold. ``entities`` is ``None`` if it is not labelled.

        Example:
            >>> Document("Ada left.", [Entity(0, 3, "PERSON")], meta={"year": 1843}).to_dict()
            {'text': 'Ada left.', 'entities': [{'start': 0, 'end': 3, 'label': 'PERSON', 'text': 'Ada'}], 'year': 1843}
        """
        record: dict[str, Any] = {} if self.id is None else {"id": self.id}
        record |= {"text": self.text, "entities": list(map(_record, self.entities)) if self.labelled else None}
        record |= stated_source(self)
        splits = {"sentences": self.sentences, "words": self.words}
        record |= {key: [[int(a), int(b)] for a, b in ranges] for key, ranges in splits.items() if ranges is not None}
        return record | schema.passed_through(self.meta, ["id", schema.SOURCE_KEY, *record])

    def groups(self) -> list[list[Entity]]:
        """The entities, with the mentions of each together, in the order of their first mentions.

        Mentions of one type are joined if they are the same name, or if one is the other's abbreviation, or a part
        of it that fits nothing else. They are worked out from the mentions as they are now, whatever their ``group``.

        Example:
            >>> text = "Atrial fibrillation (AF) and stroke. AF is common."
            >>> spans = [(0, 19), (21, 23), (29, 35), (37, 39)]
            >>> document = Document(text, [Entity(start, end, "Disease") for start, end in spans])
            >>> [[entity.text for entity in group] for group in document.groups()]
            [['Atrial fibrillation', 'AF', 'AF'], ['stroke']]
        """
        found = group_numbers(self.text, [(entity.pieces, entity.label) for entity in self.entities])
        groups: dict[int, list[Entity]] = {}
        for entity, number in zip(self.entities, found, strict=True):
            groups.setdefault(number, []).append(entity)
        return list(groups.values())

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
        return _changed(entity, covered, entity.group)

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


def each_document(documents: Document | Iterable[Document], verb: str) -> Iterator[Document]:
    """One document or several, checked as they come."""
    is_many = isinstance(documents, Iterable) and not isinstance(documents, str)
    for document in documents if is_many else [documents]:  # type: ignore[union-attr]
        if not isinstance(document, Document):
            raise SgtgeoError(f"can't {verb} a {type(document).__name__}. Give Documents, as Tagger.predict returns.")
        yield document


def number_groups(document: Document) -> Document:
    """Give each mention its ``group``, in place."""
    numbers = group_numbers(document.text, [(entity.pieces, entity.label) for entity in document.entities])
    document.entities = [_changed(e, e.text, n) for e, n in zip(document.entities, numbers, strict=True)]
    return document


def _changed(e: Entity, text: str, group: int | None) -> Entity:
    """``dataclasses.replace``, at half its cost, which tagging pays twice for each mention."""
    return Entity(
        e.start, e.end, e.label, text, e.score, fragments=e.fragments, attention=e.attention, group=group, meta=e.meta
    )


def bare(document: Document) -> Document:
    """Only what a model reads, and the id. The other fields may be anything, and stay out of other processes."""
    return Document(document.text, id=document.id, sentences=document.sentences, words=document.words)


def stated_source(document: Document) -> dict[str, str]:
    """The field that a record needs to keep ``label_source``. People's labels without scores need none."""
    is_plain = document.label_source in ("none", "people") and apparent_source(document.entities) == "people"
    return {} if is_plain else {schema.SOURCE_KEY: document.label_source}


def _record(entity: Entity) -> dict[str, Any]:
    record = {"start": int(entity.start), "end": int(entity.end), "label": entity.label, "text": entity.text}
    optional: dict[str, Any] = {"score": entity.score, "group": entity.group}
    optional |= {"fragments": entity.fragments or None, "attention": entity.attention or None}
    record |= {key: schema.plain(value) for key, value in optional.items() if value is not None}
    return record | schema.passed_through(entity.meta, [*schema.ENTITY_KEYS, *record])
