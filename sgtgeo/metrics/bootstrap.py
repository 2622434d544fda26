"""How far a difference in F1 can be trusted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 5000
_WEIGHTS_AT_ONCE = 1 << 22


class Difference(NamedTuple):
    """A difference of F1 with its 95% interval, as fractions."""

    value: float
    low: float
    high: float


def mean_f1(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """The mean over the seeds of ``[seeds, ..., 3]`` gold, predicted and correct mentions."""
    gold, predicted, correct = np.moveaxis(counts, -1, 0)
    return (2 * correct / np.maximum(gold + predicted, 1)).mean(axis=0)


def paired_bootstrap(first: NDArray[np.int64], second: NDArray[np.int64]) -> Difference:
    """``first`` minus ``second`` in micro F1, each a mean over its seeds, with the documents resampled for both alike.

    The seeds are not resampled, so the interval leaves out their spread.

    Args:
        first: ``[seeds, documents, 3]``: gold, predicted and correct mentions.
        second: The same documents, with any number of seeds.
    """
    return paired_bootstraps(first[:, None], second[:, None])[0]


def paired_bootstraps(first: NDArray[np.int64], second: NDArray[np.int64]) -> list[Difference]:
    """``paired_bootstrap`` for each group of ``[seeds, groups, documents, 3]``, from one set of draws."""
    count = first.shape[2]
    generator, step = np.random.default_rng(0), max(_WEIGHTS_AT_ONCE // count, 1)
    ours, theirs = first.astype(float), second.astype(float)
    resampled = []
    for done in range(0, _RESAMPLES, step):
        weights = generator.multinomial(count, np.full(count, 1 / count), min(step, _RESAMPLES - done)).astype(float)
        resampled.append(mean_f1(weights @ ours) - mean_f1(weights @ theirs))
    values = mean_f1(first.sum(axis=2)) - mean_f1(second.sum(axis=2))
    lows, highs = np.quantile(np.concatenate(resampled, axis=1), [0.025, 0.975], axis=1)
    return list(map(Difference, values.tolist(), lows.tolist(), highs.tolist()))
