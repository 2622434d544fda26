"""The graph layers as a refiner runs them: on all of a batch's nodes or on some, under any variant."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.graph.positions import relative_positions
from sgtgeo.model.scores import Attention
from sgtgeo.nn import RelativePositionBias, SpanGraphTransformer
from sgtgeo.nn.edges import Edges
from sgtgeo.settings import Settings

_HEAD_START = 4.0


class NodeGraph(NamedTuple):
    """Some or all of a batch's nodes, numbered anew, with the edges among them.

    Attributes:
        nodes: ``[num_nodes]``, ascending, as the batch numbers them.
        ptr: ``[num_graphs + 1]``, where each graph's nodes start.
        starts: The same numbers on the host.
        places: ``[num_nodes, 4]``, as ``SpanGraphData.places``.
    """

    nodes: Tensor
    edge_index: Tensor
    edge_attr: Tensor
    ptr: Tensor
    starts: list[int]
    places: Tensor

    @classmethod
    def of(cls, batch: Batch) -> NodeGraph:
        """On the host, where the edges are also checked."""
        Edges(batch.edge_index, batch.num_nodes, batch.num_nodes).check()
        nodes = torch.arange(batch.num_nodes)
        return cls(nodes, batch.edge_index, batch.edge_attr, batch.ptr, batch.ptr.tolist(), batch.places())

    def part(self, is_kept: Tensor) -> NodeGraph:
        """The nodes that ``[num_nodes]`` flags mark. It waits for the device once, for the new sizes."""
        kept_before = functional.pad(is_kept.cumsum(0), (1, 0))
        has_both_ends = is_kept[self.edge_index].all(dim=0)
        ptr = kept_before[self.ptr]
        *starts, num_edges = torch.cat([ptr, has_both_ends.sum()[None]]).tolist()
        nodes, edges = _marked(is_kept, starts[-1]), _marked(has_both_ends, num_edges)
        edge_index = kept_before[self.edge_index[:, edges]]
        return NodeGraph(self.nodes[nodes], edge_index, self.edge_attr[edges], ptr, starts, self.places[nodes])

    def edges(self) -> Edges:
        return Edges(self.edge_index, len(self.nodes), len(self.nodes), checked=True)

    def positions(self, targets: slice, sources: slice) -> Tensor:
        """``[len(targets), len(sources), 3]``: Eq. 9 between two ranges of one graph's nodes."""
        return relative_positions(self.places[targets, None], self.places[None, sources])


def _marked(flags: Tensor, count: int) -> Tensor:
    """``flags.nonzero()``, which would wait for the device to learn ``count``."""
    return torch.searchsorted(flags.cumsum(0), torch.arange(1, count + 1, device=flags.device))


class GraphLayers(SpanGraphTransformer):
    """``full`` joins all nodes of each graph, in place of the listed edges."""

    def __init__(self, settings: Settings, channels: int) -> None:
        super().__init__(
            channels,
            settings.layers,
            settings.heads,
            dropout=settings.dropout,
            pre_norm=settings.pre_norm,
            max_distance=settings.max_distance,
            bias_per_head=settings.bias_per_head,
        )
        self._full = settings.graph == "full"
        if settings.bias_per_head:
            _divide_heads(self.position_bias)

    def run(self, features: Tensor, graph: NodeGraph) -> Tensor:
        """``[num_nodes, channels]``, in and out."""
        if self._full and len(features):
            return self.forward_full(features, torch.tensor(graph.starts), graph.positions)
        return self(features, graph.edges(), graph.edge_attr)

    def count_edges(self, graph: NodeGraph) -> int:
        if self._full:
            return sum((stop - start) ** 2 for start, stop in pairwise(graph.starts))
        return graph.edge_index.size(1)

    def attended(self, features: Tensor, graph: NodeGraph) -> Attention:
        """The weights of the listed edges, of which ``full`` has none."""
        weights = self.attention(features, graph.edges(), graph.edge_attr)
        return Attention(graph.nodes[graph.edge_index], weights.mean(dim=(0, 2)))


@torch.no_grad()
def _divide_heads(bias: RelativePositionBias) -> None:
    """Start half the heads on other sentences, where twins speak for a span, and half on its rivals in its own."""
    by_sentence = bias.embeddings[0]
    is_own = torch.arange(len(by_sentence)) == bias.max_distance[0]
    by_sentence[:, :2] = _HEAD_START * torch.stack([~is_own, is_own], dim=1)
    looks_away = torch.arange(bias.heads) < bias.heads / 2
    bias.weight[:, 0, :2] = torch.stack([looks_away, ~looks_away], dim=1)
