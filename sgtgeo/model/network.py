"""The model: a scorer, and a refiner that revises its scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.refiners import REFINERS, Refiner
from sgtgeo.model.scorer import Scorer
from sgtgeo.model.scores import Scores
from sgtgeo.settings import Refine


class Inputs(NamedTuple):
    """Every index and size that a batch needs. ``spans`` is ``[num_spans, 2]``: the first and last word of each."""

    spans: Tensor
    scorer: Any
    refiner: Any


def collate(graphs: Sequence[SpanGraphData]) -> Batch:
    """One batch, with the graph of each word in ``word_offsets_batch``."""
    return Batch.from_data_list(list(graphs), follow_batch=["word_offsets"])


class SpanModel(nn.Module):
    """``prepare`` runs on the host, so that ``forward`` need not stop to ask the device for a size."""

    def __init__(self, scorer: Scorer, refiner: Refiner) -> None:
        super().__init__()
        self.scorer, self.refiner = scorer, refiner

    @property
    def encoder(self) -> WordEncoder:
        return self.scorer.encoder

    def refined_by(self, refine: Refine) -> SpanModel:
        """This model under ``graph``; else one that shares its scorer, and has a fixed rule for a refiner."""
        return self if refine == "graph" else SpanModel(self.scorer, REFINERS[refine]())

    def prepare(self, batch: Batch) -> Inputs:
        spans, of_scorer = self.scorer.prepare(batch)
        return Inputs(spans, of_scorer, self.refiner.prepare(batch, spans))

    def forward(self, inputs: Inputs) -> Scores:
        with self.encoder.autocast():
            first_pass = self.scorer(inputs.spans, inputs.scorer)
            return self.refiner(first_pass, inputs.refiner)._replace(
                words=first_pass.words, word_logits=first_pass.word_logits
            )
