"""The scores of entities, beyond their mentions: concept ids, and how much redaction would leave."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgtgeo.document import Document, Entity
from sgtgeo.metrics.report import Counts, Coverage
from sgtgeo.schema import CONCEPT_ID

# What corpora write for a mention that has no concept.
_NO_ID = ("", "-", "-1", "None", "NIL", "CUI-less")


class EntityScores:
    """Counts over pairs of a gold and a predicted document."""

    def __init__(self) -> None:
        self._all, self._concepts, self._others = Counter[str](), Counter[str](), Counter[str]()
        self._by_type: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, truth: Document, guess: Document) -> None:
        gold, predicted = _concepts(truth), _concepts(guess)
        self._concepts.update(gold=len(gold), predicted=len(predicted), correct=len(gold & predicted))
        letters = np.fromiter(map(str.isalnum, truth.text), bool, len(truth.text))
        shown = letters & ~_within(guess.entities, letters)

        def count(counter: Counter[str], places: NDArray[np.bool_]) -> None:
            counter.update(letters=int(places.sum()), covered_letters=int((places & ~shown).sum()))

        sensitive = _within(truth.entities, letters)
        count(self._all, sensitive)
        count(self._others, letters & ~sensitive)
        for label in {entity.label for entity in truth.entities}:
            count(self._by_type[label], _within((e for e in truth.entities if e.label == label), letters))
        for group in _gold_groups(truth):
            is_covered = not any(shown[start:end].any() for entity in group for start, end in entity.pieces)
            for counter in (self._all, self._by_type[group[0].label]):
                counter.update(entities=1, covered=int(is_covered))

    def fields(self) -> dict[str, Any]:
        """Those of a ``Report``."""
        return {
            "coverage": Coverage(**self._all),
            "type_coverage": {label: Coverage(**self._by_type[label]) for label in sorted(self._by_type)},
            "other_letters": Coverage(**self._others).letter_share,
            "concepts": Counts(**self._concepts) if self._concepts["gold"] else None,
        }


def _concepts(document: Document) -> set[tuple[Hashable, str]]:
    """An id counts without the prefix ``MESH:``, which the files of one corpus differ in."""
    ids = ((entity.key, str(entity.meta.get(CONCEPT_ID)).removeprefix("MESH:")) for entity in document.entities)
    return {(key, id) for key, id in ids if id not in _NO_ID}


def _within(entities: Iterable[Entity], letters: NDArray[np.bool_]) -> NDArray[np.bool_]:
    places = np.zeros_like(letters)
    for entity in entities:
        for start, end in entity.pieces:
            places[start:end] = True
    return places & letters


def _gold_groups(document: Document) -> Iterable[list[Entity]]:
    """By the file's own ``entity_id``, if every mention has one."""
    if not all("entity_id" in entity.meta for entity in document.entities):
        return document.groups()
    groups = defaultdict(list)
    for entity in document.entities:
        groups[str(entity.meta["entity_id"])].append(entity)
    return groups.values()
