"""One label for a name in all its places, from scores that differ between them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from sgtgeo.document import Document, Entity
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.text.occurrences import Occurrences
from sgtgeo.text.segmentation import Splitting, segment

# A long document counts as several, or one chance find would stand for a whole book.
_STRETCH_CHARACTERS = 5000


def agree(
    proposed: Sequence[Document],
    threshold: float,
    label_space: LabelSpace,
    splitting: Splitting,
    *,
    longest_first: bool = False,
) -> list[Document]:
    """A name gets a type everywhere if its best score in a document reaches ``threshold`` on average.

    A document in which the name stands and is not proposed counts with a score of 0. A place within a longer
    entity, or across one's end, neither counts nor is marked, unless it is proposed itself.

    Args:
        longest_first: Of two places that clash the longer is marked, and not the one with the higher mean.
    """
    finder = Occurrences(e.text for document in proposed for e in document.entities if (e.score or 0) >= threshold)
    sums: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    spread: Counter[str] = Counter()
    places = [list(_open_places(document, finder, threshold, splitting)) for document in proposed]
    stretches = (groupby(own, key=lambda place: place[0] // _STRETCH_CHARACTERS) for own in places)
    for own in (list(stretch) for _, stretch in chain.from_iterable(stretches)):
        spread.update({name for _, _, name, _ in own})
        scored = sorted((entity.score or 0, name, entity.label) for _, _, name, found in own for entity in found)
        for (name, label), score in {(name, label): score for score, name, label in scored}.items():
            sums[name][label] += score

    def marked(document: Document, own: list[tuple[int, int, str, list[Entity]]]) -> Document:
        means = [(total / spread[name], a, b, label) for a, b, name, _ in own for label, total in sums[name].items()]
        ranked = [Entity(a, b, label) for mean, a, b, label in sorted(means, reverse=True) if mean >= threshold]
        if longest_first:
            ranked.sort(key=lambda entity: entity.start - entity.end)
        return replace(document, entities=unclashing(ranked, label_space))

    return list(map(marked, proposed, places))


def _open_places(
    document: Document, finder: Occurrences, threshold: float, splitting: Splitting
) -> Iterator[tuple[int, int, str, list[Entity]]]:
    """The range and name of each, and what is proposed for just that range."""
    by_range, inner = defaultdict(list), set[int]()
    for entity in document.entities:
        by_range[entity.start, entity.end].append(entity)
        if (entity.score or 0) >= threshold:
            inner.update(range(entity.start + 1, entity.end))
    for start, end, name in finder(segment(document, splitting)):
        if (start, end) in by_range or inner.isdisjoint((start, end)):
            yield start, end, name, by_range.get((start, end), [])
