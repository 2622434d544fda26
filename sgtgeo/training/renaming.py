"""Copies of labelled text with other names in it.

They teach the dictionary's names that the text lacks, and that a name's place counts for more than its spelling.
"""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

from sgtgeo.document import Document, Entity, Range


def renamed_copies(
    documents: Sequence[Document], types: Mapping[str, str], copies: int, seed: int
) -> Iterator[Document]:
    """``copies`` of each document, whose entities don't overlap. All names in ``types`` take their turn."""
    names = defaultdict(list)
    for name in random.Random(seed).sample(sorted(types), len(types)):
        names[types[name]].append(name)
    turns = {label: cycle(of_type) for label, of_type in names.items()}
    return (_renamed(document, turns) for _ in range(copies) for document in documents)


def _renamed(document: Document, turns: Mapping[str, Iterator[str]]) -> Document:
    """Repeats of a name stay repeats. A name in capitals stays as it is, since no other would pass for an acronym."""
    chosen: dict[tuple[str, str], str] = {}
    parts, entities, shifts, done = [], [], [0], 0
    for entity in document.entities:
        name, key = entity.text, (entity.label, entity.text.casefold())
        if not name.isupper() and entity.label in turns:
            name = chosen[key] = chosen.get(key) or next(turns[entity.label])
            name = name[0].upper() + name[1:] if entity.text.istitle() else name
        parts += [document.text[done : entity.start], name]
        entities.append(Entity(entity.start + shifts[-1], entity.start + shifts[-1] + len(name), entity.label))
        shifts.append(entities[-1].end - entity.end)
        done = entity.end
    ends = [entity.end for entity in document.entities]

    def moved(ranges: Sequence[Range] | None) -> list[Range] | None:
        """Without those that start or end inside a name."""
        if ranges is None:
            return None
        return [(move(start), move(end)) for start, end in ranges if not (is_inside(start) or is_inside(end))]

    def move(offset: int) -> int:
        return offset + shifts[bisect_right(ends, offset)]

    def is_inside(offset: int) -> bool:
        following = bisect_right(ends, offset)
        return following < len(ends) and document.entities[following].start < offset

    text = "".join([*parts, document.text[done:]])
    return Document(text, entities, document.id, sentences=moved(document.sentences), words=moved(document.words))
