"""One label for a name in all its places, from scores that differ between them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from sgtgeo.document import Document, Entity
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.text.occurrences import Occurrences
from sgtgeo.text.segmentation import Splitting, segment

# A long document counts as several, or one chance find would stand for a whole book.
_STRETCH_CHARACTERS = 5000
_SURE = 0.35

Mention = tuple[int, int, str]


def as_certain(documents: Iterable[Document]) -> list[Document]:
    """With the score 1 for each mark, as ``agree`` takes them. A mention with a gap has no name, and is left out."""
    return [replace(d, entities=[replace(e, score=1.0) for e in d.entities if not e.fragments]) for d in documents]


def agree(
    proposed: Sequence[Document],
    threshold: float,
    label_space: LabelSpace,
    splitting: Splitting,
    *,
    longest_first: bool = False,
) -> list[Document]:
    """A name gets a type everywhere if its mean score reaches ``threshold``.

    Args:
        longest_first: Of two places that clash the longer is marked, and not the one with the higher mean.
    """

    def marked(document: Document, means: dict[Mention, float]) -> Document:
        ranked = [replace(entity, score=None) for entity in _ranked(means, threshold)]
        if longest_first:
            ranked.sort(key=lambda entity: entity.start - entity.end)
        return replace(document, entities=unclashing(ranked, label_space))

    return list(map(marked, proposed, _mean_scores(proposed, threshold, splitting)))


def smoothed(
    proposed: Sequence[Document], lowest: float, label_space: LabelSpace, splitting: Splitting
) -> list[Document]:
    """Each score is moved halfway to its name's mean score, so a place that was not proposed may get one too."""

    def marked(document: Document, means: dict[Mention, float]) -> Document:
        own = {(e.start, e.end, e.label): e.score or 0 for e in document.entities}
        scores = {key: (own.get(key, 0) + means.get(key, own.get(key, 0))) / 2 for key in own | means}
        return replace(document, entities=unclashing(_ranked(scores, lowest), label_space))

    return list(map(marked, proposed, _mean_scores(proposed, _SURE, splitting)))


def _ranked(scores: dict[Mention, float], lowest: float) -> list[Entity]:
    rows = sorted(((score, *mention) for mention, score in scores.items() if score >= lowest), reverse=True)
    return [Entity(start, end, label, score=score) for score, start, end, label in rows]


def _mean_scores(
    proposed: Sequence[Document], threshold: float, splitting: Splitting
) -> Iterator[dict[Mention, float]]:
    """For each place of a name that reaches ``threshold`` somewhere, the mean of its best score in each document.

    A document in which the name stands and is not proposed counts with a score of 0. A place within a longer
    entity, or across one's end, neither counts nor gets a score, unless it is proposed itself.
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
    for own in places:
        yield {(a, b, label): total / spread[name] for a, b, name, _ in own for label, total in sums[name].items()}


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
