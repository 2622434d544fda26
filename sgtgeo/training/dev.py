"""Scoring a model on dev data after each epoch."""

from collections.abc import Iterator

import numpy as np
from accelerate.utils import gather_object

from sgtgeo.model.calibration import Calibration
from sgtgeo.model.decoding import Decoder
from sgtgeo.model.inference import Finder, Work, prepare_batches
from sgtgeo.model.loader import worker_count
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners.proposals import LOWEST_SCORE
from sgtgeo.training.calibration import GoldMentions, fit_to
from sgtgeo.training.data import TrainingData
from sgtgeo.training.engine.processes import Process

# A GPU tags a batch sooner than the host prepares it. So dev data of up to this size, 200 MB, is prepared only once.
_TOKENS_KEPT = 500_000


class DevScorer:
    """Gives the precision, recall and F1 of ``model`` as it is at each call. Each process tags a share."""

    def __init__(self, model: SpanModel, data: TrainingData, process: Process) -> None:
        self._model, self._data = model, data
        self._gold = GoldMentions(data.corpus.dev, data.label_space.labels, [data.unscored] * len(data.dev))
        self._own = range(process.index, len(data.dev), process.count)
        self._workers = worker_count(process.device)
        is_small = sum(data.dev[index].tokens for index in self._own) <= _TOKENS_KEPT
        self._kept = list(self._batches()) if is_small and process.device.type != "cpu" else None

    def __call__(self) -> dict[str, float]:
        label_space = self._data.label_space
        decoder = Decoder(label_space, Calibration(), dict.fromkeys(label_space.labels, LOWEST_SCORE))
        results = Finder(self._model, decoder)(self._kept or self._batches())
        numbers = {label: number for number, label in enumerate(label_space.labels)}
        rows = [
            (index, entity.start, entity.end, numbers[entity.label], entity.score)
            for index, found in zip(self._own, results, strict=True)
            for entity in found.entities
        ]
        table = np.array(gather_object(rows), dtype=np.float64).reshape(-1, 5)
        counts = fit_to(
            self._gold, table[:, :4].astype(np.int64), table[:, 4].copy(), self._data.builder.settings
        ).counts
        return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}

    def _batches(self) -> Iterator[Work]:
        dev = self._data.dev
        return prepare_batches(
            self._model, self._own, lambda i: dev[i].open_graphs(), lambda i: dev[i].tokens, self._workers
        )
