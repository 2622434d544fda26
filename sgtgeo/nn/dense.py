"""Attention of every node over all nodes of its graph, with no edge list."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from sgtgeo.nn.kernels.ops import score_dtype

_PAIRS_IN_CHUNK = 1 << 18
_PAIRS_KEPT = 1 << 21


class CompleteGraphs:
    """The pairs of nodes of one forward pass, in chunks of rows.

    The first ``_PAIRS_KEPT`` pairs keep their bias for all layers and their weights for the backward pass.
    The others compute both again when they are needed, so memory grows with the nodes, not with the pairs.

    Args:
        ptr: ``[num_graphs + 1]``, where each graph's nodes start.
        bias: maps slices of ``T`` targets and ``S`` sources to ``[T, S, 1 or heads]``.
    """

    def __init__(self, ptr: list[int], bias: Callable[[slice, slice], Tensor]) -> None:
        self._bias = bias
        self._sizes = [stop - start for start, stop in pairwise(ptr)]
        self._chunks: list[list[tuple[slice, slice, Tensor | None]]] = []
        pairs = 0
        for start, stop in pairwise(ptr):
            sources, rows = slice(start, stop), max(1, _PAIRS_IN_CHUNK // max(1, stop - start))
            self._chunks.append([])
            for first in range(start, stop, rows):
                targets = slice(first, min(first + rows, stop))
                pairs += (targets.stop - first) * (stop - start)
                kept = bias(targets, sources) if pairs <= _PAIRS_KEPT else None
                self._chunks[-1].append((targets, sources, kept))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Eq. 4-7 and 11, from ``[num_nodes, heads, channels]`` to ``[num_nodes, heads * channels]``."""
        exact = score_dtype(query.dtype)
        by_graph = (part.to(exact).transpose(0, 1).split(self._sizes, dim=1) for part in (query, key, value))
        outputs = []
        for chunks, queries, keys, values in zip(self._chunks, *by_graph, strict=True):
            sizes = [targets.stop - targets.start for targets, _, _ in chunks]
            for (targets, sources, bias), rows in zip(chunks, queries.split(sizes, dim=1), strict=True):
                if bias is not None:
                    outputs.append(_attend(rows, keys, values, bias))
                else:
                    arguments = rows, keys, values, targets, sources
                    outputs.append(checkpoint(self._attend_afresh, *arguments, use_reentrant=False))
        return torch.cat(outputs).flatten(1).to(query.dtype)

    def _attend_afresh(self, query: Tensor, key: Tensor, value: Tensor, targets: slice, sources: slice) -> Tensor:
        return _attend(query, key, value, self._bias(targets, sources))


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    with torch.autocast(query.device.type, enabled=False):
        bias = bias.permute(2, 0, 1).to(query.dtype)
        scores = torch.baddbmm(bias, query, key.transpose(1, 2), alpha=query.size(-1) ** -0.5)
        return (scores.softmax(dim=-1) @ value).transpose(0, 1)
