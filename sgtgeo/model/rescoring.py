"""First-pass scores as the graph's node features.

An encoder soon knows its training mentions by heart, and a graph that reads their vectors has nothing left to learn.
So this one reads only their scores, blurred in training until a node needs its neighbours as much as on new text.
"""

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.graph.subwords import NUM_SHAPES

# Stored models depend on these.
_MIN_LOGIT = -7.0
_LOGIT_LIMIT, _LOGIT_SCALE = 12.0, 4.0
_WIDTHS = 4


def plausible_nodes(logits: Tensor, batch: Batch) -> Tensor:
    """The nodes with a twin, or themselves, that might be an entity, from ``[num_nodes, num_labels]`` logits."""
    phrase = batch.span_phrase + batch.ptr[batch.batch]
    is_plausible = torch.zeros_like(phrase, dtype=torch.bool)
    is_plausible[phrase[logits.amax(dim=1) > _MIN_LOGIT]] = True
    return is_plausible[phrase].nonzero().flatten()


class ScoreFeatures(nn.Module):
    """From logits to the graph's features, and from its output to a correction of the logits, at first zero."""

    def __init__(self, num_labels: int, channels: int, noise: float) -> None:
        super().__init__()
        self._noise = noise
        self.scores = nn.Linear(2 * num_labels, channels)
        self.kinds = nn.Embedding(NUM_SHAPES * _WIDTHS, channels)
        nn.init.normal_(self.kinds.weight, std=0.1)
        self.norm = nn.LayerNorm(channels)
        self.output = nn.Linear(channels, num_labels)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def blurred(self, logits: Tensor) -> Tensor:
        """``logits`` with no gradient, and with noise in training."""
        return logits.detach() + self._noise * torch.randn_like(logits) if self.training else logits.detach()

    def forward(self, logits: Tensor, nodes: Tensor, batch: Batch) -> Tensor:
        """``[len(nodes), channels]`` from their logits, their widths and the shapes of their first words."""
        first, last = batch.span_words[nodes].unbind(1)
        shapes = batch.token_shape[batch.piece_token[torch.searchsorted(batch.piece_word, first.contiguous())]]
        scores = torch.cat([logits.clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT) / _LOGIT_SCALE, 2 * logits.sigmoid()], dim=1)
        return self.scores(scores) + self.kinds(shapes * _WIDTHS + (last - first).clamp(max=_WIDTHS - 1))

    def correction(self, features: Tensor) -> Tensor:
        return self.output(self.norm(features))
