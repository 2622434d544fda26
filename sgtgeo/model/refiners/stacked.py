"""The default graph: a second stage that is trained on the scorer's held-out mistakes, which is known as stacking."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.graph.edge_kinds import EDGE_KINDS, edge_kinds
from sgtgeo.graph.edges import EdgeRules
from sgtgeo.graph.first_pass import Floats, ScoredNodes, Words
from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.refiners.corrector import Corrector
from sgtgeo.model.refiners.proposals import (
    PLAUSIBLE_LOGIT,
    ProposalGraph,
    Proposals,
    num_features,
    proposal_graph,
    propose,
)
from sgtgeo.model.refiners.vote import phrases_of
from sgtgeo.model.scores import Attention, FirstPass, Scores
from sgtgeo.model.tensor_buffer import HOST, TensorBuffer
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Ints

# One for each part of the cross-validation.
MEMBERS = 3


@dataclass(frozen=True, eq=False)
class Spans:
    """All that a scorer scores in a batch, on the host. The first ``len(phrases)`` are the candidates."""

    words: Words
    spans: Ints
    phrases: Ints

    @classmethod
    def of(cls, batch: Batch, spans: Tensor) -> Spans:
        names = ("word_offsets_batch", "word_sentence", "word_form", "word_shape", "sentence_start")
        return cls(Words(*(batch[name].numpy() for name in names)), spans.numpy(), phrases_of(batch).numpy())

    def scored(self, first_pass: FirstPass, lowest: float = PLAUSIBLE_LOGIT) -> tuple[ScoredNodes, Ints, Floats]:
        """The candidates and the spans with a logit over ``lowest``, their rows, and the words' vectors."""
        is_kept = first_pass.logits.amax(dim=1) > lowest
        is_kept[: len(self.phrases)] = True
        rows = is_kept.nonzero().flatten()
        places, logits, words = TensorBuffer((rows, first_pass.logits[rows], first_pass.words)).open(HOST)
        return (
            ScoredNodes.of(self.words, self.spans[places.numpy()], self.phrases, logits.numpy()),
            places.numpy(),
            words.numpy(),
        )


class StackedRefiner(Refiner):
    """Corrects the logits of the proposals by the mean of its ``members``, and leaves all others as they are.

    Attributes:
        is_refined: ``[num_labels]``. A type that the held-out text did not mark gets only the vote.
    """

    is_learnt = True
    is_refined: Tensor

    def __init__(self, settings: Settings, num_labels: int) -> None:
        super().__init__(settings, num_labels)
        self._kinds, self._rules = edge_kinds(settings), EdgeRules.of(settings)
        self.members = nn.ModuleList(
            Corrector(settings, num_features(self._kinds), len(self._kinds)) for _ in range(MEMBERS)
        )
        self.register_buffer("is_refined", torch.ones(num_labels, dtype=torch.bool))

    @property
    def correctors(self) -> list[Corrector]:
        return cast(list[Corrector], list(self.members))

    def use_settings(self, settings: Settings) -> None:
        self._rules = EdgeRules.of(settings)

    def graph_of(self, proposals: Proposals) -> ProposalGraph:
        """For similar edges, the nodes must have their ``nearest``."""
        nodes = proposals.nodes
        return proposal_graph(proposals, {kind: EDGE_KINDS[kind](nodes, self._rules) for kind in self._kinds})

    def prepare(self, batch: Batch, spans: Tensor) -> Spans:
        return Spans.of(batch, spans)

    def forward(self, first_pass: FirstPass, spans: Spans) -> Scores:
        nodes, places, words = spans.scored(first_pass)
        proposals, device = propose(nodes), first_pass.logits.device
        if not len(proposals.node):
            return Scores(first_pass.logits)
        if "similar" in self._kinds:
            proposals = proposals._replace(nodes=proposals.nodes.with_nearest(proposals.nodes.vectors(words)))
        cells = torch.from_numpy(np.array([places[proposals.nodes.rows[proposals.node]], proposals.label]))
        graph, (rows, labels) = TensorBuffer((self.graph_of(proposals), cells)).open(device)
        with torch.autocast(device.type, enabled=False):
            corrected = torch.stack([member(graph) for member in self.members]).mean(dim=0)
        corrected = torch.where(self.is_refined[labels], corrected, graph.logits)
        logits = first_pass.logits.index_put((rows, labels), corrected)
        return Scores(
            logits,
            partial(self._attended, graph, rows, logits[rows].amax(dim=1) == corrected),
            graph.edge_index.size(1),
        )

    def _attended(self, graph: ProposalGraph, rows: Tensor, is_best: Tensor) -> Attention:
        """What each span's best proposal attended to. The other proposals' edges get the weight 0."""
        weights = torch.stack([member.attention(graph) for member in self.correctors]).mean(dim=0)
        return Attention(rows[graph.edge_index], weights * is_best[graph.edge_index[1]])
