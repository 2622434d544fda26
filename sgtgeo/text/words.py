"""Words: the smallest pieces of text that an entity can start and end on."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

Range = tuple[int, int]
Ints = NDArray[np.int64]

# These scripts put no space between words, so each of their characters is a possible boundary.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}\p{{Hangul}}{SUPERSCRIPTS}]]"
_SOFT_JOINER = r"[\u00ad\u200c\u200d\u2060]"
_UNSPACED_CHARACTER = regex.compile(f"[{_UNSPACED}]")
_UNBREAKABLE = regex.compile(rf"\s*+\K(?:[^\s{_UNSPACED}]++|.?)")
_WORD = regex.compile(
    rf"{_LETTER}++(?:\p{{M}}++{_LETTER}*+|{_SOFT_JOINER}++{_LETTER}++)*+|[{SUPERSCRIPTS}]++\p{{M}}*+"
    # Flags come before \X, which counts back through a whole run of them for each one.
    r"|\p{Regional_Indicator}{1,2}|(?![\s\p{Cc}\p{Cf}])\X",
    regex.VERSION1,
)
_KEEPING_WORDS = regex.compile(f"({_WORD.pattern})", regex.VERSION1)
# The same for ASCII, several times as fast.
_KEEPING_ASCII_WORDS = re.compile("([A-Za-z0-9]+|[!-~])")


def split_words(text: str, start: int = 0, end: int | None = None) -> list[Range]:
    """Ranges of the words in ``text[start:end]``.

    A word is a run of letters and digits, a run of superscript digits, or any other visible character with its
    combining marks. Hangul is split by syllable, because particles are written onto the names that they follow.
    """
    return [match.span() for match in _WORD.finditer(text, start, end)]


def all_words(text: str, cuts: Sequence[int] = ()) -> tuple[Ints, list[str]]:
    """``split_words`` for a whole text, as ``[num_words, 2]`` offsets and the words. None runs over one of ``cuts``."""
    gaps_and_words = (_KEEPING_ASCII_WORDS if text.isascii() else _KEEPING_WORDS).split(text)
    edges = np.fromiter(map(len, gaps_and_words), np.int64, len(gaps_and_words)).cumsum()[:-1]
    starts, ends = edges[::2], edges[1::2]
    if not cuts or np.array_equal(starts.searchsorted(cuts), ends.searchsorted(cuts, side="right")):
        return edges.reshape(-1, 2), gaps_and_words[1::2]
    found = [word for start, end in pairwise(sorted({0, len(text), *cuts})) for word in split_words(text, start, end)]
    return np.array(found, dtype=np.int64).reshape(-1, 2), [text[start:end] for start, end in found]


def is_inside_word(text: str, offset: int) -> bool:
    """Whether the characters on either side of ``offset`` are of one word."""
    return offset > 0 and split_words(text, offset - 1, offset + 1) == [(offset - 1, offset + 1)]


def is_unspaced(word: str) -> bool:
    """Whether the word is in a script that writes no spaces between words."""
    return _UNSPACED_CHARACTER.match(word) is not None


def first_unbreakable(line: str) -> str:
    """What a line holds before the first place at which it could be wrapped."""
    return next(_UNBREAKABLE.finditer(line))[0]


def without_blanks(text: str, ranges: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
    """The ranges without spaces and invisible characters at either end. One of nothing else is dropped."""
    kept = []
    for start, end in ranges:
        while start < end and _is_blank(text[start]):
            start += 1
        while start < end and _is_blank(text[end - 1]):
            end -= 1
        kept += [(start, end)] if start < end else []
    return tuple(kept)


def _is_blank(char: str) -> bool:
    # The format characters from U+E0000 on are part of a flag emoji.
    return char.isspace() or (unicodedata.category(char) in ("Cc", "Cf") and char < "\U000e0000")
