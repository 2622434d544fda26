"""Scoring a model on dev data, and fitting its calibration and threshold there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import tee
from typing import NamedTuple

import numpy as np
from accelerate.utils import gather_object
from numpy.typing import NDArray

from sgtgeo.document import Document, Entity
from sgtgeo.metrics import Report, score
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.inference import Finder, Work, prepare_batches
from sgtgeo.model.loader import worker_count
from sgtgeo.model.network import SpanModel
from sgtgeo.model.trained import USUAL_THRESHOLD
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Flags
from sgtgeo.training.data import TrainingData
from sgtgeo.training.processes import Process

_THRESHOLDS = [step / 20 for step in range(2, 19)]
_LOWEST_SCORE = 0.02
# F1 is often flat across thresholds, and then its highest point is noise that does not hold on other data.
_MIN_F1_GAIN = 0.005
# A GPU tags a batch sooner than the host prepares it. So dev data of up to this size, 200 MB, is prepared only once.
_TOKENS_KEPT = 500_000


class DevScores(NamedTuple):
    """``report`` is what a tagger with this calibration and threshold scores."""

    report: Report
    calibration: Calibration
    threshold: float

    def summary(self) -> dict[str, float]:
        """As a model folder records it."""
        scores = {name: getattr(self.report, name) for name in ("precision", "recall", "f1")}
        return {**asdict(self.calibration), "threshold": self.threshold, **scores}


class DevScorer:
    """Scores ``model`` as it is at each call, and fits what is left open. Each process tags a share."""

    def __init__(self, model: SpanModel, data: TrainingData, process: Process, settings: Settings) -> None:
        self._model, self._label_space, self._examples = (
            model.refined_by(settings.way_to_refine),
            data.label_space,
            data.dev,
        )
        self._unscored, self._by_type = data.unscored, settings.thresholds
        self._calibrate, self._threshold = settings.calibration, settings.threshold
        self._own = range(process.index, len(data.dev), process.count)
        self._workers = worker_count(process.device)
        is_small = sum(data.dev[index].tokens for index in self._own) <= _TOKENS_KEPT
        self._kept = list(self._batches()) if is_small and process.device.type != "cpu" else None

    def __call__(self) -> DevScores:
        # Decoding goes down the scores, so a higher threshold only cuts the result at the lowest short.
        found = self._tag(Calibration(), _LOWEST_SCORE)
        scores, correct = _outcomes(self._gold(), found)
        calibration = Calibration.fit(scores, correct) if self._calibrate else Calibration()
        scores = calibration.rescale(scores)
        threshold = self._threshold or fit_threshold(scores, correct, sum(len(d.entities) for d in self._gold()))
        if self._by_type or threshold < calibration.rescale(np.array([_LOWEST_SCORE]))[0]:
            found = self._tag(calibration, threshold, self._by_type)
        else:
            is_kept = iter(scores >= threshold)
            found = [[entity for entity in entities if next(is_kept)] for entities in found]
        gold, texts = tee(self._gold())
        predicted = (replace(document, entities=entities) for document, entities in zip(texts, found, strict=True))
        return DevScores(score(gold, predicted), calibration, threshold)

    def _gold(self) -> Iterator[Document]:
        for document in (example.document() for example in self._examples):
            yield replace(document, entities=self._scored(document.entities)) if self._unscored else document

    def _scored(self, entities: list[Entity]) -> list[Entity]:
        return [entity for entity in entities if entity.label not in self._unscored]

    def _batches(self) -> Iterator[Work]:
        examples = self._examples
        return prepare_batches(
            self._model, self._own, lambda i: examples[i].open_graphs(), lambda i: examples[i].tokens, self._workers
        )

    def _tag(
        self, calibration: Calibration, threshold: float, by_type: Mapping[str, float] | None = None
    ) -> list[list[Entity]]:
        find = Finder(self._model, self._label_space, calibration, threshold, thresholds=by_type)
        results = find(self._kept or self._batches())
        by_index = dict(gather_object([(i, found.entities) for i, found in zip(self._own, results, strict=True)]))
        return [self._scored(by_index[index]) for index in range(len(self._examples))]


def _outcomes(gold: Iterable[Document], found: Sequence[Sequence[Entity]]) -> tuple[NDArray[np.float64], Flags]:
    """Each found entity's score, and whether it is right."""
    keys = ({entity.key for entity in document.entities} for document in gold)
    scores = [entity.score for entities in found for entity in entities]
    correct = [entity.key in own for entities, own in zip(found, keys, strict=True) for entity in entities]
    return np.array(scores, dtype=np.float64), np.array(correct, dtype=bool)


def fit_threshold(scores: NDArray[np.float64], correct: Flags, num_gold: int) -> float:
    """The threshold with the best F1 on entities with these scores, if that is clearly better than the usual one's."""
    f1 = {t: 2 * correct[scores >= t].sum() / (num_gold + (scores >= t).sum()) for t in _THRESHOLDS}
    best = max(_THRESHOLDS, key=lambda t: (f1[t], -abs(t - USUAL_THRESHOLD)))
    return best if f1[best] - f1[USUAL_THRESHOLD] >= _MIN_F1_GAIN else USUAL_THRESHOLD
