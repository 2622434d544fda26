"""Sentence boundaries, and those among them that an entity may cross."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from sgtgeo.text.languages import Language
from sgtgeo.text.words import SUPERSCRIPTS, Ints

_CLOSERS = r"[\p{Pe}\p{Pf}\"']*+"
_NOTES = rf"(?:[{SUPERSCRIPTS}][{SUPERSCRIPTS},]*+|(?:\[\d[\d, –-]*+\])++)?+"
_ENDING = regex.compile(
    rf"(?P<mark>[.!?…]){_CLOSERS}[“‘«]?+{_NOTES}"
    r"(?=\p{Cf}*+\s[\s\p{Cf}\p{Cc}]*+(?:[\p{Pd}•*]\s++)?[\p{Ps}\p{Pi}»\"'¿¡]*+(?P<next>\w++)(?P<name>\s++\p{Lu}\p{Ll})?)"
    # With the space left out, as in "Lisbon.The"; but not in an address, a path or a dotted name of more parts.
    r"|(?P<mark>[.!?])(?=(?P<next>\p{Lu}\p{Ll}*+)(?:[,'’]|(?P<name>\s++\p{Lu}\p{Ll})|\s))"
    r"(?<=(?<!\S)[\p{Ps}\p{Pi}\"']?[\w-]{1,30}(?:\p{Ll}{2}|\d{3})[\p{Pe}\p{Pf}\"']?.)"
    rf"|[。！？؟।۔։።။]++{_CLOSERS}"
    r"|\n[^\S\n]*+\n|\r[^\S\r\n]*+\r|[\f\u2029]"
)
_LAST_WORD = regex.compile(r"(?r)\w*+\Z")
_LONGEST_ABBREVIATION = 16
_ORDINAL_DIGITS = 3
# The end of what may be an abbreviation that no list has: "subsp", "Environ", "C/", "2".
_SHORT_FORM = regex.compile(r"(?r)(?:\b(?:\p{Lu}\w{0,7}|\p{Ll}{1,6}|\w{1,3})|/) ?\Z")


def sentence_ends(text: str, language: Language, doubt: bool) -> Iterator[tuple[int, bool]]:
    """Ascending offsets at which punctuation or a blank line has ended a sentence, and whether each is in ``doubt``."""
    has_capitals = not text.islower()
    for match in _ENDING.finditer(text):
        if not match["mark"] or _ends_sentence(match, language, has_capitals):
            yield match.end(), doubt and match["mark"] == "." and _is_doubtful(match, language)


def _is_doubtful(match: regex.Match[str], language: Language) -> bool:
    """Whether the full stop may be inside a name, as in "Rn. 48" and "Avda. Las Lomas", but not "Arden.Ida"."""
    text, mark = match.string, match.start()
    if text[match.end()].isupper() or _opens_sentence(match, language):
        return False
    before = text[max(mark - _LONGEST_ABBREVIATION, 0) : mark]
    return _SHORT_FORM.search(before) is not None or match["next"][0].isdigit()


def _opens_sentence(match: regex.Match[str], language: Language) -> bool:
    """True for "vitamin D. The pain", but not for "John D. Smith" or "R. De Vries"."""
    word = match["next"]
    return len(word) > 1 and word.istitle() and word.lower() in language.function_words and not match["name"]


def _ends_sentence(match: regex.Match[str], language: Language, has_capitals: bool) -> bool:
    following, mark = match["next"], match.start()
    if has_capitals and following.isalpha() and following.islower():
        return False
    if match["mark"] != ".":
        return True
    last = _LAST_WORD.findall(match.string[max(mark - _LONGEST_ABBREVIATION, 0) : mark])[0].lower()
    if following[0].isdigit() and last in language.dates:
        return False
    is_ordinal = language.dotted_ordinals and last.isdecimal() and len(last) <= _ORDINAL_DIGITS
    if is_ordinal or last in language.abbreviations or (len(last) == 1 and last.isalpha()):
        return _opens_sentence(match, language)
    return True


def cut_long_sentences(
    text: str, words: Ints, bounds: Sequence[int], limit: int, function_words: frozenset[str]
) -> list[int]:
    """``bounds`` (word indices, from 0 to ``len(words)``) with more added until none is over ``limit`` apart.

    Each cut falls in the second half of the allowed stretch, where an entity is least likely to be.

    Args:
        words: ``[num_words, 2]`` character offsets.
    """

    def safety(index: int) -> tuple[bool, bool, bool, bool, int]:
        before = text[slice(*words[index - 1])]
        gap = text[words[index - 1][1] : words[index][0]]
        return "\n" in gap, bool(gap) and not before[0].isalnum(), before in function_words, bool(gap), index

    cuts = [0]
    for _, end in pairwise(bounds):
        while end - cuts[-1] > limit:
            cuts.append(max(range(cuts[-1] + limit // 2 + 1, cuts[-1] + limit + 1), key=safety))
        cuts.append(end)
    return cuts
