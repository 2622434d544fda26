"""Which spans say the same."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from sgtgeo.text.segmentation import Ints
from sgtgeo.text.spelling import folded


def phrase_numbers(words: Sequence[str], first: Ints, last: Ints, groups: Ints, *, loose: bool) -> Ints:
    """For each span, the first of its group that has the same words; under ``loose``, the same folded spelling.

    Args:
        groups: ``[num_groups + 1]``; group ``i`` is spans ``groups[i]:groups[i + 1]``.
    """
    parts = list(map(folded, words)) if loose else [f"{word}\n" for word in words]
    offsets, joined = np.append(0, np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()), "".join(parts)
    texts = [joined[start:end] for start, end in zip(offsets[first].tolist(), offsets[last + 1].tolist(), strict=True)]
    firsts = (map(dict[str, int]().setdefault, texts[a:b], range(a, b)) for a, b in pairwise(groups.tolist()))
    return np.fromiter(chain.from_iterable(firsts), np.int64, len(texts))


def with_synonyms(phrases: Ints, pairs: Ints) -> Ints:
    """``phrases`` with one number for the two spans of each of ``[num_pairs, 2]``, and for all their twins."""
    parents: dict[int, int] = {}

    def root(phrase: int) -> int:
        while (parent := parents.setdefault(phrase, phrase)) != phrase:
            parents[phrase] = parents[parent]
            phrase = parents[phrase]
        return phrase

    for one, other in phrases[pairs].tolist():
        parents[root(one)] = root(other)
    roots = np.arange(len(phrases))
    roots[list(parents)] = list(map(root, parents))
    return roots[phrases]
