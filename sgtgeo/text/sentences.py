"""Sentence boundaries. A false one puts an entity out of reach and a missed one does not, so doubt joins."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from sgtgeo.text.stop_words import stop_words
from sgtgeo.text.words import Range

_ABBREVIATIONS = """
al approx apr aug ave ca capt cf co col corp dec dept dr eq feb fig figs ft gen gov inc jan jr lt ltd mr mrs ms
mt no nos nov oct prof ref rep rev sen sep sept sgt sp spp sr st subsp var viz vol vs
"""
_NOT_FINAL = frozenset(_ABBREVIATIONS.split())
_CLOSERS = r"[\p{Pe}\p{Pf}\"']*+"
_ENDING = regex.compile(
    rf"(?P<spaced>[.!?…]){_CLOSERS}(?=\p{{Cf}}*+\s[\s\p{{Cf}}\p{{Cc}}]*+(?:[\p{{Pd}}•*]\s++)?[\p{{Ps}}\p{{Pi}}\"'¿¡]*+(?P<next>\w++))"
    rf"|[。！？؟।]++{_CLOSERS}"
    r"|\n[^\S\n]*+\n|\r[^\S\r\n]*+\r|[\f\u2029]"
)
_LAST_WORD = regex.compile(r"(?r)\w*+\Z")
_OPENERS = stop_words("en")


def sentence_ends(text: str) -> Iterator[int]:
    """Ascending character offsets at which a sentence has ended."""
    has_capitals = not text.islower()
    for match in _ENDING.finditer(text):
        if not match["spaced"] or _ends_sentence(text, match.start(), match["next"], has_capitals):
            yield match.end()


def _ends_sentence(text: str, mark: int, following: str, has_capitals: bool) -> bool:
    if has_capitals and following.isalpha() and following.islower():
        return False
    if text[mark] != ".":
        return True
    last = _LAST_WORD.findall(text[max(mark - 12, 0) : mark])[0]
    if last.lower() in _NOT_FINAL or (len(last) == 1 and last.isalpha()):
        # "vitamin D. The" ends a sentence; "John D. Smith" does not.
        return len(following) > 1 and following.istitle() and following.lower() in _OPENERS
    return True


def cut_long_sentences(text: str, words: Sequence[Range], bounds: Sequence[int], limit: int) -> list[int]:
    """``bounds`` (word indices, from 0 to ``len(words)``) with more added until none is over ``limit`` apart.

    Each cut falls in the second half of the allowed stretch, where an entity is least likely to be.
    """

    def safety(index: int) -> tuple[bool, bool, bool, bool, int]:
        before = text[slice(*words[index - 1])]
        gap = text[words[index - 1][1] : words[index][0]]
        return "\n" in gap, bool(gap) and not before[0].isalnum(), before in _OPENERS, bool(gap), index

    cuts = [0]
    for _, end in pairwise(bounds):
        while end - cuts[-1] > limit:
            cuts.append(max(range(cuts[-1] + limit // 2 + 1, cuts[-1] + limit + 1), key=safety))
        cuts.append(end)
    return cuts
