"""Finding a dictionary's entries in a text."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from sgtgeo.document import Entity
from sgtgeo.text.abbreviations import definitions
from sgtgeo.text.segmentation import Segmentation
from sgtgeo.text.spelling import MAX_ACRONYM_LETTERS, folded
from sgtgeo.text.words import split_words

logger = logging.getLogger(__name__)

Match = tuple[int, int, str, list[str]]
"""First word, last word, type, and the entries' names that read so."""


class _Names:
    """Sequences of words, each with its types and the names that it comes from."""

    def __init__(self, names: Iterable[tuple[Sequence[str], str, str]]) -> None:
        self.types: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self._names: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for words, label, name in names:
            if words:
                self.types[tuple(words)].add(label)
                self._names[tuple(words)].append(name)
                self._lengths[words[0]].add(len(words))

    def find(self, words: Sequence[str], shift: int) -> Iterator[Match]:
        """Each occurrence of a name that has one type. Empty words are skipped."""
        places = [place for place, word in enumerate(words) if word]
        kept = tuple(words[place] for place in places)
        for first, word in enumerate(kept):
            for length in self._lengths.get(word, ()):
                types = self.types.get(kept[first : first + length], ())
                if len(types) == 1 and first + length <= len(kept):
                    names = self._names[kept[first : first + length]]
                    yield shift + places[first], shift + places[first + length - 1], min(types), names


class Dictionary:
    """Names with their types. They match whole words, however those are spaced, within a sentence.

    Attributes:
        names: The type of each name that is not left out, with single spaces.

    Args:
        entries: Pairs of a type and a name. A name with several types is left out.
        loose: Also match across case, plural and hyphens, and the abbreviations that a text defines for a match.
    """

    def __init__(self, entries: Sequence[tuple[str, str]], *, loose: bool) -> None:
        words_of = {name: tuple(name[start:end] for start, end in split_words(name)) for _, name in entries}
        names = [(words_of[name], label, name) for label, name in entries]
        self._loose = loose
        self._exact = _Names(names)
        self._folded = _Names(
            (list(filter(None, map(folded, words))), label, name)
            for words, label, name in names
            if loose and _may_vary(words)
        )
        self.names = {
            " ".join(name.split()): label for label, name in entries if len(self._exact.types[words_of[name]]) == 1
        }
        if unclear := [words for words, types in self._exact.types.items() if len(types) > 1]:
            logger.warning(
                "dictionary: names with several types, such as %r, are left out: %d", " ".join(unclear[0]), len(unclear)
            )

    def find(self, text: Segmentation) -> list[Entity]:
        """Matches that do not overlap. The longest wins, and then the first."""
        return [entity for entity, _ in self.find_named(text)]

    def find_named(self, text: Segmentation) -> list[tuple[Entity, list[str]]]:
        """``find``, with the entries' names that each stands for."""
        matches = list(_in_sentences(self._exact, text.words, text))
        if self._loose:
            matches += _in_sentences(self._folded, list(map(folded, text.words)), text)
            last_words = {last: (label, names) for _, last, label, names in _longest_first(matches)}
            short_forms = _Names(
                (text.words[short[0] : short[1] + 1], last_words[long[1]][0], name)
                for short, long in definitions(text)
                if long[1] in last_words
                for name in last_words[long[1]][1]
            )
            matches += _in_sentences(short_forms, text.words, text)
        chosen = sorted(_longest_first(matches))
        return [(Entity(int(text.starts[a]), int(text.ends[b]), label), names) for a, b, label, names in chosen]


def _may_vary(words: Sequence[str]) -> bool:
    letters = "".join(filter(str.isalpha, "".join(words)))
    return len(letters) > MAX_ACRONYM_LETTERS or (len(letters) > 2 and letters.islower())


def _in_sentences(names: _Names, words: Sequence[str], text: Segmentation) -> Iterator[Match]:
    for start, stop in pairwise(text.bounds.tolist()):
        yield from names.find(words[start:stop], start)


def _longest_first(matches: Iterable[Match]) -> Iterator[Match]:
    covered: set[int] = set()
    for first, last, label, names in sorted(matches, key=lambda match: (match[0] - match[1], match[0])):
        if covered.isdisjoint(range(first, last + 1)):
            covered.update(range(first, last + 1))
            yield first, last, label, names
