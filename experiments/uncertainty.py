"""How far a model's own scores can be trusted."""

from collections.abc import Sequence

import numpy as np

from sgtgeo import Document

_BINS = 10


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
