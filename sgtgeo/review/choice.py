"""Which bare documents would teach a model the most for the time that they take to label."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document
from sgtgeo.text.occurrences import name_of

# Opening a document and getting into it takes about as long as reading this much.
_CHARACTERS_TO_BEGIN = 2000
_NAMES_SHOWN = 5


class Choice(NamedTuple):
    """``place`` is among the documents. ``score`` is 1 for the first, and falls. ``names`` are its least certain."""

    place: int
    score: float
    names: list[str]


def choose(proposed: Sequence[Document], labelled: Iterable[Document], count: int) -> list[Choice]:
    """The best ``count`` documents, one after another. A name that an earlier one has, or that is labelled, is settled.

    A name is worth more the nearer its scores are to one half, and the more documents it stands in.

    Args:
        proposed: The bare documents, tagged from a low threshold.
    """
    settled, texts = set[str](), set[bytes]()
    for document in labelled:
        settled.update(name_of(entity.text) for entity in document.entities)
        texts.add(text_key(document.text))
    doubts = list(map(_doubts, proposed))
    spread = Counter(name for names in doubts for name in names)

    def worths(place: int) -> dict[str, float]:
        open_names = ((name, doubt) for name, doubt in doubts[place].items() if name not in settled)
        return {name: doubt * math.sqrt(spread[name]) for name, doubt in open_names}

    def worth(place: int) -> float:
        return sum(worths(place).values()) / (len(proposed[place].text) + _CHARACTERS_TO_BEGIN)

    # A document's worth only falls, so one that still leads when it is worked out anew is the best.
    queue = sorted((-worth(place), place) for place, document in enumerate(proposed) if document.text.strip())
    chosen: list[Choice] = []
    while queue and len(chosen) < count:
        then, place = heapq.heappop(queue)
        if (now := worth(place)) < -then:
            heapq.heappush(queue, (-now, place))
        elif (key := text_key(proposed[place].text)) not in texts:
            written = {name_of(entity.text): entity.text for entity in reversed(proposed[place].entities)}
            chosen.append(Choice(place, now, [written[n] for n, _ in Counter(worths(place)).most_common(_NAMES_SHOWN)]))
            settled.update(doubts[place])
            texts.add(key)
    return [choice._replace(score=choice.score / (chosen[0].score or 1)) for choice in chosen]


def _doubts(document: Document) -> dict[str, float]:
    """From 0 to 1 for each name."""
    by_name = defaultdict(list)
    for entity in document.entities:
        score = entity.score or 0.0
        by_name[name_of(entity.text)].append(4 * score * (1 - score))
    return {name: fmean(doubts) for name, doubts in by_name.items()}
