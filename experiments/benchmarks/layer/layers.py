"""The layers that are compared, each called as ``layer(x, graph, bias)``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch_geometric.nn import TransformerConv
from torch_geometric.utils import to_dense_batch

from experiments.benchmarks.layer.graphs import Graph
from sgtgeo.nn import SpanTransformerConv

CHANNELS, HEADS = 128, 4


@dataclass(frozen=True)
class Contender:
    """``floats`` estimates from above how many a training pass holds, to leave out what would not fit."""

    module: nn.Module
    call: Callable[[Tensor, Graph, Tensor], Tensor]
    floats: Callable[[Graph], int]


class DenseAttention(nn.Module):
    """Masked ``scaled_dot_product_attention``, with each document padded to the longest."""

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Linear(CHANNELS, 3 * CHANNELS)

    def forward(self, x: Tensor, graph: Graph, bias: Tensor) -> Tensor:
        padded, real = to_dense_batch(self.projection(x), graph.batch)
        documents, size = real.shape
        sources, targets = real.nonzero()[:, 1][graph.edge_index]
        mask = x.new_full((documents, size, size), -torch.inf)
        mask = mask.index_put_((graph.batch[graph.edge_index[0]], targets, sources), bias)
        query, key, value = padded.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        return scaled_dot_product_attention(query, key, value, mask[:, None]).transpose(1, 2)[real].flatten(1)


def contenders(device: torch.device) -> dict[str, Contender]:
    """The kernel for ``device`` comes first. ``TransformerConv`` takes no bias, so it does less."""

    def ours(backend: str, floats: Callable[[Graph], int]) -> Contender:
        conv = SpanTransformerConv(CHANNELS, CHANNELS // HEADS, HEADS, backend=backend).to(device)
        return Contender(conv, lambda x, graph, bias: conv(x, graph.edge_index, bias), floats)

    def fused_floats(graph: Graph) -> int:
        return 12 * CHANNELS * len(graph.batch) + 32 * graph.edge_index.size(1)

    def gathered_floats(graph: Graph) -> int:
        return fused_floats(graph) + 7 * CHANNELS * graph.edge_index.size(1)

    def dense_floats(graph: Graph) -> int:
        sizes = graph.batch.bincount()
        return fused_floats(graph) + 4 * HEADS * len(sizes) * int(sizes.max()) ** 2

    kernel = "triton" if device.type == "cuda" else "fused"
    theirs = TransformerConv(CHANNELS, CHANNELS // HEADS, HEADS, root_weight=False).to(device)
    dense = DenseAttention().to(device)
    compiled = cache(lambda: torch.compile(theirs, fullgraph=True, dynamic=True))
    return {
        kernel: ours(kernel, fused_floats),
        "scatter": ours("scatter", gathered_floats),
        "TransformerConv": Contender(theirs, lambda x, graph, _: theirs(x, graph.edge_index), gathered_floats),
        "compiled": Contender(theirs, lambda x, graph, _: compiled()(x, graph.edge_index), gathered_floats),
        "dense": Contender(dense, dense, dense_floats),
    }
