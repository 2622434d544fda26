"""The stack of graph layers (Eq. 8), which share one position bias."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch_geometric.nn.inits import reset
from torch_geometric.typing import Adj

from sgtgeo.nn.conv import SpanTransformerConv
from sgtgeo.nn.dense import CompleteGraphs
from sgtgeo.nn.dropout import CheapDropout
from sgtgeo.nn.edges import Edges, is_integer
from sgtgeo.nn.kernels.ops import split_projections
from sgtgeo.nn.position_bias import RelativePositionBias

_NODE_MULTIPLE = 64


class _Block(nn.Module):
    """All of a layer around its attention."""

    def __init__(self, conv: SpanTransformerConv, hidden_channels: int, dropout: float, pre_norm: bool) -> None:
        super().__init__()
        channels = conv.heads * conv.out_channels
        self.conv, self.pre_norm = conv, pre_norm
        self.attention_norm = nn.LayerNorm(channels) if pre_norm else nn.Identity()
        self.feedforward_norm = nn.LayerNorm(channels)
        self.feedforward = nn.Sequential(
            nn.Linear(channels, hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, channels)
        )
        self.dropout = CheapDropout(dropout)

    def forward(self, x: Tensor, attend: Callable[[SpanTransformerConv, Tensor], Tensor]) -> Tensor:
        x = x + self.dropout(attend(self.conv, self.attention_norm(x)))
        update = self.dropout(self.feedforward(self.feedforward_norm(x)))
        return x + update if self.pre_norm else update


class SpanGraphTransformer(nn.Module):
    """Layers of ``SpanTransformerConv`` and a feed-forward network, biased by three integers on each edge.

    Args:
        channels: size of a node's features, in and out; a multiple of ``heads``.
        num_layers: number of layers.
        heads: heads in each layer.
        feedforward_channels: hidden size of the feed-forward networks; by default ``2 * channels``.
        dropout: applied to what the attention and the feed-forward network return.
        pre_norm: ``True`` is ``h = x + attention(norm(x))`` and then ``h + FFN(norm(h))``. ``False`` is Eq. 8
            as printed, ``FFN(norm(x + attention(x)))``.
        max_distance: see ``RelativePositionBias``.
        bias_per_head: each head learns its own position bias.
        backend: see ``SpanTransformerConv``.

    Example::

        layers = SpanGraphTransformer(128, num_layers=2)
        x = layers(x, graph.edge_index, graph.edge_attr)  # [num_nodes, 128], in and out
    """

    def __init__(
        self,
        channels: int,
        num_layers: int = 4,
        heads: int = 4,
        *,
        feedforward_channels: int | None = None,
        dropout: float = 0.0,
        pre_norm: bool = True,
        max_distance: int | Sequence[int] = 32,
        bias_per_head: bool = False,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        hidden = 2 * channels if feedforward_channels is None else feedforward_channels
        if min(channels, num_layers, heads, hidden) < 1:
            raise ValueError(
                "channels, num_layers, heads and feedforward_channels must be positive, "
                f"not {channels}, {num_layers}, {heads} and {hidden}."
            )
        if channels % heads:
            raise ValueError(f"channels ({channels}) must be a multiple of heads ({heads}).")
        self.channels, self.num_layers, self.heads = channels, num_layers, heads
        self.position_bias = RelativePositionBias(max_distance=max_distance, heads=heads if bias_per_head else 1)
        self.layers = nn.ModuleList(
            _Block(
                SpanTransformerConv(channels, channels // heads, heads, backend=backend),
                hidden,
                dropout,
                pre_norm,
            )
            for _ in range(num_layers)
        )

    def reset_parameters(self) -> None:
        for module in self.children():
            reset(module)

    def forward(self, x: Tensor, edge_index: Adj, edge_attr: Tensor) -> Tensor:
        """Runs the layers over an edge list, which must hold any self loops.

        Args:
            x: ``[num_nodes, channels]``.
            edge_index: ``[2, num_edges]`` as sources and targets.
            edge_attr: ``[num_edges, 3]`` integer positions.

        Returns:
            ``[num_nodes, channels]``.
        """
        edges, bias = self._prepare(x, edge_index, edge_attr)
        num_nodes = x.size(0)
        if x.is_cpu and torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling():
            # oneDNN generates code for each new size of a bf16 product, which takes longer than the layers.
            edges.add_nodes(-num_nodes % _NODE_MULTIPLE)
            x = nn.functional.pad(x, (0, 0, 0, -num_nodes % _NODE_MULTIPLE))
        return self._run(x, lambda conv, features: conv(features, edges, bias))[:num_nodes]

    def attention(self, x: Tensor, edge_index: Adj, edge_attr: Tensor) -> Tensor:
        """The weights that ``forward`` gives the edges, ``[num_layers, num_edges, heads]``."""
        edges, bias = self._prepare(x, edge_index, edge_attr)
        layers = []

        def attend(conv: SpanTransformerConv, features: Tensor) -> Tensor:
            out, (_, weights) = conv(features, edges, bias, return_attention_weights=True)
            layers.append(weights)
            return out

        self._run(x, attend)
        return torch.stack(layers)

    def forward_full(self, x: Tensor, ptr: Tensor, positions: Callable[[slice, slice], Tensor]) -> Tensor:
        """``forward`` as if all nodes of each graph were joined, in memory that grows only with the nodes.

        Args:
            x: ``[num_nodes, channels]``.
            ptr: ``[num_graphs + 1]``, where each graph's nodes start.
            positions: maps slices of ``T`` targets and ``S`` sources, rows of ``x`` within one graph, to
                ``[T, S, 3]`` integers. It may be called again in the backward pass, and must answer the same.

        Returns:
            ``[num_nodes, channels]``.
        """
        self._check_features(x)
        starts = ptr.tolist() if ptr.dim() == 1 and is_integer(ptr) else []
        if not starts or starts[0] != 0 or starts[-1] != len(x) or starts != sorted(starts):
            raise ValueError(f"ptr must be integers of shape [num_graphs + 1] that rise from 0 to {len(x)}.")
        if len(x) == 0:
            return self(x, ptr.new_empty(2, 0, device=x.device), ptr.new_empty(0, 3, device=x.device))

        def bias(targets: slice, sources: slice) -> Tensor:
            found, shape = positions(targets, sources), (len(x[targets]), len(x[sources]), 3)
            if found.shape != shape:
                raise ValueError(f"positions must return shape {list(shape)}, not {list(found.shape)}.")
            return self.position_bias(found.to(x.device))

        graphs = CompleteGraphs(starts, bias)
        return self._run(x, lambda conv, rows: graphs.attend(*split_projections(*conv._project(rows, rows))))

    def _check_features(self, x: Tensor) -> None:
        if x.dim() != 2 or x.size(1) != self.channels:
            raise ValueError(f"x must have shape [num_nodes, {self.channels}], not {list(x.shape)}.")

    def _prepare(self, x: Tensor, edge_index: Adj, edge_attr: Tensor) -> tuple[Edges, Tensor]:
        self._check_features(x)
        edges = edge_index if isinstance(edge_index, Edges) else Edges(edge_index, x.size(0), x.size(0))
        if edge_attr.shape != (edges.index.size(1), 3):
            raise ValueError(f"edge_attr must have shape [{edges.index.size(1)}, 3], not {list(edge_attr.shape)}.")
        return edges, self.position_bias(edge_attr).expand(-1, self.heads).contiguous()

    def _run(self, x: Tensor, attend: Callable[[SpanTransformerConv, Tensor], Tensor]) -> Tensor:
        for layer in self.layers:
            x = layer(x, attend)
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, num_layers={self.num_layers}, heads={self.heads})"
