"""The one rule for "the same name": ``name_of``."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from sgtgeo.text.words import split_words

# In so short a name, case is all that tells "NO" from "no", and "AIDS" from "aid".
_MAX_ACRONYM_LETTERS = 4
_HYPHENS = frozenset("-‐‑–")
# As split_words has it, several times as fast.
_ASCII_WORD = re.compile("[A-Za-z0-9]+|[!-~]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_STRAIGHT_QUOTES = str.maketrans("’‘ʼ´′“”", "'''''\"\"", "\u00ad")


def name_of(mention: str) -> str:
    """Equal for mentions that differ only in case, plural s, hyphens, spaces or the Unicode form of a character.

    An acronym of up to four letters keeps its case.
    """
    return name_of_words(words_of(mention))


def name_of_words(words: Iterable[str]) -> str:
    kept = [normalised(word) for word in words if stem(word)]
    letters = "".join(kept).removesuffix("s")
    is_acronym = letters.isupper() and sum(map(str.isalpha, letters)) <= _MAX_ACRONYM_LETTERS
    return letters if is_acronym else "".join(map(stem, kept))


def words_of(name: str) -> list[str]:
    if name.isascii():
        return _ASCII_WORD.findall(name)
    return [name[start:end] for start, end in split_words(name)]


def normalised(word: str) -> str:
    """In NFKC, which composes accents and narrows full-width letters, and with straight quotes."""
    return word if word.isascii() else unicodedata.normalize("NFKC", word.translate(_STRAIGHT_QUOTES))


def caseless(word: str) -> str:
    """``normalised`` and without case. Turkish pairs its two letters i otherwise, so all four count as one."""
    if word.isascii():
        return word.lower()
    return normalised(word).casefold().replace("i\u0307", "i").replace("ı", "i")


def unaccented(word: str) -> str:
    """``caseless`` and without accents, which people's names often lose."""
    return word.lower() if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", caseless(word)))


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A word's part of ``name_of``, outside an acronym."""
    return folded(caseless(word))


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """``word`` without its case and its plural s; empty for a hyphen.

    A graph's twins are equal in this step alone. Trained weights depend on it, so it must not change.
    """
    if word in _HYPHENS:
        return ""
    return (word[:-1] if len(word) > 2 and word[-1] == "s" else word).casefold()
