"""The graph of the models that 752d27f and a576e1f stored. It only tags, and nothing trains one any more."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.graph.subwords import NUM_SHAPES
from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.refiners.layers import GraphLayers, NodeGraph
from sgtgeo.model.refiners.vote import phrases_of, vote
from sgtgeo.model.scores import FirstPass, Scores
from sgtgeo.settings import Settings

_USUAL_CONFIDENCE = 4.0
_MIN_LOGIT = -7.0
_LOGIT_LIMIT = 12.0
_WIDTHS = 4
_SHARE_AFTER_VOTE = 0.25


class _Inputs(NamedTuple):
    """For each node, its phrase, equal only within a document; and its kind, by width and first word's shape."""

    graph: NodeGraph
    phrases: Tensor
    kinds: Tensor


class TemperedRefiner(Refiner):
    """Scales all logits by ``confidence``, and corrects those of the plausible nodes and their twins."""

    is_learnt = reads_edges = True
    from_vote = False
    confidence: Tensor

    def __init__(self, settings: Settings, num_labels: int) -> None:
        super().__init__(settings, num_labels)
        self.layers = GraphLayers(settings, settings.score_channels)
        self.scores = nn.Linear(2 * num_labels, settings.score_channels)
        self.kinds = nn.Embedding(NUM_SHAPES * _WIDTHS, settings.score_channels)
        self.norm = nn.LayerNorm(settings.score_channels)
        self.output = nn.Linear(settings.score_channels, num_labels)
        self.register_buffer("confidence", torch.ones(()))

    def prepare(self, batch: Batch, spans: Tensor) -> _Inputs:
        first, last = batch.span_words.unbind(1)
        kinds = batch.word_shape[first] * _WIDTHS + (last - first).clamp(max=_WIDTHS - 1)
        return _Inputs(NodeGraph.of(batch), phrases_of(batch), kinds)

    def forward(self, first_pass: FirstPass, inputs: _Inputs) -> Scores:
        num_nodes = len(inputs.phrases)
        with torch.autocast(inputs.phrases.device.type, enabled=False):
            logits = (first_pass.logits * _USUAL_CONFIDENCE).div_(self.confidence.clamp(min=_USUAL_CONFIDENCE))
            is_plausible = (logits[:num_nodes].amax(dim=1) > _MIN_LOGIT).int()
            graph = inputs.graph.part(
                torch.zeros_like(is_plausible).index_add_(0, inputs.phrases, is_plausible)[inputs.phrases] > 0
            )
            own = logits[graph.nodes]
            scores = torch.cat([own.clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT) / _USUAL_CONFIDENCE, 2 * own.sigmoid()], dim=1)
            features = self.scores(scores) + self.kinds(inputs.kinds[graph.nodes])
            correction = self.output(self.norm(self.layers.run(features, graph)))
            if self.from_vote:
                own, correction = vote(own, inputs.phrases[graph.nodes], num_nodes), _SHARE_AFTER_VOTE * correction
            logits.index_copy_(0, graph.nodes, own + correction)
        return Scores(logits, partial(self.layers.attended, features, graph), self.layers.count_edges(graph))


class TemperedFromVote(TemperedRefiner):
    """It starts from the vote, and adds only a share of the correction."""

    from_vote = True
