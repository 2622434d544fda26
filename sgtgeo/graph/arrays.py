"""Index arithmetic that stands in for nested loops."""

import numpy as np

from sgtgeo.text.segmentation import Ints


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every ``(i, value)`` with ``starts[i] <= value < stops[i]``, in order, as two arrays."""
    counts = np.maximum(stops - starts, 0)
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]


def distinct(values: Ints) -> Ints:
    """``np.unique``, which since NumPy 2.3 hashes first and is several times slower."""
    ordered = np.sort(values)
    is_first = np.ones(len(ordered), dtype=bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]
