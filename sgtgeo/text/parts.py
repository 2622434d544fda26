"""Places inside a word at which an entity may start or end."""

import re
from functools import lru_cache

import regex

# A longer word is a sequence or a digest.
_LONGEST_WORD = 48
_VOWEL_MARKS = r"\p{M}*+"


def _after_prefix(*slots: str) -> str:
    """After any of these, which are written onto a word in this order, and before two more letters."""
    prefix = "".join(f"(?:{slot}{_VOWEL_MARKS})?" for slot in slots)
    return rf"\B(?<=^{prefix})(?=\p{{L}}{_VOWEL_MARKS}\p{{L}})"


_CUT = regex.compile(
    "|".join(
        [
            r"(?<=\d)(?=\p{L})(?!(?:st|nd|rd|th)$)|(?<=[\p{L}\p{M}])(?=\d)",  # 12|EUR, Cu|2, but not 19th
            r"(?<=\p{Ll}\p{M}*)(?<!^Ma?c)(?=\p{Lu})",  # p|VELK, but not McLeod
            r"(?<=\p{Lu}{2})(?=\p{Ll})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})",  # TNF|alpha, DR|Alberto
            r"(?<=\p{Greek})(?=\p{Latin})|(?<=\p{Latin})(?=\p{Greek})|(?<=\p{Lo})(?<![ªº])(?=[\p{Lu}\p{Ll}])",
            r"(?<=^(?:[Aa]nti|[Nn]on))(?=\p{Ll}{5})",  # As often as not, these are written with a hyphen.
            _after_prefix("ו", "[כמ]?ש", "[בכלמ]", "ה"),
            _after_prefix("[وف]", "[بكل]", "(?<=ل)ل"),
            _after_prefix("[የበለከ]"),
        ]
    ),
    regex.VERSION1,
)
# Most words are of this kind, in which there is no cut, and looking for one takes twenty times as long.
_PLAIN = re.compile("(?![Aa]nti|[Nn]on)[A-Z]?[a-z]*|[A-Z]+|[0-9]+")


@lru_cache(maxsize=1 << 16)
def parts_of(word: str) -> tuple[str, ...]:
    """The word, cut where digits, case or script change, and after what may be a prefix."""
    return (word,) if len(word) > _LONGEST_WORD or _PLAIN.fullmatch(word) else tuple(_CUT.split(word))
