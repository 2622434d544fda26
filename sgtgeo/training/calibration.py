"""A calibration and a threshold for decoded mentions, and scores that are not measured where those were fitted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgtgeo.document import Document
from sgtgeo.metrics import Counts
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.refiners.stacked import MEMBERS
from sgtgeo.model.trained import USUAL_THRESHOLD
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Flags, Ints

Chances = NDArray[np.float64]

_THRESHOLDS = [step / 20 for step in range(2, 19)]
_LOWEST_FITTED = 0.02
# F1 is often flat across thresholds, and then its highest point is noise that does not hold on other data.
_MIN_F1_GAIN = 0.005
# A long document counts as several, so that one book can be cross-validated.
_STRETCH_CHARACTERS = 5000


def fold_of(mentions: Ints) -> Ints:
    """The part of the cross-validation that each of ``[num_mentions, 4]`` is in. A row is as in ``GoldMentions``."""
    return (mentions[:, 0] + mentions[:, 1] // _STRETCH_CHARACTERS) % MEMBERS


class GoldMentions:
    """Those of some documents, as rows of the document's number, the start, the end and the type's number.

    Args:
        unscored: For each document, the types of which it says nothing. By default there are none.
    """

    def __init__(
        self, documents: Iterable[Document], labels: Sequence[str], unscored: Sequence[Collection[str]] = ()
    ) -> None:
        numbers = {label: number for number, label in enumerate(labels)}
        # No model finds a mention with a gap, or of an unknown type.
        rows = [
            (place, entity.start, entity.end, -1 if entity.fragments else numbers.get(entity.label, -1))
            for place, document in enumerate(documents)
            for entity in document.entities
        ]
        self.labels, self.rows, self._keys = labels, np.array(rows, dtype=np.int64).reshape(-1, 4), set(rows)
        self._is_unscored = np.array([[label in types for label in labels] for types in unscored], dtype=bool)
        self.unscored = np.flatnonzero(self._is_unscored.all(axis=0)).tolist() if unscored else []

    def has(self, mentions: Ints) -> Flags:
        return np.array([row in self._keys for row in map(tuple, mentions.tolist())], dtype=bool)

    def speaks_of(self, mentions: Ints) -> Flags:
        if not self._is_unscored.size:
            return np.ones(len(mentions), dtype=bool)
        return ~self._is_unscored[mentions[:, 0], mentions[:, 3]]


class Fit(NamedTuple):
    """What is fitted on all the mentions. The rest is cross-validated: a part is judged by what the others gave.

    Attributes:
        scores: Each mention's calibrated score.
        is_kept: Whether that reaches the threshold.
    """

    calibration: Calibration
    threshold: float
    scores: Chances
    is_kept: Flags
    counts: Counts

    def summary(self) -> dict[str, float]:
        """As a model folder records it."""
        scores = {name: getattr(self.counts, name) for name in ("precision", "recall", "f1")}
        return {**asdict(self.calibration), "threshold": self.threshold, **scores}


def fit_to(gold: GoldMentions, mentions: Ints, scores: Chances, settings: Settings) -> Fit:
    """From ``[num_mentions, 4]`` that were decoded at a low threshold, and their uncalibrated ``scores``.

    Decoding goes down the scores, so a higher threshold only cuts that result short.
    """
    correct, counted, folds, gold_folds = (
        gold.has(mentions),
        gold.speaks_of(mentions),
        fold_of(mentions),
        fold_of(gold.rows),
    )
    scaled, is_kept = np.empty_like(scores), np.empty_like(correct)
    for fold in range(MEMBERS):
        own, others = folds == fold, counted & (folds != fold)
        calibration, threshold = _fitted(scores[others], correct[others], int((gold_folds != fold).sum()), settings)
        by_label = np.array([(settings.thresholds or {}).get(label, threshold) for label in gold.labels])
        scaled[own] = calibration.rescale(scores[own])
        is_kept[own] = counted[own] & (scaled[own] >= by_label[mentions[own, 3]])
    counts = Counts(gold=len(gold.rows), predicted=int(is_kept.sum()), correct=int(correct[is_kept].sum()))
    return Fit(*_fitted(scores[counted], correct[counted], len(gold.rows), settings), scaled, is_kept, counts)


def _fitted(scores: Chances, correct: Flags, num_gold: int, settings: Settings) -> tuple[Calibration, float]:
    scores, correct = scores[scores >= _LOWEST_FITTED], correct[scores >= _LOWEST_FITTED]
    calibration = Calibration.fit(scores, correct) if settings.calibration else Calibration()
    return calibration, settings.threshold or fit_threshold(calibration.rescale(scores), correct, num_gold)


def fit_threshold(scores: Chances, correct: Flags, num_gold: int) -> float:
    """The threshold with the best F1 on entities with these scores, if that is clearly better than the usual one's."""
    f1 = {t: 2 * correct[scores >= t].sum() / max(num_gold + (scores >= t).sum(), 1) for t in _THRESHOLDS}
    best = max(_THRESHOLDS, key=lambda t: (f1[t], -abs(t - USUAL_THRESHOLD)))
    return best if f1[best] - f1[USUAL_THRESHOLD] >= _MIN_F1_GAIN else USUAL_THRESHOLD
