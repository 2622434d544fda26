"""Data augmentation: copies of labelled text, with each entity replaced by another of the same type.

They teach that a name's place counts for more than its spelling, and a dictionary's names that the text lacks.
"""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

from sgtgeo.document import Document, Entity, Range
from sgtgeo.training.texts import is_likely


class _Name(NamedTuple):
    """A mention that lies in no other. ``marks`` are its own start, end and type, and those of any within it."""

    text: str
    marks: tuple[tuple[int, int, str], ...]

    @property
    def label(self) -> str:
        return self.marks[0][2]


def renamed_copies(
    documents: Sequence[Document], types: Mapping[str, str], copies: int, seed: int
) -> Iterator[Document]:
    """``copies`` of each document. All the names in ``types`` take their turn."""
    names = (_Name(name, ((0, len(name), types[name]),)) for name in types)
    turns = {label: cycle(of_type) for label, of_type in _by_type(names, random.Random(seed)).items()}
    return (_renamed(document, turns) for _ in range(copies) for document in documents)


def swapping(copies: int | None, seed: int) -> Callable[[Sequence[Document]], Iterator[Document]] | None:
    """``swapped_copies`` as a labeller's ``augment``."""
    return partial(swapped_copies, copies=copies, seed=seed) if copies else None


def copies_of_model_labels(copies: int | None) -> int:
    """How many of the setting's ``swapped_copies`` are made of text that a model has labelled, which is plentiful."""
    return min(copies or 0, 1)


def swapped_copies(documents: Sequence[Document], copies: int, seed: int) -> Iterator[Document]:
    """``copies`` of each document, in which the documents' own names change places."""
    names = {name for document in documents for _, name in _outermost(document) if name and not name.text.isupper()}
    generator = random.Random(seed)

    # A copy takes about one round of the names, so in a fixed order all copies would be alike.
    def rounds(of_type: list[_Name]) -> Iterator[_Name]:
        while True:
            yield from generator.sample(of_type, len(of_type))

    turns = {label: rounds(of_type) for label, of_type in _by_type(names, generator).items()}
    return (_renamed(document, turns) for _ in range(copies) for document in documents)


def _by_type(names: Iterable[_Name], generator: random.Random) -> dict[str, list[_Name]]:
    """Shuffled."""
    by_type, ordered = defaultdict(list), sorted(names)
    for name in generator.sample(ordered, len(ordered)):
        by_type[name.label].append(name)
    return by_type


def _outermost(document: Document) -> Iterator[tuple[list[Entity], _Name | None]]:
    """Each group of entities that overlap, and its name if the first holds the others, all likely and without gaps."""
    groups: list[list[Entity]] = []
    end = 0
    for entity in document.entities:
        if entity.start >= end:
            groups.append([])
        groups[-1].append(entity)
        end = max(end, entity.end)
    for group in groups:
        first = group[0]
        marks = tuple((entity.start - first.start, entity.end - first.start, entity.label) for entity in group)
        is_whole = all(entity.end <= first.end and is_likely(entity) and not entity.fragments for entity in group)
        yield group, _Name(first.text, marks) if is_whole else None


def _renamed(document: Document, turns: Mapping[str, Iterator[_Name]]) -> Document:
    """Repeats of a name stay repeats. A name in capitals stays as it is, since no other would pass for an acronym."""
    chosen: dict[tuple[str, str], _Name] = {}
    parts, entities, shifts, done = [], list[Entity](), [0], 0
    starts, ends = list[int](), list[int]()
    for group, name in _outermost(document):
        first, shift = group[0], shifts[-1]
        if name is None:
            for entity in group:
                gaps = tuple((start + shift, end + shift) for start, end in entity.fragments)
                entities.append(replace(entity, start=entity.start + shift, end=entity.end + shift, fragments=gaps))
            continue
        if not first.text.isupper() and first.label in turns:
            key = first.label, first.text.casefold()
            name = chosen[key] = chosen.get(key) or next(turns[first.label])
            if first.text.istitle() and len(capital := name.text[0].upper()) == 1:
                name = name._replace(text=capital + name.text[1:])
        parts += [document.text[done : first.start], name.text]
        entities += [Entity(first.start + shift + a, first.start + shift + b, label) for a, b, label in name.marks]
        shifts.append(shift + len(name.text) - len(first.text))
        starts.append(first.start)
        ends.append(done := first.end)

    def moved(ranges: Sequence[Range] | None) -> list[Range] | None:
        """Without those that start or end inside a name."""
        if ranges is None:
            return None
        return [(move(start), move(end)) for start, end in ranges if not (is_inside(start) or is_inside(end))]

    def move(offset: int) -> int:
        return offset + shifts[bisect_right(ends, offset)]

    def is_inside(offset: int) -> bool:
        following = bisect_right(ends, offset)
        return following < len(ends) and starts[following] < offset

    text = "".join([*parts, document.text[done:]])
    return Document(text, entities, document.id, sentences=moved(document.sentences), words=moved(document.words))
