"""Names and patterns that are entities wherever they stand, beside what a model finds."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sgtgeo.document import Document, Entity
from sgtgeo.entities.linking import Linker
from sgtgeo.entities.patterns import Pattern, find_patterns
from sgtgeo.formats.dictionary import Entry
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.schema import CONCEPT_ID
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

# The encoder's vocabulary tells "carpenter" from "ibuprofen". A multilingual one lacks many short everyday words.
_SHORT_WORD = 6


class KnownNames:
    """A match has the score 1, and its name's id in its ``meta``, unless the name has several."""

    def __init__(
        self,
        entries: Sequence[Entry],
        settings: Settings,
        label_space: LabelSpace,
        subwords: Subwords | None = None,
        patterns: Sequence[Pattern] = (),
    ) -> None:
        def is_common(word: str) -> bool:
            return len(word) <= _SHORT_WORD or subwords is None or subwords.is_one_piece(word)

        self._settings, self._label_space, self._patterns = settings, label_space, patterns
        self._matcher = Dictionary(entries, loose=settings.matching == "loose", is_common=is_common)
        has_ids = settings.matching == "loose" and any(entry.id for entry in entries)
        self.link = Linker(entries) if has_ids else None
        self.labels = {entry.label for entry in entries} | {pattern.label for pattern in patterns}
        if shared := self._matcher.with_several_ids:
            logger.warning("names: those with several ids, such as %r, get none: %d", shared[0], len(shared))

    def beside(self, found: Sequence[Entity], document: Document, threshold: float = 0) -> list[Entity]:
        """``found`` with the matches. Of two that clash the longer stays, and on one span the match.

        An entity that scores under ``threshold`` displaces nothing, so that a lower one only adds to the result.
        """
        listed = [
            replace(entity, score=1.0, meta={CONCEPT_ID: id} if id else {})
            for entity, id in self._matcher.find_with_ids(segment(document, self._settings))
        ]
        listed += find_patterns(self._patterns, document.text)
        keys = {entity.key for entity in listed}
        ranked = sorted(
            [*listed, *(e for e in found if e.key not in keys)],
            key=lambda e: ((e.score or 1) < threshold, e.start - e.end),
        )
        return unclashing(ranked, self._label_space)
