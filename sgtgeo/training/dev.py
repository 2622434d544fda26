"""Scoring a model on dev data, and fitting its calibration and threshold there."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import tee
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from accelerate.utils import gather_object
from numpy.typing import NDArray

from sgtgeo.document import Entity
from sgtgeo.metrics import Report, score
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.inference import Finder
from sgtgeo.model.network import SpanModel
from sgtgeo.text.segmentation import Flags
from sgtgeo.training.data import TrainingData
from sgtgeo.training.examples import Example
from sgtgeo.training.processes import Process

_THRESHOLDS = [step / 20 for step in range(2, 19)]
USUAL_THRESHOLD = 0.5
_LOWEST_SCORE = 0.02
# F1 is often flat across thresholds, and then its highest point is noise that does not hold on other data.
_MIN_F1_GAIN = 0.005


class DevScores(NamedTuple):
    """``report`` is what a tagger with this calibration and threshold scores."""

    report: Report
    calibration: Calibration
    threshold: float


def score_dev(
    model: SpanModel, data: TrainingData, process: Process, *, calibrate: bool, threshold: float | None
) -> DevScores:
    """Fit what is left open, and score. Each process tags a share."""
    examples = data.dev

    def tag(calibration: Calibration, least: float) -> list[list[Entity]]:
        own = range(process.index, len(examples), process.count)
        find = Finder(model, data.scheme, calibration, least)
        results = find((examples[index] for index in own), Example.open_graphs, attrgetter("tokens"))
        by_index = dict(gather_object([(i, found.entities) for i, found in zip(own, results, strict=True)]))
        return [by_index[index] for index in range(len(examples))]

    # Decoding goes down the scores, so a higher threshold only cuts the result at the lowest short.
    found = tag(Calibration(), _LOWEST_SCORE)
    scores, correct = _outcomes(examples, found)
    calibration = Calibration.fit(scores, correct) if calibrate else Calibration()
    scores = calibration.rescale(scores)
    threshold = threshold or fit_threshold(scores, correct, sum(example.entities for example in examples))
    if threshold < calibration.rescale(np.array([_LOWEST_SCORE]))[0]:
        found = tag(calibration, threshold)
    else:
        is_kept = iter(scores >= threshold)
        found = [[entity for entity in entities if next(is_kept)] for entities in found]
    gold, texts = tee(example.document() for example in examples)
    predicted = (replace(document, entities=entities) for document, entities in zip(texts, found, strict=True))
    return DevScores(score(gold, predicted), calibration, threshold)


def _outcomes(examples: Sequence[Example], found: Sequence[Sequence[Entity]]) -> tuple[NDArray[np.float64], Flags]:
    """Each found entity's score, and whether it is right."""
    keys = ({entity.key for entity in example.document().entities} for example in examples)
    scores = [entity.score for entities in found for entity in entities]
    correct = [entity.key in own for entities, own in zip(found, keys, strict=True) for entity in entities]
    return np.array(scores, dtype=np.float64), np.array(correct, dtype=bool)


def fit_threshold(scores: NDArray[np.float64], correct: Flags, num_gold: int) -> float:
    """The threshold with the best F1 on entities with these scores, if that is clearly better than the usual one's."""
    f1 = {t: 2 * correct[scores >= t].sum() / (num_gold + (scores >= t).sum()) for t in _THRESHOLDS}
    best = max(_THRESHOLDS, key=lambda t: (f1[t], -abs(t - USUAL_THRESHOLD)))
    return best if f1[best] - f1[USUAL_THRESHOLD] >= _MIN_F1_GAIN else USUAL_THRESHOLD
