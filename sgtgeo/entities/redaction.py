"""Redaction: documents without the text of some entities."""

import hashlib
import json
import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, get_args

from sgtgeo.document import Document, Entity, each_document
from sgtgeo.entities.patterns import BUILT_IN, Pattern, Patterns, find_patterns, patterns_of
from sgtgeo.entities.repeats import Repeats, whole_name
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.dictionary import Entries, entries_of
from sgtgeo.schema import plain
from sgtgeo.text import SplitBy, segment
from sgtgeo.text.dictionary import Dictionary
from sgtgeo.text.names import is_person
from sgtgeo.text.spelling import name_of

logger = logging.getLogger(__name__)

Replacement = Literal["type", "pseudonym", "mask"]
THRESHOLD = 0.02
_MASK = "█"


def redact(
    documents: Document | Iterable[Document],
    *,
    types: str | Iterable[str] | None = None,
    replacement: Replacement = "type",
    keep: str | Iterable[str] = (),
    language: str = "en",
) -> list[Document]:
    """Tagged documents without the text of the entities of some types, nor any repeat or part of those names.

    The new documents' entities are the replacements and the mentions that are left, without their other fields.
    A document's id becomes its number, from 1, and its other fields are left out.

    Args:
        types: By default all. ``EMAIL``, ``IBAN``, ``PHONE`` and ``URL`` are found here, with no need of a tagger.
        replacement: ``type`` writes ``[PERSON]``, and ``pseudonym`` ``[PERSON 1]``. ``mask`` puts one sign for each
            character, so that offsets stay.
        keep: The fields to pass on, perhaps ``"id"``. What is hidden in the text is hidden in them too.
        language: Its function words are not taken for parts of names.

    Example:
        >>> tagged = Document("Orla Venn left. Ask Venn.", [Entity(0, 9, "PERSON")])
        >>> redact(tagged, replacement="pseudonym")[0].text
        '[PERSON 1] left. Ask [PERSON 1].'
    """
    chosen, kept = ([given] if isinstance(given, str) else given for given in (types, keep))
    kept = list(kept or ())
    redactor = Redactor(None if chosen is None else list(chosen), replacement, language=language, keep=kept)
    labels, redacted = set[str](), list[Document]()
    for document in with_only(kept, each_document(documents, "redact")):
        if not document.labelled:
            raise SgtgeoError(f"document {len(redacted) + 1} is not tagged. Pass it through Tagger.predict first.")
        labels.update(entity.label for entity in document.entities)
        redacted.append(redactor(document, with_others=True))
    if absent := sorted(set(redactor.types or ()) - labels - BUILT_IN.keys()):
        message = f"no mention has the type {absent[0]}. The documents have: {', '.join(sorted(labels))}."
        meant = {part.strip().casefold() for label in absent for part in label.split(",")}
        if meant & {label.casefold() for label in (*labels, *BUILT_IN)}:
            raise SgtgeoError(f"{message} Give a list of types, each spelt as they spell it.")
        logger.warning("%s", message)
    return redacted


def with_only(keep: Collection[str], documents: Iterable[Document], first: int = 1) -> Iterator[Document]:
    """The documents with no other fields than those to keep, and with their numbers for ids unless ``id`` is one."""
    unseen = set(keep) - {"id"}
    for number, document in enumerate(documents, first):
        meta = {key: value for key, value in document.meta.items() if key in keep}
        unseen -= meta.keys()
        yield replace(document, id=document.id if "id" in keep else str(number), meta=meta)
    if unseen:
        logger.warning("fields to keep that these documents lack: %d. Check their spelling and case", len(unseen))


class Redactor:
    """Redacts one tagged document at a time.

    It finds names and patterns itself. A tagger would drop those that clash with a mention, and leave them readable.
    They are hidden whatever ``types`` says, since a list's word for a type is seldom the model's.
    """

    def __init__(
        self,
        types: Sequence[str] | None = None,
        replacement: str = "type",
        *,
        names: Entries | None = None,
        patterns: Patterns | None = None,
        language: str = "en",
        keep: Collection[str] = (),
    ) -> None:
        """``keep`` is what ``with_only`` was given."""
        if replacement not in get_args(Replacement):
            raise SgtgeoError(f"the replacement is one of {', '.join(get_args(Replacement))}, not {replacement!r}.")
        if types is not None and not types:
            raise SgtgeoError("no type is given, so nothing would be hidden. Give some, or leave the choice out.")
        self.types, self.language, self._replacement = types, language, replacement
        self._keeps_id = "id" in keep
        entries = [] if names is None else entries_of(names, "names")
        forms = [] if patterns is None else patterns_of(patterns)
        self._labels = {entry.label for entry in entries} | {pattern.label for pattern in forms} | BUILT_IN.keys()
        self._patterns = [*forms, *map(Pattern, filter(self._hides, BUILT_IN))]
        choices = [types, replacement, entries, [pattern[:2] for pattern in forms]]
        self.digest = hashlib.sha256(json.dumps(choices).encode()).hexdigest()
        # A dictionary would leave out a name with several types.
        labels: dict[str, str] = {}
        listed = [(labels.setdefault(name_of(e.name), e.label), e.name) for e in entries]
        self._names = Dictionary(listed, loose=True, is_common=lambda _: False) if listed else None
        self._people = [(entry.name, entry.label) for entry in entries if is_person(entry.label)]

    def checked_types(self, model_labels: Iterable[str]) -> tuple[str, ...]:
        """The types that are hidden with such a model. It is an error if nothing can find one of them."""
        known = sorted({*model_labels, *self._labels})
        if unknown := [label for label in self.types or () if label not in known]:
            raise SgtgeoError(f"--types: the model has no type {unknown[0]}. Choose among {', '.join(known)}.")
        return tuple(filter(self._hides, known))

    def thresholds(self, own: Mapping[str, float], settings: Collection[str] = ()) -> dict[str, float]:
        """What to tag with: low, except where ``settings`` names a threshold.

        The types that stay are low too, since a doubtful name is more often one of those.
        """
        is_set = not {"threshold", "thresholds"}.isdisjoint(settings)
        return {
            label: value if is_set or f"thresholds.{label}" in settings else min(value, THRESHOLD)
            for label, value in own.items()
        }

    def hidden(self, document: Document) -> tuple[list[Entity], Repeats]:
        """What is to go, in order and without overlaps, and what finds those names in other texts."""
        text = document.text
        found = [entity for entity in document.entities if self._hides(entity.label)]
        # People's labels have no score, and are taken to be whole.
        widened = [whole_name(text, entity, self.language) for entity in found if entity.score is not None]
        found = Document(text, [*found, *self._listed(text)]).entities
        repeats = Repeats(((entity.text, entity.label) for entity in found), self.language)
        return _merged(text, found, [*widened, *repeats(text)] if found else []), repeats

    def __call__(self, document: Document, *, with_others: bool = False) -> Document:
        """``with_others`` keeps the mentions that are not hidden, which at a low threshold are often wrong."""
        hidden, repeats = self.hidden(document)
        text, placed = self._without(document.text, hidden)
        starts = [entity.start for entity in hidden]

        def moved(offset: int) -> int | None:
            """``None`` inside what is hidden."""
            if (last := bisect_right(starts, offset - 1) - 1) < 0:
                return offset
            return None if offset < hidden[last].end else offset - hidden[last].end + placed[last].end

        others = [
            Entity(start, end, entity.label, score=entity.score)
            for entity in document.entities
            if with_others
            and not (self._hides(entity.label) or entity.fragments)
            and (start := moved(entity.start)) is not None
            and (end := moved(entity.end)) is not None
        ]
        # A running number stays, even if it reads like a hidden one.
        id = self._field(document.id, repeats) if self._keeps_id else document.id
        meta = self._field(plain(document.meta), repeats)
        return Document(text, [*placed, *others], id, meta=meta, label_source=document.label_source)

    def _hides(self, label: str) -> bool:
        return self.types is None or label in self.types

    def _listed(self, text: str) -> list[Entity]:
        names = self._names.find(segment(Document(text), SplitBy(self.language))) if self._names else []
        # In lower case, the parts of a long list of people would be half the language.
        parts = [e for e in self._parts(text) if not text[e.start : e.end].islower()] if self._people else []
        return [*_merged(text, names, parts), *find_patterns(self._patterns, text)]

    @cached_property
    def _parts(self) -> Repeats:
        """Made late, since a job sets the language once it has loaded the model."""
        return Repeats(self._people, self.language, initials=False)

    def _without(self, text: str, hidden: list[Entity], replacement: str | None = None) -> tuple[str, list[Entity]]:
        """The new text, and where each replacement stands in it."""
        replacement, pseudonyms, counts = replacement or self._replacement, dict[int, str](), Counter[str]()
        for group in Document(text, hidden).groups() if replacement == "pseudonym" else ():
            counts[label := group[0].label] += 1
            pseudonyms |= {entity.start: f"[{label} {counts[label]}]" for entity in group}
        pieces, placed, done, length = [], [], 0, 0
        for entity in hidden:
            sign = pseudonyms.get(entity.start, f"[{entity.label}]")
            sign = _MASK * (entity.end - entity.start) if replacement == "mask" else sign
            pieces += [text[done : entity.start], sign]
            length += entity.start - done + len(sign)
            placed.append(Entity(length - len(sign), length, entity.label))
            done = entity.end
        return "".join([*pieces, text[done:]]), placed

    def _field(self, value: Any, repeats: Repeats) -> Any:
        """A field that was asked for, without what the text's names and the patterns find in it."""
        if isinstance(value, dict):
            return {self._field(key, repeats): self._field(item, repeats) for key, item in value.items()}
        if isinstance(value, list):
            return [self._field(item, repeats) for item in value]
        if value is None or not (hidden := _merged(text := str(value), self._listed(text), repeats(text))):
            return value
        return self._without(text, hidden, "mask" if self._replacement == "mask" else "type")[0]


def _merged(text: str, found: Sequence[Entity], more: Iterable[Entity]) -> list[Entity]:
    """The union of the spans. A repeat also joins a neighbour of its type, as the two words of a name do."""
    merged: list[Entity] = []
    starts, ends = {entity.start for entity in found}, {entity.end for entity in found}
    for entity in sorted([*found, *more], key=lambda entity: (entity.start, -entity.end)):
        start, end, label = entity.start, entity.end, entity.label
        if merged and (last := merged[-1]):
            is_beside = last.label == label and start - last.end < 2 and text[last.end : start] in " _.-"
            if start < last.end or (is_beside and not (start in starts and last.end in ends)):
                start, end, label = last.start, max(end, merged.pop().end), last.label
        merged.append(Entity(start, end, label, score=1.0))
    return merged
