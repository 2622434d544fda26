"""The part of a batch's graph that the graph layers run on."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.utils import subgraph

from sgtgeo.graph.positions import relative_positions


@dataclass(frozen=True)
class Subgraph:
    """Some of a batch's nodes, numbered anew, with the edges among them.

    Attributes:
        nodes: ``[num_kept]``, ascending, as the batch numbers them.
        ptr: ``[num_graphs + 1]``, where each graph's kept nodes start.
        places: ``[num_kept, 4]``, as ``SpanGraphData.places``.
    """

    nodes: Tensor
    edge_index: Tensor
    edge_attr: Tensor
    ptr: Tensor
    places: Tensor

    @classmethod
    def of(cls, batch: Batch, nodes: Tensor) -> "Subgraph":
        index, attr = subgraph(nodes, batch.edge_index, batch.edge_attr, relabel_nodes=True, num_nodes=batch.num_nodes)
        return cls(nodes, index, attr, torch.searchsorted(nodes, batch.ptr), batch.places(nodes))

    @classmethod
    def whole(cls, batch: Batch) -> "Subgraph":
        nodes = torch.arange(batch.num_nodes, device=batch.ptr.device)
        return cls(nodes, batch.edge_index, batch.edge_attr, batch.ptr, batch.places())

    def positions(self, targets: slice, sources: slice) -> Tensor:
        """``[len(targets), len(sources), 3]``: Eq. 9 between two ranges of one graph's kept nodes."""
        return relative_positions(self.places[targets, None], self.places[None, sources])
