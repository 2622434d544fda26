"""Every place at which some names stand, whether or not anybody has marked them there."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from sgtgeo.text.names import spelling
from sgtgeo.text.segmentation import Segmentation
from sgtgeo.text.spelling import folded
from sgtgeo.text.words import split_words


def name_of(mention: str) -> str:
    """Equal for the mentions of one name, as ``Document.groups`` joins them, but for abbreviations."""
    return spelling(mention, [(0, len(mention))])


class Occurrences:
    """Finds the names of ``mentions`` as whole words of one sentence. Places may overlap."""

    def __init__(self, mentions: Iterable[str]) -> None:
        self._names, self._folded, self._beginnings = set[str](), set[str](), set[str]()
        for mention in set(mentions):
            beginnings = list(accumulate(folded(mention[start:end]) for start, end in split_words(mention)))
            self._names.add(name_of(mention))
            self._folded.update(beginnings[-1:])
            self._beginnings.update(beginnings)

    def __call__(self, text: Segmentation) -> Iterator[tuple[int, int, str]]:
        """The character range of each, and its ``name_of``."""
        words, starts, ends = list(map(folded, text.words)), text.starts.tolist(), text.ends.tolist()
        for begin, stop in pairwise(text.bounds.tolist()):
            for first in filter(words.__getitem__, range(begin, stop)):
                so_far = ""
                for last in range(first, stop):
                    if (so_far := so_far + words[last]) not in self._beginnings:
                        break
                    is_whole = words[last] and so_far in self._folded
                    if is_whole and (name := name_of(text.text[starts[first] : ends[last]])) in self._names:
                        yield starts[first], ends[last], name
