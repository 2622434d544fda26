"""Every place at which some phrases stand, whether or not anybody has marked them there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from sgtgeo.text.segmentation import Segmentation
from sgtgeo.text.spelling import name_of, name_of_words, stem, words_of


class PhraseMatcher:
    """Finds whole words of one sentence whose keys, run together, are those of a phrase. Places may overlap.

    Args:
        key: Of a word. No match starts or ends on a word whose key is empty.
    """

    def __init__(self, phrases: Iterable[Sequence[str]], key: Callable[[str], str]) -> None:
        self._key, self._phrases, self._prefixes = key, set[str](), set[str]()
        for words in phrases:
            prefixes = list(accumulate(map(key, words)))
            self._phrases.update(prefixes[-1:])
            self._prefixes.update(prefixes)

    def __call__(self, text: Segmentation) -> Iterator[tuple[int, int]]:
        """The first and last word of each."""
        keys = list(map(self._key, text.words))
        for start, stop in pairwise(text.bounds.tolist()):
            for first in filter(keys.__getitem__, range(start, stop)):
                prefix = ""
                for last in range(first, stop):
                    if (prefix := prefix + keys[last]) not in self._prefixes:
                        break
                    if keys[last] and prefix in self._phrases:
                        yield first, last


class Occurrences:
    """Finds the names of ``mentions``."""

    def __init__(self, mentions: Iterable[str]) -> None:
        distinct = set(mentions)
        self._names, self._matcher = set(map(name_of, distinct)), PhraseMatcher(map(words_of, distinct), stem)

    def __call__(self, text: Segmentation) -> Iterator[tuple[int, int, str]]:
        """The character range of each, and its ``name_of``."""
        for first, last in self._matcher(text):
            if (name := name_of_words(text.words[first : last + 1])) in self._names:
                yield int(text.starts[first]), int(text.ends[last]), name
