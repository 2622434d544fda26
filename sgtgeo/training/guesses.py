"""Labels that are guessed: for bare text, for the twins of partial labels, and for types that files do not mark."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, tee

from sgtgeo.document import Document, Entity
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.tagger import Tagger
from sgtgeo.text.occurrences import Occurrences
from sgtgeo.text.segmentation import Splitting, segment

_LOWEST_SCORE = 0.1
# A name that is marked in fewer of its documents is more often a common word.
_MARKED_SHARE = 0.25
# A long document counts as several, or one chance guess would stand for a whole book.
_STRETCH_CHARACTERS = 5000


def agreed_guesses(tagger: Tagger, documents: Sequence[Document]) -> list[Document]:
    """The documents with the tagger's entities, made to agree for each name within and across them."""
    model = tagger._model
    proposed = tagger.predict(documents, threshold=min(_LOWEST_SCORE, tagger.threshold))
    return agree(proposed, tagger.threshold, model.label_space, model.settings)


def with_marked_twins(documents: Sequence[Document], splitting: Splitting) -> Iterator[Document]:
    """Partly labelled documents, in which a name that is often marked is marked wherever it overlaps no other mark."""
    sure = [replace(d, entities=[replace(e, score=1.0) for e in d.entities if not e.fragments]) for d in documents]
    flat = LabelSpace((), 0, nested=False, multi_label=False)
    for document, agreed in zip(
        documents, agree(sure, _MARKED_SHARE, flat, splitting, longest_first=True), strict=True
    ):
        taken = {place for entity in document.entities for place in range(entity.start, entity.end)}
        twins = [entity for entity in agreed.entities if taken.isdisjoint(range(entity.start, entity.end))]
        yield replace(document, entities=[*document.entities, *twins])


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


def with_kept_types(tagger: Tagger, documents: Iterable[Document], types: Collection[str]) -> Iterator[Document]:
    """The documents, with the tagger's entities of ``types`` wherever they do not clash with the documents' own."""
    given, to_tag = tee(documents)
    for document, tagged in zip(given, tagger.stream(to_tag), strict=True):
        own = document.entities
        guesses = [Entity(e.start, e.end, e.label) for e in tagged.entities if e.label in types]
        added = [e for e in unclashing([*own, *guesses], tagger._model.label_space) if e.label in types]
        yield replace(document, entities=[*own, *added])
