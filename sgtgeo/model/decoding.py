"""Greedy decoding."""

from collections.abc import Iterable, Iterator, Sequence

from sgtgeo.document import Entity
from sgtgeo.model.label_space import LabelSpace


def unclashing(ranked: Sequence[Entity], label_space: LabelSpace) -> list[Entity]:
    """The entities that clash with none kept before them."""
    spans = ((entity.start, entity.end - 1) for entity in ranked)
    return [
        ranked[index] for index in select_spans(spans, nested=label_space.nested, multi_label=label_space.multi_label)
    ]


def select_spans(ranked: Iterable[tuple[int, int]], *, nested: bool, multi_label: bool) -> Iterator[int]:
    """Indices of the proposals that clash with none chosen before them.

    Args:
        ranked: First and last word of each proposal, the most probable first. A span may come once for each type.
        nested: Only crossing spans clash; otherwise any that overlap do.
        multi_label: A span does not clash with itself.
    """
    chosen: set[tuple[int, int]] = set()
    covered: set[int] = set()
    last_from: dict[int, int] = {}
    first_to: dict[int, int] = {}
    for index, (first, last) in enumerate(ranked):
        if (first, last) in chosen:
            clashes = not multi_label
        elif nested:
            clashes = any(
                last_from.get(word + 1, last) > last or first_to.get(word, first) < first for word in range(first, last)
            )
        else:
            clashes = not covered.isdisjoint(range(first, last + 1))
        if not clashes:
            chosen.add((first, last))
            covered.update(range(first, last + 1))
            last_from[first] = max(last, last_from.get(first, last))
            first_to[last] = min(first, first_to.get(last, first))
            yield index
