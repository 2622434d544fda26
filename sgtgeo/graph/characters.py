"""A word's character n-grams, which show a suffix or a capital whichever way the encoder splits the word."""

from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from zlib import crc32

import numpy as np

from sgtgeo.text.segmentation import Ints

# Stored models depend on these and on the hash.
NUM_GRAMS = 20_000
_SIZES = (2, 3, 4)
_END_CHARACTERS = 20


def character_grams(words: Sequence[str]) -> dict[str, Ints]:
    """The attributes ``word_form``, ``form_length`` and ``gram_ids`` of ``SpanGraphData``."""
    forms = dict(zip(dict.fromkeys(words), count()))
    grams = list(map(_grams, forms))
    return {
        "word_form": np.fromiter(map(forms.__getitem__, words), np.int64),
        "form_length": np.fromiter(map(len, grams), np.int64) // 8,
        "gram_ids": np.frombuffer(b"".join(grams), np.int64),
    }


@lru_cache(maxsize=1 << 15)
def _grams(word: str) -> bytes:
    """The hashes as int64, which join faster than lists do. A very long word gives only its two ends."""
    kept = word if len(word) <= 2 * _END_CHARACTERS else word[:_END_CHARACTERS] + word[-_END_CHARACTERS:]
    marked = f"<{kept}>"
    grams = [marked[start : start + size] for size in _SIZES for start in range(len(marked) - size + 1)]
    return array("q", [crc32(gram.encode("utf-8", "surrogatepass")) % NUM_GRAMS for gram in grams]).tobytes()
