"""Index arithmetic that stands in for nested loops."""

import numpy as np

from sgtgeo.text.segmentation import Ints


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every ``(i, value)`` with ``starts[i] <= value < stops[i]``, in order, as two arrays."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]
