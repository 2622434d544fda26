"""Graph layers on first-pass scores.

An encoder soon knows its training mentions by heart, and a graph that reads their vectors has nothing left to learn.
So this one reads only their scores, and training lowers some of those until a mention needs its twins, as on new text.
Such mistakes are only roughly like real ones, so on some corpora tagging does better to start from the vote.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.graph.subwords import NUM_SHAPES
from sgtgeo.model.loss import Gold, span_loss
from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.refiners.layers import GraphLayers, NodeGraph
from sgtgeo.model.refiners.vote import phrases_of, vote
from sgtgeo.model.scores import FirstPass, Scores
from sgtgeo.settings import Settings

# Stored models depend on these.
_USUAL_CONFIDENCE = 4.0
_MIN_LOGIT = -7.0
_LOGIT_LIMIT = 12.0
_WIDTHS = 4
_SHARE_AFTER_VOTE = 0.25

_CONFIDENCE_RATE = 0.02
# A first pass that is less sure than this still makes mistakes of its own on training text.
_MEMORISING_CONFIDENCE = 2.5
_HIDING_DEPTH = 5.0


class _Inputs(NamedTuple):
    """For each node, its phrase, equal only within a document; and its kind, by width and first word's shape."""

    graph: NodeGraph
    phrases: Tensor
    kinds: Tensor


class ScoreRefiner(Refiner):
    """Corrects the logits of the nodes that might be an entity, and of their twins. The correction starts at zero.

    It has a loss of its own, and no gradient goes back to the scorer.

    Attributes:
        confidence: The running mean of the positive first-pass logits in training.
        from_vote: In tagging, start from the vote and add only a share of the correction.
    """

    confidence: Tensor

    def __init__(self, layers: GraphLayers, num_labels: int, *, twin_dropout: float, from_vote: bool) -> None:
        super().__init__()
        self._twin_dropout, self.from_vote = twin_dropout, from_vote
        self.layers = layers
        self.scores = nn.Linear(2 * num_labels, layers.channels)
        self.kinds = nn.Embedding(NUM_SHAPES * _WIDTHS, layers.channels)
        nn.init.normal_(self.kinds.weight, std=0.1)
        self.norm = nn.LayerNorm(layers.channels)
        self.output = nn.Linear(layers.channels, num_labels)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.register_buffer("confidence", torch.ones(()))

    @classmethod
    def from_settings(cls, settings: Settings, num_labels: int) -> "ScoreRefiner":
        layers = GraphLayers.from_settings(settings, settings.score_channels)
        return cls(layers, num_labels, twin_dropout=settings.twin_dropout, from_vote=bool(settings.from_vote))

    def prepare(self, batch: Batch) -> _Inputs:
        first, last = batch.span_words.unbind(1)
        shapes = batch.token_shape[batch.piece_token[torch.searchsorted(batch.piece_word, first.contiguous())]]
        kinds = shapes * _WIDTHS + (last - first).clamp(max=_WIDTHS - 1)
        return _Inputs(NodeGraph.of(batch), phrases_of(batch), kinds)

    def forward(self, first_pass: FirstPass, inputs: _Inputs) -> Scores:
        num_nodes = len(inputs.phrases)
        with torch.autocast(inputs.phrases.device.type, enabled=False):
            logits = self.tempered(first_pass.logits)
            is_plausible = logits[:num_nodes].amax(dim=1) > _MIN_LOGIT
            graph = inputs.graph.part(_holds_for_a_twin(is_plausible, inputs.phrases, num_nodes))
            own, phrases = logits[graph.nodes], inputs.phrases[graph.nodes]
            if self.training:
                own = self.hidden(own, phrases, num_nodes)
            features = self.features(own, inputs.kinds[graph.nodes])
            correction = self.output(self.norm(self.layers.run(features, graph)))
            if self.from_vote and not self.training:
                own, correction = vote(own, phrases, num_nodes), _SHARE_AFTER_VOTE * correction
            logits.index_copy_(0, graph.nodes, own + correction)
        attention = partial(self.layers.attended, features, graph)
        return Scores(logits, first_pass.logits, graph.nodes, attention, self.layers.count_edges(graph))

    def loss(self, scores: Scores, gold: Gold) -> Tensor:
        return span_loss(scores.first_pass, gold) + span_loss(scores.logits, gold, scores.revised)

    def weight_groups(self, scorer: nn.Module) -> list[list[nn.Parameter]]:
        return [list(scorer.parameters()), list(self.parameters())]

    def after_step(self, scores: Scores, total: Callable[[Tensor], Tensor]) -> None:
        found = scores.first_pass.detach().relu()
        mass, count = total(torch.stack([found.sum(), found.sign_().sum()]))
        self.confidence += torch.where(count > 0, _CONFIDENCE_RATE * (mass / count - self.confidence), 0)

    def tempered(self, logits: Tensor) -> Tensor:
        """``logits`` with no gradient, and on one scale throughout training, in which they keep growing."""
        return (logits.detach() * _USUAL_CONFIDENCE).div_(self.confidence.clamp(min=_USUAL_CONFIDENCE))

    def hidden(self, logits: Tensor, phrases: Tensor, num_phrases: int) -> Tensor:
        """Tempered logits with some lowered, but never all of a phrase's positive ones."""
        is_found = logits > 0
        is_hidden = is_found & (torch.rand_like(logits[:, :1]) < self._twin_dropout)
        is_hidden &= _holds_for_a_twin(is_found & ~is_hidden, phrases, num_phrases)
        depth = _HIDING_DEPTH * self.tempered(self.confidence - _MEMORISING_CONFIDENCE).clamp(min=0)
        return logits - is_hidden * depth * torch.rand_like(logits[:, :1])

    def features(self, logits: Tensor, kinds: Tensor) -> Tensor:
        """``[num_nodes, channels]`` from ``[num_nodes, num_labels]`` and ``[num_nodes]``."""
        scores = torch.cat([logits.clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT) / _USUAL_CONFIDENCE, 2 * logits.sigmoid()], dim=1)
        return self.scores(scores) + self.kinds(kinds)


def _holds_for_a_twin(flags: Tensor, phrases: Tensor, num_phrases: int) -> Tensor:
    """For each row of ``flags``, whether any row of its phrase has the flag."""
    counts = torch.zeros(num_phrases, *flags.shape[1:], dtype=torch.int32, device=flags.device)
    return counts.index_add_(0, phrases, flags.int())[phrases] > 0
