"""Attention over a graph's edges with a bias on each (Eq. 4-7 and 11)."""

from importlib.util import find_spec
from typing import Any

import torch
import torch_geometric.typing
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import reset
from torch_geometric.typing import Adj, OptTensor, PairTensor
from torch_geometric.utils import softmax

from sgtgeo.nn.edges import Edges
from sgtgeo.nn.kernels.availability import triton_runs
from sgtgeo.nn.kernels.ops import WITH_NUMBA, attend, score_dtype, split_projections

_BACKENDS = ("auto", "scatter", "fused", "triton")


class SpanTransformerConv(MessagePassing):
    r"""Multi-head attention of each node over its incoming edges.

    .. math::
        \mathbf{x}'_i = \sum_{j \in \mathcal{N}(i)} \mathrm{softmax}_j \left(
        \frac{(\mathbf{W}^Q \mathbf{x}_i)^\top \mathbf{W}^K \mathbf{x}_j}{\sqrt{d}} + b_{ij}
        \right) \mathbf{W}^V \mathbf{x}_j

    With no :math:`b_{ij}` this is ``TransformerConv(root_weight=False)``. It adds no self loops, and a node
    with no incoming edge gets zeros.

    Args:
        in_channels: size of a node's features, ``-1`` to take it from the first input, or a pair of sizes for
            the sources and the targets of a bipartite graph.
        out_channels: size of each head.
        heads: number of heads.
        concat: whether the heads are concatenated, or else averaged.
        dropout: chance that an attention weight is dropped in training.
        bias: whether the three projections have an additive term.
        edge_encoder: a module that turns ``edge_attr`` into the attention bias.
        backend: ``"scatter"`` (any device), ``"fused"`` (CPU, numba), ``"triton"`` (CUDA), or ``"auto"``, which is
            ``"fused"`` or ``"triton"`` wherever one can run, and else ``"scatter"``.
        **kwargs: arguments of ``MessagePassing``.

    Example::

        conv = SpanTransformerConv(128, 32, heads=4)
        out = conv(torch.randn(100, 128), torch.randint(100, (2, 800)), torch.randn(800))  # [100, 128]
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        *,
        concat: bool = True,
        dropout: float = 0.0,
        bias: bool = True,
        edge_encoder: nn.Module | None = None,
        backend: str = "auto",
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("aggr", "sum")
        super().__init__(node_dim=0, **kwargs)
        if backend not in _BACKENDS:
            raise ValueError(f"backend must be one of {', '.join(_BACKENDS)}, not {backend!r}.")
        if backend == "triton" and find_spec("triton") is None:
            raise ImportError("backend='triton' needs Triton. Run 'pip install triton', or use backend='auto'.")
        if backend == "fused" and not WITH_NUMBA:
            raise ImportError("backend='fused' needs numba. Run 'pip install numba', or use backend='auto'.")
        if out_channels < 1 or heads < 1:
            raise ValueError(f"out_channels and heads must be positive, not {out_channels} and {heads}.")
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout must lie between 0 and 1, not {dropout}.")
        if self.decomposed_layers != 1:
            raise ValueError("decomposed_layers must be 1, because a score needs all channels of a head.")
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.dropout, self.backend = concat, dropout, backend

        sources, targets = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        self.lin_key = Linear(sources, heads * out_channels, bias=bias)
        self.lin_query = Linear(targets, heads * out_channels, bias=bias)
        self.lin_value = Linear(sources, heads * out_channels, bias=bias)
        self.edge_encoder = edge_encoder
        # PyG's AttentionExplainer reads the weights under this name.
        self._alpha: OptTensor = None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for module in (self.lin_key, self.lin_query, self.lin_value, self.edge_encoder):
            reset(module)

    def forward(
        self,
        x: Tensor | PairTensor,
        edge_index: Adj,
        edge_attr: OptTensor = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        """Attends along the edges.

        Args:
            x: ``[num_nodes, in_channels]``, or the features of the sources and of the targets.
            edge_index: ``[2, num_edges]`` as sources and targets, or a sparse matrix whose rows are targets.
            edge_attr: the bias, ``[num_edges]``, ``[num_edges, 1]`` or ``[num_edges, heads]``, where ``-inf``
                masks an edge; or the input of ``edge_encoder``.
            return_attention_weights: whether to return the weights too.

        Returns:
            ``[num_targets, heads * out_channels]``, or ``[num_targets, out_channels]`` without ``concat``.
            With the weights, ``(out, (edge_index, weights))``: ``[num_edges, heads]``, before dropout.
        """
        sources, targets = self._check_features(x)
        edges = self._read_edges(edge_index, edge_attr, sources, targets)
        backend = self._choose_backend(sources)
        projected, query = self._project(sources, targets)
        bias = self._attention_bias(edges, edge_attr, projected)

        if backend == "scatter":
            out, weights = self._attend_by_messages(projected, query, bias, edges)
        else:
            out, weights = self._attend_fused(projected, query, bias, edges, triton=backend == "triton")
        out = (out.flatten(1) if self.concat else out.mean(dim=1)).to(projected.dtype)

        if not return_attention_weights:
            return out
        return out, (edges.given, weights.to(out.dtype))

    def message(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, bias: OptTensor, index: Tensor, size_i: int
    ) -> Tensor:
        scores = (query_i * key_j).sum(dim=-1) * self.out_channels**-0.5
        self._alpha = weights = _scatter_softmax(scores if bias is None else scores + bias, index, size_i)
        return functional.dropout(weights, self.dropout, self.training).unsqueeze(-1) * value_j

    def _check_features(self, x: Tensor | PairTensor) -> PairTensor:
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        for features, projection in ((sources, self.lin_key), (targets, self.lin_query)):
            if features is None:
                raise ValueError("x must hold features for the sources and for the targets, not None.")
            channels = getattr(projection, "in_channels", -1)
            if features.dim() != 2 or (channels > 0 and features.size(1) != channels):
                expected = channels if channels > 0 else "in_channels"
                raise ValueError(f"x must have shape [num_nodes, {expected}], not {list(features.shape)}.")
        return sources, targets

    def _read_edges(self, edges: Adj | Edges, edge_attr: OptTensor, sources: Tensor, targets: Tensor) -> Edges:
        if not isinstance(edges, Edges):
            reverse = self.flow != "source_to_target"
            edges = Edges(edges, sources.size(0), targets.size(0), reverse=reverse, values=edge_attr is None)
        for name, tensor in (("edge_index", edges.index), ("edge_attr", edge_attr)):
            if tensor is not None and tensor.device != sources.device:
                raise ValueError(f"x is on {sources.device}, {name} on {tensor.device}. Use one device.")
        return edges

    def _project(self, sources: Tensor, targets: Tensor) -> tuple[Tensor, OptTensor]:
        """Keys, values and queries as ``attend`` takes them, from one matrix product if possible."""
        shape = (self.heads, self.out_channels)
        projections, query = [self.lin_key, self.lin_value], None
        if sources is targets:
            projections.append(self.lin_query)
        else:
            query = self.lin_query(targets).unflatten(1, shape)
        if all(_is_plain(projection) for projection in projections):
            weight = torch.cat([projection.weight for projection in projections])
            bias = None if self.lin_key.bias is None else torch.cat([part.bias for part in projections])
            projected = functional.linear(sources, weight, bias)
        else:
            projected = torch.cat([projection(sources) for projection in projections], dim=1)
        return projected.unflatten(1, (len(projections), *shape)), query

    def _attention_bias(self, edges: Edges, edge_attr: OptTensor, projected: Tensor) -> OptTensor:
        """``[num_edges, heads]``."""
        bias, num_edges = edges.values if edge_attr is None else edge_attr, edges.index.size(1)
        if bias is None:
            if self.edge_encoder is not None:
                raise ValueError("This layer has an edge_encoder, so it needs edge_attr.")
            return None
        if self.edge_encoder is not None:
            bias = self.edge_encoder(bias.unsqueeze(1) if bias.dim() == 1 else bias)
        given = bias.shape
        bias = bias.unsqueeze(1) if bias.dim() == 1 else bias
        fits = bias.dim() == 2 and bias.size(0) == num_edges and bias.size(1) in (1, self.heads)
        if not fits or not bias.is_floating_point():
            raise ValueError(
                f"The bias from edge_attr must be floats of shape [{num_edges}], [{num_edges}, 1] or "
                f"[{num_edges}, {self.heads}], not {bias.dtype} {list(given)}. Other edge features need an "
                f"edge_encoder, such as RelativePositionBias."
            )
        return bias.to(score_dtype(projected.dtype)).expand(-1, self.heads)

    def _feature_needing_messages(self) -> str | None:
        if self.explain:
            return "an explanation"
        if (
            self._propagate_forward_pre_hooks
            or self._propagate_forward_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
        ):
            return "a message-passing hook"
        if self.aggr not in ("sum", "add"):
            return f"aggr={self.aggr!r}"
        for step in ("message", "aggregate", "update"):
            if getattr(type(self), step) is not getattr(SpanTransformerConv, step):
                return f"a subclass's own {step}"
        if _is_transformed():
            return "torch.func or forward-mode differentiation"
        return None

    def _choose_backend(self, x: Tensor) -> str:
        if self.backend == "scatter":
            return "scatter"
        feature = self._feature_needing_messages()
        if self.backend == "auto":
            if feature is not None:
                return "scatter"
            if x.is_cpu:
                return "fused" if WITH_NUMBA else "scatter"
            return "triton" if x.is_cuda and triton_runs(x.device.index) else "scatter"
        if feature is not None:
            raise ValueError(f"backend={self.backend!r} cannot serve {feature}. Use backend='auto'.")
        if self.backend == "fused" and not x.is_cpu:
            raise ValueError(f"backend='fused' runs on a CPU, but x is on {x.device}. Use backend='auto'.")
        return self.backend

    def _attend_by_messages(self, projected: Tensor, query: OptTensor, bias: OptTensor, edges: Edges) -> PairTensor:
        index, size = edges.index, edges.size
        if _can_read(index):
            edges.check()
        elif torch.compiler.is_compiling():
            # Compiled indexing refuses an index that is too large, but counts a negative one from the end.
            torch._assert_async((index >= 0).all(), "edge_index has a negative node.")
        if self.flow != "source_to_target":
            index, size = index.flip(0), (size[1], size[0])
        exact = score_dtype(projected.dtype)
        query, key, value = (part.to(exact) for part in split_projections(projected, query))
        # propagate_type: (query: Tensor, key: Tensor, value: Tensor, bias: OptTensor)
        out = self.propagate(index, query=query, key=key, value=value, bias=bias, size=size)
        weights, self._alpha = self._alpha, None
        return out, weights

    def _attend_fused(
        self, projected: Tensor, query: OptTensor, bias: OptTensor, edges: Edges, *, triton: bool
    ) -> PairTensor:
        if projected.dtype == torch.float16 and not triton:
            projected = projected.float()
        query = None if query is None else query.to(projected.dtype)
        keep = None
        if self.training and self.dropout > 0:
            ones = projected.new_ones(edges.index.size(1), self.heads, dtype=score_dtype(projected.dtype))
            keep = functional.dropout(ones, self.dropout)
        by_source = edges.grouped(by_target=False) if torch.is_grad_enabled() else (None, None)
        return attend(projected, query, bias, keep, *edges.grouped(by_target=True), *by_source, triton)

    def __repr__(self) -> str:
        options = f", edge_encoder={self.edge_encoder}" if self.edge_encoder is not None else ""
        options += f", backend={self.backend!r}" if self.backend != "auto" else ""
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, heads={self.heads}{options})"


def _is_plain(projection: nn.Module) -> bool:
    """Whether its weights say all that it does: it is not lazy, hooked, pruned, quantised or wrapped."""
    return type(projection) is Linear and not (
        projection._forward_pre_hooks
        or projection._forward_hooks
        or projection._backward_pre_hooks
        or projection._backward_hooks
    )


def _is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0


def _can_read(index: Tensor) -> bool:
    """Whether Python may look at its values now."""
    if torch.compiler.is_compiling() or _is_transformed() or index.is_meta:
        return False
    return not (index.is_cuda and torch.cuda.is_current_stream_capturing())


def _scatter_softmax(scores: Tensor, index: Tensor, num_nodes: int) -> Tensor:
    """Softmax of ``[num_edges, heads]`` within each target; zeros, not NaN, if all are masked."""
    # torch-scatter takes a maximum of exactly the lowest float for "no entry".
    finite = scores.clamp(min=torch.finfo(scores.dtype).min / 2)
    if torch_geometric.typing.WITH_TORCH_SCATTER and not (torch.compiler.is_compiling() or _is_transformed()):
        weights = torch_geometric.typing.torch_scatter.scatter_softmax(finite, index, dim=0, dim_size=num_nodes)
    else:
        weights = softmax(finite, index, num_nodes=num_nodes)
    return weights.masked_fill(scores.isneginf(), 0)
