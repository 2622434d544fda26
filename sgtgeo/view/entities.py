"""Documents with their entities, coloured by type."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from zlib import crc32

from sgtgeo.view.drawable import Drawable
from sgtgeo.view.layout import HINT, article, embedded, entity_list, filters, whole_page
from sgtgeo.view.markup import Mark, marked_text

# None of these is the yellow of attention.
_HUES = (200, 25, 150, 320, 255, 55, 290)
_SPARE_HUES = (*range(0, 70, 5), *range(120, 360, 5))
_DISTINCT_DEGREES = 60


def page(documents: Iterable[Drawable]) -> Iterator[str]:
    """The pieces of one page, to be written as UTF-8. Only one document is held at a time.

    Example:
        >>> from sgtgeo import Document, Entity
        >>> html = "".join(page([Document("Ada left.", [Entity(0, 3, "PERSON")])]))
        >>> html.startswith("<!doctype html>")
        True
    """
    hues: dict[str, int] = {}
    articles = (
        _article(document, document.id or f"Document {number}", hues) for number, document in enumerate(documents, 1)
    )
    return whole_page("Entities", chain([HINT + filters()], articles))


def fragment(document: Drawable) -> str:
    """One document as an element with its own style and script, for a notebook or another page.

    Example:
        >>> from sgtgeo import Document, Entity
        >>> "PERSON" in fragment(Document("Ada left.", [Entity(0, 3, "PERSON")]))
        True
    """
    return embedded(_article(document, document.id or "", {}))


def _article(document: Drawable, name: str, hues: dict[str, int]) -> str:
    """``hues`` holds the types met so far on this page, and gains the new ones."""
    counts = sorted(Counter(entity.label for entity in document.entities).items())
    for label, _ in counts:
        if label not in hues:
            hues[label] = _free_hue(label, set(hues.values()))
    groups = document.groups()
    numbers = {id(entity): number for number, group in enumerate(groups, 1) for entity in group}
    marks = [Mark(e, e.label, hues[e.label], group=numbers[id(e)]) for e in document.entities]
    listed = [
        (
            max((document.text[e.start : e.end] for e in group), key=len),
            group[0].label,
            hues[group[0].label],
            len(group),
        )
        for group in groups
    ]
    legend = [(label, hues[label], count) for label, count in counts]
    return article(
        str(name), legend, marked_text(document.text, marks) + entity_list(listed), labelled=document.labelled
    )


def _free_hue(label: str, taken: set[int]) -> int:
    """Chosen by the name where it can be, so that a type keeps its colour across notebook cells."""
    first = crc32(label.encode(errors="replace")) % len(_HUES)

    def clearance(hue: int) -> int:
        return min([_DISTINCT_DEGREES, *(abs((hue - other + 180) % 360 - 180) for other in taken)])

    return max(chain(_HUES[first:], _HUES[:first], _SPARE_HUES), key=clearance)
