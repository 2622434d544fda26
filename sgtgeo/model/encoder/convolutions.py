"""A few narrow convolutions on an encoder's embeddings, in place of all its layers."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.subwords import NUM_SHAPES
from sgtgeo.text.segmentation import Ints

CHANNELS = 128
# The first convolution is over a window's pieces, and each of the others over its words, with this dilation.
_DILATIONS = (1, 2, 1)
# A CPU is quickest while a step's rows stay in its cache.
_CPU_ROWS, _GPU_ROWS = 1024, 65536


class Neighbours(NamedTuple):
    """A batch as the convolutions read it.

    Attributes:
        ids: The pieces that occur, each once.
        piece_ids: ``[num_pieces]`` places in ``ids``.
        piece_shapes: ``[num_pieces]``.
        piece_words: ``[num_pieces]``.
        word_pieces: ``[num_words]``: how many pieces each word has.
        taps: For each convolution, the result of ``_taps``.
    """

    ids: Tensor
    piece_ids: Tensor
    piece_shapes: Tensor
    piece_words: Tensor
    word_pieces: Tensor
    taps: list[Tensor]

    @classmethod
    def of(cls, data: SpanGraphData) -> "Neighbours":
        """From a graph or a batch on the host. Markers and context are left out."""
        tokens, words = data.piece_token.numpy(), data.piece_word.numpy()
        ids, piece_ids = np.unique(data.token_ids.numpy()[tokens], return_inverse=True)
        windows, counts = data.window_length.numpy().cumsum().searchsorted(tokens, side="right"), np.bincount(words)
        of_words = windows[counts.cumsum() - counts]
        taps = [_taps(windows, 1), *(_taps(of_words, dilation) for dilation in _DILATIONS)]
        pieces = torch.from_numpy(piece_ids), data.token_shape[data.piece_token], data.piece_word
        return cls(torch.from_numpy(ids), *pieces, torch.from_numpy(counts), taps)


def _taps(windows: Ints, dilation: int) -> Tensor:
    """``[3 * num_rows]``: each row between its two neighbours, with ``num_rows`` for one outside its window."""
    taps: Ints = np.arange(len(windows))[:, None] + np.array([-dilation, 0, dilation])
    is_inside = np.pad(windows, dilation, constant_values=-1)[taps + dilation] == windows[:, None]
    return torch.from_numpy(np.where(is_inside, taps, len(windows)).ravel())


class Convolutions(nn.Module):
    """Residual convolutions of width 3. A word is the mean of its pieces after the first one."""

    def __init__(self, in_channels: int, *, word_shapes: bool, dropout: float) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.LayerNorm(in_channels), nn.Dropout(dropout), nn.Linear(in_channels, CHANNELS))
        self.shapes = None
        if word_shapes:
            self.shapes = nn.Embedding(NUM_SHAPES, CHANNELS)
            nn.init.normal_(self.shapes.weight, std=0.1)
        self.layers = nn.ModuleList(_Layer(dropout) for _ in range(1 + len(_DILATIONS)))

    def forward(self, embeddings: nn.Module, batch: Neighbours) -> Tensor:
        """``[num_words, CHANNELS]``."""
        x = self.narrow(embeddings(batch.ids)).float().index_select(0, batch.piece_ids)
        if self.shapes is not None:
            x = x + self.shapes(batch.piece_shapes)
        (first, of_pieces), *others = zip(self.layers, batch.taps, strict=True)
        x = x.new_zeros(len(batch.word_pieces), CHANNELS).index_add_(0, batch.piece_words, first(x, of_pieces))
        x = x / batch.word_pieces[:, None]
        for layer, taps in others:
            x = layer(x, taps)
        return x


class _Layer(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(3 * CHANNELS, CHANNELS), nn.GELU(), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(CHANNELS)

    def forward(self, x: Tensor, taps: Tensor) -> Tensor:
        padded, step = functional.pad(x, (0, 0, 0, 1)), _CPU_ROWS if x.is_cpu else _GPU_ROWS
        parts = zip(x.split(step), taps.split(3 * step), strict=True)
        return torch.cat(
            [self.norm(rows + self.mix(padded.index_select(0, own).view(-1, 3 * CHANNELS))) for rows, own in parts]
        )
