"""Span vectors from word vectors."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

# Bounds the outer products, which take hidden_channels² numbers for each span.
_SPANS_AT_ONCE = 2048
# So many numbers stay in a CPU's cache between the band's two products.
_CPU_QUERY_VALUES = 1 << 19


class Projected(NamedTuple):
    """The span from word ``i`` to word ``j`` has ``query(i) @ ends[j] + constants[i]``, of ``[out_features]``.

    A query is ``starts[i] @ weight + bias``, with a row of ``hidden_channels`` for each of the ``out_features``.
    """

    starts: Tensor
    weight: Tensor
    bias: Tensor
    ends: Tensor
    constants: Tensor

    def pairs(self, first: Tensor, last: Tensor) -> Tensor:
        """``[num_spans, out_features]``."""
        products = self._queries(self.starts.index_select(0, first)) * self.ends.index_select(0, last)[:, None]
        return products.sum(dim=2) + self.constants.index_select(0, first)

    def band(self, width: int) -> Tensor:
        """``[num_words, width, out_features]`` for words ``i`` to ``i + w``; meaningless past the last word."""
        following = functional.pad(self.ends, (0, 0, 0, width - 1)).unfold(0, width, 1)
        step = -(-_CPU_QUERY_VALUES // len(self.bias)) if self.starts.is_cpu else len(self.starts)
        blocks = zip(self.starts.split(step), following.split(step), strict=True)
        products = [torch.bmm(self._queries(starts), ends).transpose(1, 2) for starts, ends in blocks]
        return torch.cat(products).add_(self.constants[:, None])

    def _queries(self, starts: Tensor) -> Tensor:
        return torch.addmm(self.bias, starts, self.weight).unflatten(1, (-1, starts.size(1)))


class Biaffine(nn.Module):
    r"""Eq. 3: :math:`R(i, j) = s_i^\top U e_j + W (s_i \oplus e_j) + b`, where ``s`` and ``e`` are two FFNs."""

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.start, self.end = (
            nn.Sequential(nn.Linear(in_channels, hidden_channels), nn.GELU(), nn.Dropout(dropout)) for _ in range(2)
        )
        self.bilinear = nn.Linear(hidden_channels**2, out_channels, bias=False)
        self.linear = nn.Linear(2 * hidden_channels, out_channels)

    def boundaries(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """``[num_words, in_channels]`` to each word as a start and as an end, ``[num_words, hidden_channels]``."""
        return self.start(words), self.end(words)

    def forward(self, starts: Tensor, ends: Tensor) -> Tensor:
        """``[num_spans, out_channels]`` from each span's start and end, ``[num_spans, hidden_channels]``."""
        products = [
            self.bilinear((s[:, :, None] * e[:, None, :]).flatten(1))
            for s, e in zip(starts.split(_SPANS_AT_ONCE), ends.split(_SPANS_AT_ONCE), strict=True)
        ]
        return torch.cat(products) + self.linear(torch.cat([starts, ends], dim=1))

    def projected(self, starts: Tensor, ends: Tensor, weight: Tensor, bias: Tensor) -> Projected:
        """``weight @ R(i, j) + bias`` without making any ``R``: that map folds into ``U`` and ``W``.

        Args:
            starts: ``[num_words, hidden_channels]``.
            ends: ``[num_words, hidden_channels]``.
            weight: ``[out_features, out_channels]``.
        """
        hidden = starts.size(1)
        bilinear = (weight @ self.bilinear.weight).view(-1, hidden, hidden)
        start_weight, end_weight = (weight @ self.linear.weight).split(hidden, dim=1)
        constants = starts @ start_weight.T + functional.linear(self.linear.bias, weight, bias)
        return Projected(starts, bilinear.transpose(0, 1).flatten(1), end_weight.flatten(), ends, constants)
