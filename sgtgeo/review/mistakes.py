"""The likely mistakes in labelled text, by how the same name is labelled elsewhere and by what a model finds."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from sgtgeo.document import Document, Entity
from sgtgeo.text.occurrences import Occurrences, name_of
from sgtgeo.text.segmentation import Splitting, segment

# The model's word counts as that of two other mentions, and the label itself as that of one.
_MODEL_VOTES, _LABEL_VOTES = 2, 1
_LOWEST_SCORE = 0.5


class Doubt(NamedTuple):
    """One likely mistake. ``marked`` is ``None`` if it is ``missed``, and ``suggested`` if it is ``spurious``.

    Attributes:
        place: Its document's, among the documents.
        kind: ``missed``, ``spurious``, ``type`` or ``boundary``.
        score: The share of the evidence that speaks against the label. It is no probability.
    """

    place: int
    kind: str
    marked: Entity | None
    suggested: Entity | None
    score: float
    evidence: str

    @property
    def mention(self) -> Entity:
        mention = self.marked or self.suggested
        assert mention is not None
        return mention


def doubts(
    labelled: Sequence[Document], proposed: Sequence[Document], thresholds: Mapping[str, float], splitting: Splitting
) -> list[Doubt]:
    """The likeliest first.

    Args:
        proposed: The same texts, tagged from a low threshold.
        thresholds: For each of the model's types. It has no say on others, nor on types that no document marks.
    """
    mentions = [entity for document in labelled for entity in document.entities if not entity.fragments]
    finder, census = Occurrences(entity.text for entity in mentions), _Census(mentions)
    unmarked = []
    for document in labelled:
        marks = _Overlaps(document.entities)
        # Within a longer mention, a name is often left unmarked on purpose.
        places = [(a, b, name) for a, b, name in finder(segment(document, splitting)) if not marks.cover(a, b)]
        census.unmarked.update(name for _, _, name in places)
        unmarked.append(places)
    judged = {label: thresholds[label] for label in {entity.label for entity in mentions} & thresholds.keys()}
    found = (
        doubt
        for place, parts in enumerate(zip(labelled, proposed, unmarked, strict=True))
        for doubt in _Reader(place, *parts, census, judged).doubts()
    )
    return sorted(found, key=lambda doubt: -doubt.score)


class _Census:
    """For each name, how often the corpus marks it with each type, and how often not at all."""

    def __init__(self, mentions: Iterable[Entity]) -> None:
        self.marked: dict[str, Counter[str]] = defaultdict(Counter)
        self.unmarked: Counter[str] = Counter()
        for entity in mentions:
            self.marked[name_of(entity.text)][entity.label] += 1


class _Overlaps:
    def __init__(self, entities: Iterable[Entity]) -> None:
        self._entities = sorted(entities, key=lambda entity: entity.start)
        self._starts = [entity.start for entity in self._entities]
        self._reach = list(accumulate((entity.end for entity in self._entities), max))

    def of(self, start: int, end: int) -> list[Entity]:
        near = self._entities[bisect_left(self._reach, start + 1) : bisect_left(self._starts, end)]
        return [entity for entity in near if entity.end > start]

    def cover(self, start: int, end: int) -> bool:
        return any(entity.start <= start and end <= entity.end for entity in self.of(start, end))


class _Reader:
    """The doubts about one document."""

    def __init__(
        self,
        place: int,
        document: Document,
        proposed: Document,
        unmarked: list[tuple[int, int, str]],
        census: _Census,
        judged: Mapping[str, float],
    ) -> None:
        self._place, self._document, self._census, self._judged = place, document, census, judged
        self._unmarked = {(start, end) for start, end, _ in unmarked}
        self._scores = {entity.key: entity.score or 0.0 for entity in proposed.entities if entity.label in judged}
        self._marks = {entity.key for entity in document.entities}
        unconfirmed = self._scores.keys() - self._marks
        others = {entity.key: entity for entity in proposed.entities if entity.key in unconfirmed}
        for start, end, name in unmarked:
            usual = Entity(start, end, census.marked[name].most_common(1)[0][0], document.text[start:end])
            others.setdefault(usual.key, usual)
        self._others = list(others.values())

    def doubts(self) -> Iterator[Doubt]:
        """At most one for each mark, and for each stretch of text that has none."""
        marks, others = _Overlaps(self._document.entities), _Overlaps(self._others)
        used = set()
        for mark in self._document.entities:
            if not mark.fragments:
                best = max(self._about(mark, others.of(mark.start, mark.end)), key=lambda doubt: doubt.score)
                if best.score > _LOWEST_SCORE:
                    used.add(best.suggested)
                    yield best
        taken: set[int] = set()
        for doubt in sorted(map(self._missed, self._others), key=lambda doubt: -doubt.score):
            other = doubt.mention
            # A model that finds two overlapping mentions together takes them to nest.
            is_free = all(self._found(mark) and self._found(other) for mark in marks.of(other.start, other.end))
            is_new = other not in used and taken.isdisjoint(range(other.start, other.end))
            if doubt.score > _LOWEST_SCORE and is_free and is_new:
                taken.update(range(other.start, other.end))
                yield doubt

    def _about(self, mark: Entity, others: list[Entity]) -> Iterator[Doubt]:
        name = name_of(mark.text)
        types = self._census.marked[name] - Counter([mark.label])
        same_span = [other for other in others if (other.start, other.end) == (mark.start, mark.end)]
        absent = 1 - max(self._score(entity) for entity in (mark, *others))
        yield self._doubt("spurious", mark, None, self._census.unmarked[name], types.total(), absent)
        for label in sorted({*types, *(other.label for other in same_span)} - {mark.label}):
            other = Entity(mark.start, mark.end, label, mark.text)
            if other.key not in self._marks:
                yield self._doubt("type", mark, other, types[label], types[mark.label], self._score(other))
        for other in others:
            if other not in same_span and not (self._found(mark) and self._found(other)):
                is_inside = mark.start <= other.start and other.end <= mark.end
                against = types.total() if is_inside else self._unmarked_elsewhere(other)
                # A name that is marked by itself elsewhere says little of a longer one that holds it.
                votes = self._census.marked[name_of(other.text)][other.label] * (self._found(other) or not is_inside)
                yield self._doubt("boundary", mark, other, votes, against, self._score(other))

    def _missed(self, other: Entity) -> Doubt:
        types = self._census.marked[name_of(other.text)]
        against = self._unmarked_elsewhere(other) + types.total() - types[other.label]
        return self._doubt("missed", None, other, types[other.label], against, self._score(other))

    def _doubt(
        self, kind: str, mark: Entity | None, other: Entity | None, votes: int, against: int, score: float
    ) -> Doubt:
        """``votes`` and ``against`` count the name's other places, and ``score`` is the model's for the change."""
        weight = _MODEL_VOTES * all(entity.label in self._judged for entity in (mark, other) if entity)
        reasons = []
        if votes:
            usual = f"marked as {other.label}" if other else "not marked"
            reasons.append(f"{usual} in {votes} of {votes + against} other places")
        if weight and other and self._found(other):
            reasons.append(f"the model finds it ({score:.2f})")
        elif weight and mark and not other and 1 - score < self._judged[mark.label]:
            reasons.append("the model finds nothing here")
        share = (weight * score + votes) / (weight + votes + against + _LABEL_VOTES)
        return Doubt(self._place, kind, mark, other, share, "; ".join(reasons))

    def _unmarked_elsewhere(self, other: Entity) -> int:
        return self._census.unmarked[name_of(other.text)] - ((other.start, other.end) in self._unmarked)

    def _score(self, entity: Entity) -> float:
        return self._scores.get(entity.key, 0.0)

    def _found(self, entity: Entity) -> bool:
        return entity.key in self._scores and self._score(entity) >= self._judged[entity.label]
