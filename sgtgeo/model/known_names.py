"""A list of names that are entities wherever they stand, beside what a model finds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sgtgeo.document import Document, Entity
from sgtgeo.formats.annotations.mentions import CONCEPT_ID
from sgtgeo.formats.dictionary import Entry
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.text.dictionary import Dictionary


class KnownNames:
    """A match has the score 1, and its name's ids, joined by ``|``, in its ``meta``."""

    def __init__(self, entries: Sequence[Entry], settings: Settings, label_space: LabelSpace) -> None:
        self._settings, self._label_space = settings, label_space
        self._matcher = Dictionary([entry[:2] for entry in entries], loose=settings.matching == "loose")
        self._ids: dict[tuple[str, str], set[str]] = defaultdict(set)
        for label, name, id in entries:
            self._ids[label, name].update(filter(None, [id]))
        self.labels = {entry.label for entry in entries}

    def beside(self, found: Sequence[Entity], document: Document, threshold: float = 0) -> list[Entity]:
        """``found`` with the matches. Of two that clash the longer stays, and on one span the match.

        An entity that scores under ``threshold`` displaces nothing, so that a lower one only adds to the result.
        """
        listed = []
        for entity, names in self._matcher.find_named(segment(document, self._settings)):
            ids = "|".join(sorted(set().union(*(self._ids[entity.label, name] for name in names))))
            listed.append(replace(entity, score=1.0, meta={CONCEPT_ID: ids} if ids else {}))
        keys = {entity.key for entity in listed}
        ranked = sorted(
            [*listed, *(e for e in found if e.key not in keys)],
            key=lambda e: ((e.score or 1) < threshold, e.start - e.end),
        )
        return unclashing(ranked, self._label_space)
