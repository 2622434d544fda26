"""The group that each mention of a document falls in, for each breakdown of a report."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container

from sgtgeo.document import Document, Entity

# Each group under the least value that it takes.
_LENGTHS = {0: "0-499", 500: "500-999", 1000: "1000-1999", 2000: "2000-4999", 5000: "5000+"}
_REPEATS = {1: "1", 2: "2", 3: "3-4", 5: "5+"}

# The order of a report's rows; types are sorted by name.
GROUP_ORDER = {
    "by_nesting": ["flat", "nested"],
    "by_length": list(_LENGTHS.values()),
    "by_repeats": list(_REPEATS.values()),
    "by_seen": ["seen", "unseen"],
}


def mention_groups(document: Document, seen: Container[str] | None) -> dict[str, list[str]]:
    """For each breakdown, the group of each of ``document.entities``."""
    entities = document.entities
    repeats = Counter(text for text, _ in {(entity.text, entity.start) for entity in entities})
    groups = {
        "by_type": [entity.label for entity in entities],
        "by_nesting": _nesting(entities),
        "by_length": [_band(_LENGTHS, len(document.text))] * len(entities),
        "by_repeats": [_band(_REPEATS, repeats[entity.text]) for entity in entities],
    }
    if seen is not None:
        groups["by_seen"] = ["seen" if entity.text in seen else "unseen" for entity in entities]
    return groups


def _band(bands: dict[int, str], value: int) -> str:
    floors = list(bands)
    return bands[floors[bisect_right(floors, value) - 1]]


def _nesting(entities: list[Entity]) -> list[str]:
    """``entities`` are sorted by start, so one that overlaps any later one overlaps the next."""
    groups, reach = [], 0
    for i, entity in enumerate(entities, 1):
        overlaps = entity.start < reach or (i < len(entities) and entities[i].start < entity.end)
        groups.append("nested" if overlaps else "flat")
        reach = max(reach, entity.end)
    return groups
