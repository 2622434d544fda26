"""What became of each mention of one document: correct, or part of which error."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from sgtgeo.document import Entity

# A mention as (side, position in that side's list); gold is side 0.
_Place = tuple[int, int]


class Match(NamedTuple):
    """``kind`` is ``correct``, or the name of a field of ``Errors``. A side that has no mention is ``None``."""

    kind: str
    gold: Entity | None
    predicted: Entity | None


def outcomes(gold: Sequence[Entity], predicted: Sequence[Entity]) -> tuple[list[str], list[str]]:
    """For each gold and each predicted mention, the ``kind`` of its ``Match``."""
    result = ["missed"] * len(gold), ["spurious"] * len(predicted)
    for kind, truth, guess in _pairs(gold, predicted):
        result[0][truth] = result[1][guess] = kind
    return result


def matches(gold: Sequence[Entity], predicted: Sequence[Entity]) -> list[Match]:
    """Each mention once, alone or with its partner."""
    missed, spurious = dict(enumerate(gold)), dict(enumerate(predicted))
    found = [Match(kind, missed.pop(truth), spurious.pop(guess)) for kind, truth, guess in _pairs(gold, predicted)]
    found += (Match("missed", entity, None) for entity in missed.values())
    return found + [Match("spurious", None, entity) for entity in spurious.values()]


def _pairs(gold: Sequence[Entity], predicted: Sequence[Entity]) -> Iterator[tuple[str, int, int]]:
    """The kind of each pair, and the positions of its gold and its predicted mention.

    Mentions pair one to one: first those that are equal, then those with one span, then as many
    overlapping ones of one type as can be paired.
    """
    sides = gold, predicted
    free = {(side, i): entity for side in (0, 1) for i, entity in enumerate(sides[side])}
    rounds: dict[str, Callable[[Entity], Hashable]] = {
        "correct": lambda entity: entity.key,
        "type": lambda entity: (entity.start, entity.end, entity.fragments),
        "boundary": lambda entity: entity.label,
    }
    for kind, shared in rounds.items():
        groups: dict[Hashable, dict[_Place, Entity]] = defaultdict(dict)
        for place, entity in free.items():
            groups[shared(entity)][place] = entity
        for group in groups.values():
            for truth, guess in map(sorted, _paired_by_overlap(group)):
                del free[truth], free[guess]
                yield kind, truth[1], guess[1]


def _paired_by_overlap(mentions: dict[_Place, Entity]) -> Iterator[tuple[_Place, _Place]]:
    """A largest one-to-one pairing of gold mentions with predicted ones that overlap them.

    The mention that ends first takes the partner that ends first, which costs no later mention a partner.
    """
    waiting = sorted(mentions, key=lambda place: -mentions[place].start)
    begun: tuple[list[tuple[int, _Place]], ...] = ([], [])
    done = set()
    for end, place in sorted((entity.end, place) for place, entity in mentions.items()):
        if place in done:
            continue
        done.add(place)
        while waiting and mentions[waiting[-1]].start < end:
            following = waiting.pop()
            heappush(begun[following[0]], (mentions[following].end, following))
        others = begun[1 - place[0]]
        while others:
            _, partner = heappop(others)
            if partner not in done:
                done.add(partner)
                yield place, partner
                break
