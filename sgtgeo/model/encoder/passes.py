"""Which windows the transformer reads in one call, and where their tokens lie. All of it is worked out on the host.

Kernel libraries keep a plan for every shape that they meet (oneDNN on a CPU, cuDNN on a GPU), so sizes are rounded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.arrays import expand_ranges

# On a CPU, attention over so few tokens costs too little to be worth a bf16 kernel.
SHORT_WINDOW = 128

# A CPU is quickest while a call's activations stay in its cache.
_CPU_TOKENS = 2048
# Attention is then much of the work, and fewer windows need less padding.
_INT8_TOKENS = 512
_CPU_STEP = 32
_CPU_PADDING_SHARE = 0.1
# Packed windows are padded only for attention. This many idle pairs of tokens cost about as much as another call.
_CPU_PADDING_PAIRS = 80_000

# A GPU takes longer to be given a call than to compute its padding.
_GPU_TOKENS = 16384
_GPU_ROW_STEP = 1024
_GPU_SHORTEST = 64


class Pass(NamedTuple):
    """One call of the transformer. Attention sees a grid with a window in each line.

    Attributes:
        ids: ``[windows, length]`` as that grid; or, packed, ``[1, rows]`` with the windows end to end.
        shapes: Like ``ids``.
        is_token: ``[windows, length]``. A line that is all padding shows its first cell, so that no softmax is empty.
        row_of_cell: Packed, ``[windows * length]``; any row for padding.
        cell_of_row: Packed, ``[rows]``; any cell for padding.
        piece_rows: ``[num_pieces]``, the places in the flattened ``ids`` whose vectors are used.
        piece_words: ``[num_pieces]``.
        recompute: In training, compute it again for the backward pass in place of keeping its activations.
    """

    ids: Tensor
    shapes: Tensor
    is_token: Tensor
    row_of_cell: Tensor | None
    cell_of_row: Tensor | None
    piece_rows: Tensor
    piece_words: Tensor
    recompute: bool


class Passes(NamedTuple):
    """``word_pieces`` is ``[num_words]``: how many pieces each word has."""

    calls: list[Pass]
    word_pieces: Tensor


@dataclass(frozen=True)
class Planner:
    """Plans for one transformer on one kind of device.

    Attributes:
        packs: The transformer can read windows end to end.
        max_tokens: The longest window that it can read.
        in_int8: A call is then rounded to the range of all that it holds, so it holds windows of one graph only.
    """

    packs: bool
    pad_id: int
    max_tokens: int
    on_cpu: bool
    in_bfloat16: bool
    in_int8: bool = False
    is_tagging: bool = False

    def __call__(self, data: SpanGraphData) -> Passes:
        """``data`` is a graph or a batch of graphs, on the host."""
        lengths, piece_word = data.window_length.numpy(), data.piece_word.numpy()
        stops = np.cumsum(lengths)
        token_word = np.full(len(data.token_ids), -1)
        token_word[data.piece_token.numpy()] = piece_word
        calls, tokens_left = [], len(token_word)
        graphs = np.zeros_like(lengths)
        if self.in_int8 and "word_offsets_batch" in data:
            graphs[stops.searchsorted(data.piece_token.numpy(), side="right")] = data.word_offsets_batch.numpy()[
                piece_word
            ]
            graphs = np.maximum.accumulate(graphs)
        for group in self._groups(lengths.tolist(), graphs.tolist()):
            starts = (stops - lengths)[group]
            window, token = expand_ranges(starts, stops[group])
            windows, length = self._grid(len(group), int(lengths[group[0]]))
            cell = window * length + token - starts[window]
            is_token = np.zeros((windows, length), dtype=bool)
            is_token.flat[cell] = is_token[:, 0] = True
            size = (1, self._rows(len(token))) if self.packs else (windows, length)
            row = np.arange(len(token)) if self.packs else cell
            ids, shapes = np.full(size, self.pad_id), np.zeros(size, dtype=np.int64)
            ids.flat[row], shapes.flat[row] = data.token_ids.numpy()[token], data.token_shape.numpy()[token]
            row_of_cell = cell_of_row = None
            if self.packs:
                # Padding points at all tokens in turn: on a GPU, many additions to one gradient would queue up.
                rows = np.arange(windows * length) % len(token)
                rows[cell] = row
                row_of_cell, cell_of_row = torch.from_numpy(rows), torch.from_numpy(np.resize(cell, size[1]))
            is_piece = token_word[token] >= 0
            pieces = torch.from_numpy(row[is_piece]), torch.from_numpy(token_word[token][is_piece])
            # Keeping every window's activations for the backward pass would make memory grow with the document.
            # The last ones are kept, since that pass frees them before it recomputes the others.
            recompute = tokens_left > 2 * (_CPU_TOKENS if self.on_cpu else _GPU_TOKENS)
            tokens_left -= len(token)
            grids = torch.from_numpy(ids), torch.from_numpy(shapes), torch.from_numpy(is_token)
            calls.append(Pass(*grids, row_of_cell, cell_of_row, *pieces, recompute))
        return Passes(calls, torch.from_numpy(np.bincount(piece_word)))

    def _groups(self, lengths: list[int], graphs: list[int]) -> Iterator[list[int]]:
        """The windows of each call, the longest first."""
        group: list[int] = []
        tokens = 0
        for index in sorted(range(len(lengths)), key=lambda index: (graphs[index], -lengths[index])):
            tokens += lengths[index]
            if group and not (
                graphs[index] == graphs[group[0]] and self._fits(len(group) + 1, lengths[group[0]], tokens)
            ):
                yield group
                group, tokens = [], lengths[index]
            group.append(index)
        if group:
            yield group

    def _fits(self, windows: int, longest: int, tokens: int) -> bool:
        if not self.on_cpu:
            lines, length = self._grid(windows, longest)
            return tokens <= _GPU_TOKENS and lines * length <= (4 if self.packs else 1) * _GPU_TOKENS
        cells = windows * longest
        if self.packs:
            most = _INT8_TOKENS if self.in_int8 else _CPU_TOKENS
            return tokens <= most and longest * (cells - tokens) <= _CPU_PADDING_PAIRS
        return cells <= _CPU_TOKENS and tokens >= (1 - _CPU_PADDING_SHARE) * cells

    def _grid(self, windows: int, longest: int) -> tuple[int, int]:
        if not self.on_cpu:
            windows, length = _power_of_two(windows), _power_of_two(max(longest, _GPU_SHORTEST))
        elif not self.packs or (self.in_bfloat16 and longest > SHORT_WINDOW):
            length = longest + -longest % _CPU_STEP
        else:
            length = longest
        return windows, length if self.packs else min(length, self.max_tokens)

    def _rows(self, tokens: int) -> int:
        # In float32 only GELU keeps plans, which a server that runs for long would pile up.
        is_rounded = self.in_bfloat16 or (self.is_tagging and not self.in_int8)
        step = (_CPU_STEP if is_rounded else 1) if self.on_cpu else _GPU_ROW_STEP
        return tokens + -tokens % step


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
