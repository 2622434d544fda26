"""Words: the smallest pieces of text that an entity can start and end on."""

import unicodedata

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


def split_words(text: str, start: int = 0, end: int | None = None) -> list[Range]:
    """Ranges of the words in ``text[start:end]``.

    A word is a run of letters and digits, a run of superscript digits, or any other visible character with its
    combining marks. Hangul is split by syllable, because particles are written onto the names that they follow.
    """
    return [match.span() for match in _WORD.finditer(text, start, end)]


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
