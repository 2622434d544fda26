# mypy: allow-untyped-defs, allow-incomplete-defs
"""The kernels of ``cpu`` in Triton, with the same arguments. One program does one head of one node.

There are no atomics, so the result is deterministic. A program never reads what it has written, since its
warps are not in step: the second pass over a node's edges computes their scores again.
"""

from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK_EDGES = 16
_WARPS = 2


@triton.jit
def _edges(links, first, stop, block_edges: tl.constexpr):
    """For a block of slots: their neighbours, their edges, and which of them lie before ``stop``."""
    slots = first + tl.arange(0, block_edges)
    live = slots < stop
    neighbours = tl.load(links + 2 * slots, mask=live, other=0)
    return neighbours, tl.load(links + 2 * slots + 1, mask=live, other=0), live


@triton.jit
def _gather(matrix, stride, nodes, live, columns, inside):
    return tl.load(matrix + nodes[:, None] * stride + columns, mask=live[:, None] & inside, other=0)


@triton.jit
def _per_edge(matrix, stride, edges, live):
    return tl.load(matrix + edges * stride + tl.program_id(1), mask=live, other=0)


@triton.jit
def _head(channels: tl.constexpr, block_channels: tl.constexpr):
    """This program's columns, ``[1, block_channels]``, and which of them are not padding."""
    lanes = tl.arange(0, block_channels)[None, :]
    return tl.program_id(1) * channels + lanes, lanes < channels


@triton.jit
def _node(ptr):
    node = tl.program_id(0).to(tl.int64)
    return node, tl.load(ptr + node), tl.load(ptr + node + 1)


@triton.jit
def _forward(
    ptr,
    links,
    query,
    query_stride,
    key,
    key_stride,
    value,
    value_stride,
    bias,
    bias_stride,
    keep,
    keep_stride,
    out,
    out_stride,
    weights,
    weights_stride,
    channels: tl.constexpr,
    block_channels: tl.constexpr,
    block_edges: tl.constexpr,
):
    exact = weights.dtype.element_ty
    target, start, stop = _node(ptr)
    columns, inside = _head(channels, block_channels)
    own = tl.load(query + target * query_stride + columns, mask=inside, other=0).to(exact) * channels**-0.5

    top, total, first = tl.full([], float("-inf"), exact), tl.zeros([], exact), start
    while first < stop:
        sources, edges, live = _edges(links, first, stop, block_edges)
        keys = _gather(key, key_stride, sources, live, columns, inside).to(exact)
        scores = tl.sum(own * keys, axis=1) + _per_edge(bias, bias_stride, edges, live)
        scores = tl.where(live, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=0))
        total = total * tl.exp(top - _finite(new_top)) + tl.sum(tl.exp(scores - _finite(new_top)), axis=0)
        top = new_top
        first += block_edges

    # The top score adds 1, so the total is lower only if every edge is masked.
    share = 1 / tl.where(total < 1, 1, total)
    mixed, first = tl.zeros([block_edges, block_channels], exact), start
    while first < stop:
        sources, edges, live = _edges(links, first, stop, block_edges)
        keys = _gather(key, key_stride, sources, live, columns, inside).to(exact)
        scores = tl.sum(own * keys, axis=1) + _per_edge(bias, bias_stride, edges, live)
        weight = tl.exp(tl.where(live, scores, float("-inf")) - _finite(top)) * share
        tl.store(weights + edges * weights_stride + tl.program_id(1), weight, mask=live)
        values = _gather(value, value_stride, sources, live, columns, inside).to(exact)
        mixed += (weight * _per_edge(keep, keep_stride, edges, live))[:, None] * values
        first += block_edges
    tl.store(out + target * out_stride + columns, tl.sum(mixed, axis=0)[None, :], mask=inside)


@triton.jit
def _finite(top):
    return tl.where(top == float("-inf"), 0, top)


@triton.jit
def _backward_targets(
    ptr,
    links,
    key,
    key_stride,
    value,
    value_stride,
    weights,
    weights_stride,
    keep,
    keep_stride,
    grad_out,
    grad_out_stride,
    grad_weights,
    grad_weights_stride,
    grad_query,
    grad_query_stride,
    grad_scores,
    grad_scores_stride,
    channels: tl.constexpr,
    block_channels: tl.constexpr,
    block_edges: tl.constexpr,
):
    exact = weights.dtype.element_ty
    target, start, stop = _node(ptr)
    columns, inside = _head(channels, block_channels)
    own = tl.load(grad_out + target * grad_out_stride + columns, mask=inside, other=0).to(exact)

    mean, total = tl.zeros([], exact), tl.zeros([block_edges, block_channels], exact)
    for mean_is_known in tl.static_range(2):
        first = start
        while first < stop:
            sources, edges, live = _edges(links, first, stop, block_edges)
            values = _gather(value, value_stride, sources, live, columns, inside).to(exact)
            grad = tl.sum(own * values, axis=1) * _per_edge(keep, keep_stride, edges, live)
            grad += _per_edge(grad_weights, grad_weights_stride, edges, live)
            weight = _per_edge(weights, weights_stride, edges, live)
            if mean_is_known:
                grad = weight * (grad - mean)
                tl.store(grad_scores + edges * grad_scores_stride + tl.program_id(1), grad, mask=live)
                total += grad[:, None] * _gather(key, key_stride, sources, live, columns, inside).to(exact)
            else:
                mean += tl.sum(weight * grad, axis=0)
            first += block_edges
    result = tl.sum(total, axis=0)[None, :] * channels**-0.5
    tl.store(grad_query + target * grad_query_stride + columns, result, mask=inside)


@triton.jit
def _backward_sources(
    ptr,
    links,
    query,
    query_stride,
    grad_out,
    grad_out_stride,
    weights,
    weights_stride,
    keep,
    keep_stride,
    grad_scores,
    grad_scores_stride,
    grad_key,
    grad_key_stride,
    grad_value,
    grad_value_stride,
    channels: tl.constexpr,
    block_channels: tl.constexpr,
    block_edges: tl.constexpr,
):
    exact = weights.dtype.element_ty
    source, first, stop = _node(ptr)
    columns, inside = _head(channels, block_channels)

    key_total = tl.zeros([block_edges, block_channels], exact)
    value_total = tl.zeros([block_edges, block_channels], exact)
    while first < stop:
        targets, edges, live = _edges(links, first, stop, block_edges)
        queries = _gather(query, query_stride, targets, live, columns, inside).to(exact)
        key_total += _per_edge(grad_scores, grad_scores_stride, edges, live)[:, None] * queries
        weight = _per_edge(weights, weights_stride, edges, live) * _per_edge(keep, keep_stride, edges, live)
        value_total += weight[:, None] * _gather(grad_out, grad_out_stride, targets, live, columns, inside).to(exact)
        first += block_edges
    result = tl.sum(key_total, axis=0)[None, :] * channels**-0.5
    tl.store(grad_key + source * grad_key_stride + columns, result, mask=inside)
    tl.store(grad_value + source * grad_value_stride + columns, tl.sum(value_total, axis=0)[None, :], mask=inside)


def _constants(channels: int) -> dict[str, int]:
    return {
        "channels": channels,
        "block_channels": triton.next_power_of_2(channels),
        "block_edges": _BLOCK_EDGES,
    }


def _run(kernel: triton.KernelInterface, ptr: Tensor, links: Tensor, *matrices: Tensor) -> None:
    if not ptr.is_cuda and not triton.knobs.runtime.interpret:
        raise ValueError(f"backend='triton' runs on CUDA, but x is on {ptr.device}. Use backend='auto'.")
    _, heads, channels = matrices[0].shape
    arguments = [part for matrix in matrices for part in (matrix, matrix.stride(0))]
    if len(ptr) > 1:
        with torch.cuda.device_of(ptr):
            kernel[len(ptr) - 1, heads](ptr, links, *arguments, **_constants(channels), num_warps=_WARPS)


forward = partial(_run, _forward)
backward_targets = partial(_run, _backward_targets)
backward_sources = partial(_run, _backward_sources)
