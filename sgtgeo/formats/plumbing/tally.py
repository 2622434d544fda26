"""Counts of what was repaired or left out, reported once at the end."""

import logging
from collections import Counter

logger = logging.getLogger(__name__)


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_places: dict[tuple[str, str], str] = {}

    def add(self, noun: str, outcome: str, place: str | None, count: int = 1) -> None:
        """Count ``noun``s, to be reported as "3 mentions <outcome> (first: <place>)."."""
        if count:
            self._counts[noun, outcome] += count
            self._first_places.setdefault((noun, outcome), f" (first: {place})" if place else "")

    def report(self) -> None:
        for (noun, outcome), count in self._counts.items():
            plural = "" if count == 1 else "s"
            logger.warning("%s", f"{count:,} {noun}{plural} {outcome}{self._first_places[noun, outcome]}.")
