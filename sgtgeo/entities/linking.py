"""Entity linking: concept ids for mentions, from a list of names."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from sgtgeo.document import Document, Entity, each_document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.dictionary import Entries, Entry, entries_of
from sgtgeo.schema import CONCEPT_ID, CONCEPT_SCORE
from sgtgeo.text.names import is_person, spelling_of
from sgtgeo.text.spelling import stem, unaccented

logger = logging.getLogger(__name__)

_LEAST_SIMILARITY, _ONE_SLIP_SIMILARITY = 0.8, 0.9
_SHORTEST_STEM, _LONGEST_ENDING = 5, 3
_CANDIDATES = 20
_GROUP_DISCOUNT = 0.9


class _Link(NamedTuple):
    id: str
    score: float


def link(documents: Document | Iterable[Document], names: Entries) -> list[Document]:
    """New documents, with ``concept_id`` and ``concept_score`` in the ``meta`` of the mentions that a name fits.

    A name fits a mention of its type by its spelling, a near one, or another mention of the same group.
    A doubtful mention gets no id, and one that has an id keeps it.

    Args:
        names: A file, or rows of a type, a name and an id.

    Example:
        >>> [document] = link(Document("Anaemia", [Entity(0, 7, "Disease")]), [("Disease", "anemia", "D740")])
        >>> document.entities[0].meta
        {'concept_id': 'D740', 'concept_score': 0.92}
    """
    entries = entries_of(names, "names")
    if not any(entry.id for entry in entries):
        raise SgtgeoError("names: none has an id. Give a file with the columns type, name and id, or rows of those.")
    linker = Linker(entries)
    linked = list(map(linker, each_document(documents, "link")))
    linker.warn_of_other_types({entity.label for document in linked for entity in document.entities})
    return linked


class Linker:
    """``link`` for a list that is loaded once."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries: dict[str, dict[str, tuple[Entry, ...]]] = defaultdict(dict)
        # A search reads only the names of one type and first letter.
        self._blocks: dict[tuple[str, str], list[str]] = defaultdict(list)
        for entry in entries:
            label = entry.label.casefold()
            key = spelling_of(entry.name, is_person(label)).name
            known = self._entries[label].get(key, ())
            if not known:
                self._blocks[label, key[:1]].append(key)
            # Two ids are enough to make a name doubtful.
            if not known or (len(known) == 1 and entry.id and entry.id != known[0].id):
                self._entries[label][key] = (*(other for other in known if other.id), entry)
        self._look_up = lru_cache(maxsize=1 << 16)(self._search)

    def __call__(self, document: Document) -> Document:
        return replace(document, entities=[entity for group in document.groups() for entity in self._linked(group)])

    def warn_of_other_types(self, labels: Iterable[str]) -> None:
        if (labels := sorted(labels)) and not any(label.casefold() in self._entries for label in labels):
            logger.warning("names: none has the type of a mention (%s), so none is linked to one.", ", ".join(labels))

    def _linked(self, group: list[Entity]) -> Iterator[Entity]:
        """The longest spelling with an id speaks for the group, unless it is one word of a longer name."""
        own = {entity.text: self._look_up(entity.label.casefold(), entity.text) for entity in group}
        longest = max(own, key=len)
        # What the text spells out means that, whatever the list has under those letters.
        own |= {text: None for text in own if text.rstrip("s").isupper() and " " not in text and " " in longest}
        own |= {e.text: _Link(e.meta[CONCEPT_ID], 1.0) for e in group if e.meta.get(CONCEPT_ID)}
        best = max(filter(own.get, own), key=len, default=longest)
        shared = own[best] if " " in best or " " not in longest or best.isupper() else None
        for entity in group:
            found = own[entity.text]
            if shared and not (found and found.id == shared.id):
                found = _Link(shared.id, shared.score * _GROUP_DISCOUNT)
            if found and not entity.meta.get(CONCEPT_ID):
                fields = {CONCEPT_ID: found.id, CONCEPT_SCORE: round(found.score, 2)}
                entity = replace(entity, meta=entity.meta | fields)
            yield entity

    def _search(self, label: str, mention: str) -> _Link | None:
        # Not at the top: training imports this module, and needs no search.
        from rapidfuzz import process
        from rapidfuzz.distance import Indel

        entries, spelling = self._entries.get(label, {}), spelling_of(mention, is_person(label))
        found = [_Link(entry.id, 1.0) for entry in entries.get(spelling.name, ())] or [
            _Link(entry.id, score)
            for letter in set(spelling.name[:2])
            for near, score, _ in process.extract(
                spelling.name,
                self._blocks.get((label, letter), ()),
                scorer=Indel.normalized_similarity,
                score_cutoff=_LEAST_SIMILARITY,
                limit=_CANDIDATES,
            )
            for entry in entries[near]
            if _is_near(spelling.words, spelling_of(entry.name, is_person(label)).words)
        ]
        return max(found) if len({link.id for link in found}) == 1 and found[0].id else None


def _is_near(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Word for word, since one other word or number makes another thing: vitamin C is not vitamin D."""
    return len(ours) == len(theirs) and all(map(_is_near_word, ours, theirs))


def _is_near_word(ours: str, theirs: str) -> bool:
    """One slip in a long word, or another ending. With capitals, an ending makes another name: Daniel, Daniela."""
    from rapidfuzz.distance import OSA, Indel, Prefix

    one, other = unaccented(ours), unaccented(theirs)
    is_common = ours.islower() or theirs.islower()
    if one == other or (is_common and stem(one) == stem(other)):
        return True
    if not (one + other).isalpha():
        return False
    shared = Prefix.similarity(one, other)
    if shared >= max(_SHORTEST_STEM, max(len(one), len(other)) - _LONGEST_ENDING) and is_common:
        return True
    is_slip = OSA.distance(one, other) == 1 and Indel.normalized_similarity(one, other) >= _ONE_SLIP_SIMILARITY
    return is_slip and shared < max(len(one), len(other)) - 1
