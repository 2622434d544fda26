"""Which spans say the same."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from sgtgeo.text.segmentation import Ints
from sgtgeo.text.spelling import folded


def phrase_numbers(words: Sequence[str], first: Ints, last: Ints, *, loose: bool) -> Ints:
    """A number from 0 for each span, equal where the words are; under ``loose``, where their folded spelling is."""
    parts = list(map(folded, words)) if loose else [f"{word}\n" for word in words]
    offsets = np.cumsum([0, *map(len, parts)])
    texts = list(map("".join(parts).__getitem__, map(slice, offsets[first].tolist(), offsets[last + 1].tolist())))
    numbers = dict(zip(dict.fromkeys(texts), count()))
    return np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))


def with_synonyms(phrases: Ints, pairs: Ints) -> Ints:
    """``phrases`` with one number for the two spans of each of ``[num_pairs, 2]``, and for all their twins."""
    if not len(pairs):
        return phrases
    parents = list(range(len(phrases)))

    def root(phrase: int) -> int:
        while parents[phrase] != phrase:
            parents[phrase] = parents[parents[phrase]]
            phrase = parents[phrase]
        return phrase

    for one, other in phrases[pairs].tolist():
        parents[root(one)] = root(other)
    return np.fromiter(map(root, phrases.tolist()), np.int64, len(phrases))
