"""Abbreviations that a text defines, as in "atrial fibrillation (AF)". The rule is Schwartz and Hearst's (2003)."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgtgeo.text.segmentation import Segmentation

_MAX_SHORT_WORDS = 6
_MAX_SHORT_LETTERS = 10
# Beyond the rule's own limit, since a hyphen or a comma is a word here.
_SPARE_WORDS = 4


class Definition(NamedTuple):
    """The first and last word of each form."""

    short: tuple[int, int]
    long: tuple[int, int]


def definitions(text: Segmentation) -> Iterator[Definition]:
    """Each short form in brackets whose letters stand, in order, in the words before it."""
    words = text.words
    bounds = text.bounds.tolist()
    for bracket in [index for index, word in enumerate(words) if word == "("]:
        sentence = bisect_right(bounds, bracket)
        start, stop = bounds[sentence - 1], bounds[sentence]
        ahead = range(bracket + 1, min(bracket + _MAX_SHORT_WORDS + 2, stop))
        end = next((index for index in ahead if words[index] in ("(", ")", ",", ";")), bracket)
        letters = "".join(filter(str.isalnum, "".join(words[bracket + 1 : end])))
        if words[end] == "(" or not 2 <= len(letters) <= _MAX_SHORT_LETTERS or not any(map(str.isupper, letters)):
            continue
        start = max(start, bracket - min(len(letters) + 5, 2 * len(letters)) - _SPARE_WORDS)
        if (first := long_form_start(words[start:bracket], letters.lower())) is not None:
            yield Definition((bracket + 1, end - 1), (start + first, bracket - 1))


def long_form_start(words: Sequence[str], letters: str) -> int | None:
    """The last word from which ``words`` hold ``letters`` in order, with the first letter opening that word."""
    for index in reversed(range(len(words))):
        rest = iter("".join(words[index:]).lower())
        if next(rest) == letters[0] and all(letter in rest for letter in letters[1:]):
            return index
    return None
