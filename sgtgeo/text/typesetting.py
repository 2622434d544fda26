"""Undoing what typesetting did to words: footnote marks, and hyphens at the ends of lines."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, compress

import numpy as np
import regex

from sgtgeo.text.words import SUPERSCRIPTS, Ints

_LINE_END = r"[^\S\r\n]*+(?:\r\n?+|\n)[^\S\r\n]*+"
_ONE_LINE_END = regex.compile(_LINE_END)
_HYPHENATION = regex.compile(rf"[-‐\u00ad]{_LINE_END}")
# A unit or an element has under three letters ("km²", "Ca²⁺"), and a power follows a digit.
_FOOTNOTE_MARK = regex.compile(
    rf"[{SUPERSCRIPTS}](?<=(?:[\p{{L}}\p{{M}}]{{3}}|\w[.,;:!?\p{{Pe}}\p{{Pf}}\"']+|\d{{4}}).)"
    rf"[{SUPERSCRIPTS}]*+(?:[,˒][{SUPERSCRIPTS}]++)*+(?![\w⁺⁻])"
)
_SHORTEST_SYLLABLE = 2
# Shorter parts are words by chance ("the-rapy"); two parts as long as the second figure are seldom syllables.
_SURE_WORD, _LONG_PART = 4, 6


def without_typesetting(text: str, offsets: Ints, words: list[str], breaks: Sequence[int]) -> tuple[Ints, list[str]]:
    """``offsets`` (``[num_words, 2]``) and ``words`` without footnote marks, and with broken words whole.

    Args:
        breaks: Ascending offsets at which sentences end. No word is joined across one.
    """
    marks = [] if text.isascii() else [match.span() for match in _FOOTNOTE_MARK.finditer(text)]
    hyphens = list(_line_end_hyphens(text, offsets, breaks)) if "\n" in text or "\r" in text else []
    if not marks and not hyphens:
        return offsets, words
    kept = np.ones(len(words), dtype=bool)
    for first, stop in np.searchsorted(np.ascontiguousarray(offsets[:, 0]), marks).tolist():
        kept[first:stop] = False
    # The parts are joined once, since a word may be broken any number of times.
    parts: dict[int, list[int]] = {}
    first_part: dict[int, int] = {}
    for left, right in _broken_words(text, offsets, words, hyphens):
        first_part[right] = first_part.get(left, left)
        parts.setdefault(first_part[right], [left]).append(right)
        kept[left + 1 : right + 1] = False
    offsets, words = offsets.copy(), words.copy()
    for first, own in parts.items():
        offsets[first, 1], words[first] = offsets[own[-1], 1], "".join(words[part] for part in own)
    return offsets[kept], list(compress(words, kept.tolist()))


def is_line_end(gap: str) -> bool:
    """Whether the white space between two words is one line break."""
    return _ONE_LINE_END.fullmatch(gap) is not None


def _line_end_hyphens(text: str, offsets: Ints, breaks: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The words that touch each hyphen at a line's end and its line break, within a sentence."""
    starts, ends = offsets.T.tolist()
    for start, end in (match.span() for match in _HYPHENATION.finditer(text)):
        left, right = bisect_left(ends, start), bisect_left(starts, end)
        touching = right < len(starts) and (ends[left], starts[right]) == (start, end)
        if touching and bisect_left(breaks, start) == bisect_right(breaks, end):
            yield left, right


def _broken_words(
    text: str, offsets: Ints, words: Sequence[str], hyphens: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, int]]:
    """Those of ``hyphens`` that break a word ("Mu-seum") and are not a compound's own ("drug-induced").

    A compound that is taken for one word puts its parts out of reach, so the rest of the text is asked first.
    """
    halves = set(chain(*hyphens))
    elsewhere = {word.lower() for index, word in enumerate(words) if index not in halves}
    for left, right in hyphens:
        start, end = offsets[left].tolist()
        in_compound = text[start - 1 : start] == "-"
        if text[end] == "\u00ad" or _is_one_word(words[left], words[right], in_compound, elsewhere):
            yield left, right


def _is_one_word(left: str, right: str, in_compound: bool, elsewhere: set[str]) -> bool:
    if not (left + right).isalpha() or min(len(left), len(right)) < _SHORTEST_SYLLABLE:
        return False
    if (left + right).lower() in elsewhere:
        return True
    if in_compound or not (left[1:] + right).islower() or min(len(left), len(right)) >= _LONG_PART:
        return False
    return not any(len(part) >= _SURE_WORD and part.lower() in elsewhere for part in (left, right))
