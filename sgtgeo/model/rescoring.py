"""First-pass scores as the graph's node features.

An encoder soon knows its training mentions by heart, and a graph that reads their vectors has nothing left to learn.
So this one reads only their scores, and training lowers some of those until a mention needs its twins, as on new text.
"""

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch
from torch_geometric.utils import scatter

from sgtgeo.graph.subwords import NUM_SHAPES

# Stored models depend on these.
_USUAL_CONFIDENCE = 4.0
_MIN_LOGIT = -7.0
_LOGIT_LIMIT = 12.0
_WIDTHS = 4

_CONFIDENCE_RATE = 0.02
# A first pass that is less sure than this still makes mistakes of its own on training text.
_MEMORISING_CONFIDENCE = 2.5
_HIDING_DEPTH = 5.0


def plausible_nodes(logits: Tensor, batch: Batch) -> Tensor:
    """The nodes that might be an entity, and their twins, from ``[num_nodes, num_labels]`` logits."""
    return _holds_for_a_twin(logits.amax(dim=1) > _MIN_LOGIT, _phrases(batch)).nonzero().flatten()


class ScoreFeatures(nn.Module):
    """From logits to the graph's features, and from its output to a correction of the logits, at first zero.

    Attributes:
        confidence: The running mean of the positive first-pass logits in training.
    """

    confidence: Tensor

    def __init__(self, num_labels: int, channels: int, twin_dropout: float) -> None:
        super().__init__()
        self._twin_dropout = twin_dropout
        self.scores = nn.Linear(2 * num_labels, channels)
        self.kinds = nn.Embedding(NUM_SHAPES * _WIDTHS, channels)
        nn.init.normal_(self.kinds.weight, std=0.1)
        self.norm = nn.LayerNorm(channels)
        self.output = nn.Linear(channels, num_labels)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.register_buffer("confidence", torch.ones(()))

    def track(self, total: float, count: float) -> None:
        """Take in the sum and the number of a step's positive first-pass logits."""
        if count:
            self.confidence += _CONFIDENCE_RATE * (total / count - self.confidence)

    def tempered(self, logits: Tensor) -> Tensor:
        """``logits`` with no gradient, and on one scale throughout training, in which they keep growing."""
        return logits.detach() * _USUAL_CONFIDENCE / self.confidence.clamp(min=_USUAL_CONFIDENCE)

    def hidden(self, logits: Tensor, nodes: Tensor, batch: Batch) -> Tensor:
        """The tempered logits of ``nodes``. In training some are lowered, but never all of a phrase's positive ones."""
        if not self.training:
            return logits
        is_found = logits > 0
        is_hidden = is_found & (torch.rand_like(logits[:, :1]) < self._twin_dropout)
        is_hidden &= _holds_for_a_twin(is_found & ~is_hidden, _phrases(batch)[nodes])
        depth = _HIDING_DEPTH * self.tempered(self.confidence - _MEMORISING_CONFIDENCE).clamp(min=0)
        return logits - is_hidden * depth * torch.rand_like(logits[:, :1])

    def forward(self, logits: Tensor, nodes: Tensor, batch: Batch) -> Tensor:
        """``[len(nodes), channels]`` from their logits, their widths and the shapes of their first words."""
        first, last = batch.span_words[nodes].unbind(1)
        shapes = batch.token_shape[batch.piece_token[torch.searchsorted(batch.piece_word, first.contiguous())]]
        scores = torch.cat([logits.clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT) / _USUAL_CONFIDENCE, 2 * logits.sigmoid()], dim=1)
        return self.scores(scores) + self.kinds(shapes * _WIDTHS + (last - first).clamp(max=_WIDTHS - 1))

    def correction(self, features: Tensor) -> Tensor:
        return self.output(self.norm(features))


def _phrases(batch: Batch) -> Tensor:
    """``[num_nodes]``, equal only within a document."""
    return batch.span_phrase + batch.ptr[batch.batch]


def _holds_for_a_twin(flags: Tensor, phrases: Tensor) -> Tensor:
    """For each row of ``flags``, whether any row of its phrase has the flag."""
    return scatter(flags.long(), phrases, reduce="sum")[phrases] > 0
