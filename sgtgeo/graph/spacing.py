"""Which words stand apart: those that the encoder reads after a space, and those that open a token."""

from itertools import pairwise

import numpy as np
import regex

from sgtgeo.document import Document
from sgtgeo.text.segmentation import Flags, Segmentation
from sgtgeo.text.words import is_unspaced

_FIRST_UNSPACED = "\u0e00"
_LONGEST_INNER_PART = 3
_CJK_PUNCTUATION = regex.compile(r"[\u3000-\u303f\uff01-\uff0f\uff1a-\uff20]")


def is_joined_tokens(document: Document) -> bool:
    """Whether the text is a corpus's tokens with a space between each two, as the formats of tokens give it."""
    return bool(document.words) and all(left[1] < right[0] for left, right in pairwise(document.words or ()))


def spaces_before(text: Segmentation, *, joined_tokens: Flags) -> Flags:
    """``[num_words]``: the word opens a sentence, or is written apart from the one before.

    Args:
        joined_tokens: ``[num_sentences]``: the spaces were put between tokens, so those in a script that writes
            none don't count.
    """
    spaced = ~text.touches
    if np.any(joined_tokens) and not text.text.isascii():
        dense = np.array([word >= _FIRST_UNSPACED and _takes_no_space(word) for word in text.words], dtype=bool)
        spaced[1:] &= ~((dense[1:] | dense[:-1]) & joined_tokens[text.word_sentence][1:])
    spaced[text.bounds[:-1]] = True
    return spaced


def continues_token(text: Segmentation, *, joined_tokens: Flags) -> Flags:
    """``[num_words]``: the word is of one token with the word before it, however a corpus splits its text.

    In raw text that holds only at a full stop inside a sentence (``J. Berg``, ``U.S.``), as hyphens vary.
    """
    if text.uncut:
        continues = np.ones(text.num_words, dtype=bool)
        continues[text.part_bounds[:-1]] = continues_token(text.uncut, joined_tokens=joined_tokens)
        return continues
    words, touches, is_symbol = text.words, text.touches, text.is_symbol
    continues = touches & joined_tokens[text.word_sentence]
    is_inner = text.word_sentence[:-1] == text.word_sentence[1:]
    for sign in np.flatnonzero(touches[:-1] & is_symbol[:-1] & is_inner).tolist():
        if words[sign] != "." or (is_symbol[sign + 1] and words[sign + 1] != ","):
            continue
        # In "Madrid.NASA" a space is missing.
        if len(words[sign - 1]) <= _LONGEST_INNER_PART or not (touches[sign + 1] and words[sign + 1][0].isupper()):
            continues[sign] = True
            continues[sign + 1] |= touches[sign + 1] and not is_symbol[sign + 1]
    return continues


def _takes_no_space(word: str) -> bool:
    return is_unspaced(word) or _CJK_PUNCTUATION.match(word) is not None
