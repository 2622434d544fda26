"""Counts of what was repaired or left out, reported once at the end."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass

logger = logging.getLogger(__name__)


@dataclass
class Empties:
    """A file's documents without entities: how many, among how many, how many at its end, and the first one's place."""

    count: int = 0
    total: int = 0
    at_end: int = 0
    first: str = ""

    def add(self, is_empty: bool, place: str) -> None:
        self.count, self.total, self.at_end = self.count + is_empty, self.total + 1, (self.at_end + 1) * is_empty
        self.first = self.first or place * is_empty


class Tally:
    def __init__(self) -> None:
        self.empties: dict[str, Empties] = defaultdict(Empties)
        self.has_entities = False
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_places: dict[tuple[str, str], str] = {}

    def add(self, noun: str, outcome: str, place: str | None, count: int = 1) -> None:
        """Count ``noun``s, to be reported as "3 mentions <outcome> (first: <place>)."."""
        if count:
            self._counts[noun, outcome] += count
            self._first_places.setdefault((noun, outcome), f" (first: {place})" if place else "")

    def merge(self, later: "Tally") -> None:
        """Add the counts of another reader, whose files come after this one's."""
        self._counts.update(later._counts)
        self._first_places = later._first_places | self._first_places

    def report(self) -> None:
        for (noun, outcome), count in self._counts.items():
            plural = "" if count == 1 else "s"
            logger.warning("%s", f"{count:,} {noun}{plural} {outcome}{self._first_places[noun, outcome]}.")
