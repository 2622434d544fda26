"""A word's character n-grams, which show a suffix or a capital whichever way the encoder splits the word."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np

from sgtgeo.text.segmentation import Ints

# Stored models depend on these and on the hash.
NUM_GRAMS = 20_000
_SIZES = (2, 3, 4)
_END_CHARACTERS = 20


def character_grams(words: Sequence[str]) -> dict[str, Ints]:
    """The attributes ``word_form``, ``form_length`` and ``gram_ids`` of ``SpanGraphData``."""
    forms = {word: place for place, word in enumerate(dict.fromkeys(words))}
    grams = [
        _grams(form if len(form) <= 2 * _END_CHARACTERS else form[:_END_CHARACTERS] + form[-_END_CHARACTERS:])
        for form in forms
    ]
    return {
        "word_form": np.fromiter(map(forms.__getitem__, words), np.int64),
        "form_length": np.fromiter(map(len, grams), np.int64),
        "gram_ids": np.fromiter(chain.from_iterable(grams), np.int64),
    }


@lru_cache(maxsize=1 << 15)
def _grams(word: str) -> tuple[int, ...]:
    marked = f"<{word}>"
    return tuple(
        crc32(marked[start : start + size].encode("utf-8", "surrogatepass")) % NUM_GRAMS
        for size in _SIZES
        for start in range(len(marked) - size + 1)
    )
