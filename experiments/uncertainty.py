"""How far a difference, and a model's own scores, can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgtgeo import Document

_RESAMPLES = 5000
_BINS = 10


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
    count = first.shape[1]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), draws])
    differences = mean_f1(weights @ first) - mean_f1(weights @ second)
    return Difference(differences[0], *np.quantile(differences[1:], [0.025, 0.975]))


def calibration_error(gold: Sequence[Document], predicted: Sequence[Document]) -> float | None:
    """The expected calibration error of the predicted entities, in ten equally wide bins. ``None`` without scores."""
    pairs = [
        (entity.score, entity.key in keys)
        for keys, guess in zip(({e.key for e in truth.entities} for truth in gold), predicted, strict=True)
        for entity in guess.entities
        if entity.score is not None
    ]
    if not pairs:
        return None
    scores, correct = np.array(pairs, dtype=float).T
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, scores - correct)).sum() / len(scores))
