"""The fused kernels as ``torch.library`` operators, with their derivatives.

Shapes are ``S`` sources, ``T`` targets, ``E`` edges, ``H`` heads and ``C`` channels in a head. Whatever has a
row for each edge stays in the caller's order of edges.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sgtgeo.nn.kernels.memory import allocate

try:
    from sgtgeo.nn.kernels import cpu

    WITH_NUMBA = True
# numba also raises this beside a NumPy that is newer than it knows.
except ImportError:
    WITH_NUMBA = False


def score_dtype(features: torch.dtype) -> torch.dtype:
    """Scores, weights and sums are never held in less than float32."""
    return torch.float64 if features == torch.float64 else torch.float32


def check_range(edge_index: Tensor, num_sources: int, num_targets: int) -> None:
    """Raises ``IndexError`` for an edge whose end is not a node."""
    if edge_index.numel() == 0:
        return
    extremes = torch.stack([extreme for index in edge_index for extreme in torch.aminmax(index)]).view(2, 2).tolist()
    for (low, high), count, role in zip(extremes, (num_sources, num_targets), ("source", "target"), strict=True):
        if low < 0 or high >= count:
            raise IndexError(
                f"edge_index has {role} node {low if low < 0 else high}, but x has {count} {role} nodes. "
                f"Indices must lie in [0, {count})."
            )


@torch.library.custom_op("sgtgeo::group_edges", mutates_args=())
def group_edges(
    edge_index: Tensor, num_sources: int, num_targets: int, by_target: bool, check: bool = True
) -> tuple[Tensor, Tensor]:
    """Compressed rows of an int64 ``[2, E]`` edge list, in a stable order. Without ``check``, its range is trusted.

    Returns:
        ``ptr``, and ``links`` ``[E, 2]``: rows ``ptr[n]:ptr[n + 1]`` hold (neighbour, edge) for node ``n``.
    """
    sources, targets = edge_index[0].contiguous(), edge_index[1].contiguous()
    if check:
        check_range(edge_index, num_sources, num_targets)
    nodes, neighbours, count = (targets, sources, num_targets) if by_target else (sources, targets, num_sources)
    if nodes.is_cpu and WITH_NUMBA:
        return cpu.group_edges(nodes.long(), neighbours.long(), count)
    nodes, order = nodes.sort(stable=True)
    ptr = torch.searchsorted(nodes, torch.arange(count + 1, device=nodes.device))
    return ptr, torch.stack([neighbours[order], order], dim=1)


@group_edges.register_fake
def _(
    edge_index: Tensor, num_sources: int, num_targets: int, by_target: bool, check: bool = True
) -> tuple[Tensor, Tensor]:
    count = num_targets if by_target else num_sources
    return edge_index.new_empty(count + 1), edge_index.new_empty(edge_index.size(1), 2)


def _kernels(triton: bool) -> ModuleType:
    if not triton:
        return cpu
    from sgtgeo.nn.kernels import gpu

    return gpu


def split_projections(projected: Tensor, query: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """Query, key and value as ``attend`` takes them."""
    return projected[:, 2] if query is None else query, projected[:, 0], projected[:, 1]


def _dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


def _edge_rows(given: Tensor | None, default: float, weights: Tensor) -> Tensor:
    if given is None:
        return weights.new_full((1, weights.size(1)), default).expand_as(weights)
    return given.to(weights.dtype).expand_as(weights).contiguous()


def _empty_outputs(projected: Tensor, target_ptr: Tensor, target_links: Tensor) -> tuple[Tensor, Tensor]:
    heads, channels = projected.shape[2:]
    weights = allocate(projected, (target_links.size(0), heads), score_dtype(projected.dtype))
    return allocate(projected, (target_ptr.size(0) - 1, heads, channels)), weights


@torch.library.custom_op("sgtgeo::attend", mutates_args=())
def attend(
    projected: Tensor,
    query: Tensor | None,
    bias: Tensor | None,
    keep: Tensor | None,
    target_ptr: Tensor,
    target_links: Tensor,
    source_ptr: Tensor | None,
    source_links: Tensor | None,
    triton: bool,
) -> tuple[Tensor, Tensor]:
    """Eq. 4-6 and 11, with no tensor of ``[E, H, C]``.

    Args:
        projected: ``[S, 2, H, C]`` keys and values; or ``[S, 3, H, C]``, with the queries last.
        query: ``[T, H, C]``, unless ``projected`` holds the queries.
        bias: ``[E, H]``, added to the scores.
        keep: ``[E, H]`` dropout factors for the weights. They get no gradient.
        target_ptr, target_links: from ``group_edges``.
        source_ptr, source_links: likewise; only the derivative needs them.
        triton: whether to run the Triton kernels and not the CPU's.

    Returns:
        The weighted values ``[T, H, C]``, and the weights before dropout ``[E, H]``.
    """
    out, weights = _empty_outputs(projected, target_ptr, target_links)
    features = split_projections(projected.contiguous(), _dense(query))
    factors = _edge_rows(bias, 0, weights), _edge_rows(keep, 1, weights)
    _kernels(triton).forward(target_ptr, target_links, *features, *factors, out, weights)
    return out, weights


@attend.register_fake
def _(projected: Tensor, query: Any, bias: Any, keep: Any, ptr: Tensor, links: Tensor, *_: Any) -> Any:
    return _empty_outputs(projected, ptr, links)


def _empty_gradients(projected: Tensor, query: Tensor | None, weights: Tensor, *_: Any) -> Any:
    grad_query = allocate(projected, (0,) if query is None else query.shape)
    return allocate(projected, projected.shape), grad_query, allocate(weights, weights.shape)


@torch.library.custom_op("sgtgeo::attend_backward", mutates_args=())
def attend_backward(
    projected: Tensor,
    query: Tensor | None,
    weights: Tensor,
    keep: Tensor | None,
    target_ptr: Tensor,
    target_links: Tensor,
    source_ptr: Tensor,
    source_links: Tensor,
    grad_out: Tensor,
    grad_weights: Tensor | None,
    triton: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients of ``projected``, ``query`` (empty if there is none) and the scores."""
    gradients = grad_projected, grad_apart, grad_scores = _empty_gradients(projected, query, weights)
    grad_query, grad_key, grad_value = split_projections(grad_projected, None if query is None else grad_apart)
    query, key, value = split_projections(projected.contiguous(), _dense(query))
    factors = weights.contiguous(), _edge_rows(keep, 1, weights)
    incoming = grad_out.contiguous(), _edge_rows(grad_weights, 0, weights)
    kernels = _kernels(triton)
    kernels.backward_targets(target_ptr, target_links, key, value, *factors, *incoming, grad_query, grad_scores)
    kernels.backward_sources(source_ptr, source_links, query, incoming[0], *factors, grad_scores, grad_key, grad_value)
    return gradients


attend_backward.register_fake(_empty_gradients)


def _scatter_backward(saved: Any, grad_out: Tensor, grad_weights: Tensor | None) -> tuple[Tensor, ...]:
    """``attend_backward`` by gathers and scatters, which autograd can differentiate again."""
    projected, apart, weights, keep, ptr, links = saved[:6]
    query, key, value = (part.to(weights.dtype) for part in split_projections(projected, apart))
    slots = links[:, 1].argsort()
    sources, targets = links[slots, 0], torch.repeat_interleave(ptr.diff())[slots]
    keep, incoming = _edge_rows(keep, 1, weights), grad_out[targets].to(weights.dtype)

    grad = (incoming * value[sources]).sum(-1) * keep + _edge_rows(grad_weights, 0, weights)
    mean = weights.new_zeros(query.shape[:2]).index_add(0, targets, weights * grad)
    grad_scores = weights * (grad - mean[targets])
    scaled = grad_scores.unsqueeze(-1) * query.size(-1) ** -0.5
    grad_query = torch.zeros_like(query).index_add(0, targets, scaled * key[sources])
    parts = [
        torch.zeros_like(key).index_add(0, sources, scaled * query[targets]),
        torch.zeros_like(value).index_add(0, sources, (weights * keep).unsqueeze(-1) * incoming),
    ]
    return torch.stack([*parts, grad_query] if apart is None else parts, dim=1), grad_query, grad_scores


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    projected, query, bias, keep, *groups, ctx.triton = inputs
    ctx.has_bias, ctx.out_shape = bias is not None, output[0].shape
    ctx.save_for_backward(projected, query, output[1], keep, *groups)
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, grad_out: Tensor | None, grad_weights: Tensor | None) -> tuple[Any, ...]:
    saved = projected, query, *_ = ctx.saved_tensors
    if grad_out is None:
        grad_out = projected.new_zeros(ctx.out_shape)
    if torch.is_grad_enabled():
        grad_projected, grad_query, grad_bias = _scatter_backward(saved, grad_out, grad_weights)
    else:
        grad_projected, grad_query, grad_bias = attend_backward(*saved, grad_out, grad_weights, ctx.triton)
    return (
        grad_projected,
        None if query is None else grad_query,
        grad_bias if ctx.has_bias else None,
        *[None] * 6,
    )


attend.register_autograd(_differentiate, setup_context=_save)
