"""Attention over grouped edges on a CPU, compiled for each shape of head.

One thread does all the work of a node, in the order of its edges, so the number of threads changes no bit of
the result. The functions here trust their arguments: the layer checks them.
"""

from functools import cache
from typing import Any

import numba
import torch
from torch import Tensor

from sgtgeo.nn.kernels.launch import compile_kernel, launch
from sgtgeo.nn.kernels.memory import allocate
from sgtgeo.nn.kernels.simd import exp, filled, head_dots, integers, maximum, prefetch, rows, take_ticket

# Work is counted in edges. Reading and writing a node's own rows costs about as much as four of them.
_NODE_COST = 4
_SHARE = 2048
_LOOKAHEAD = 8
# Wider rows no longer fit in registers and are slow to compile, so their heads take turns.
_LANES = 128


@numba.njit
def _first_node(ptr: Any, num_nodes: int, work: int) -> int:
    low, high = 0, num_nodes
    while low < high:
        middle = (low + high) >> 1
        if ptr[middle] + _NODE_COST * middle < work:
            low = middle + 1
        else:
            high = middle
    return low


@numba.njit
def _next_share(arguments: Any) -> tuple[int, int]:
    """A range of nodes for this thread. It may be empty, and starts at ``num_nodes`` once none is left."""
    work, num_nodes, ptr = take_ticket(arguments) * _SHARE, arguments[2], integers(arguments, 2)
    return _first_node(ptr, num_nodes, work), _first_node(ptr, num_nodes, work + _SHARE)


def _run(build: Any, ptr: Tensor, links: Tensor, *matrices: Tensor) -> None:
    num_nodes, (_, heads, channels) = len(ptr) - 1, matrices[0].shape
    together = max(n for n in range(1, heads + 1) if heads % n == 0 and (n == 1 or n * channels <= _LANES))
    dtype = str(matrices[0].dtype).removeprefix("torch.")
    kernel = build(together, together * channels, dtype, "float64" if dtype == "float64" else "float32")
    parallel = len(links) + _NODE_COST * num_nodes > 2 * _SHARE
    for first in range(0, heads, together):
        parts = matrices if together == heads else [part[:, first : first + together] for part in matrices]
        launch(kernel, 0, num_nodes, ptr, links, *parts, parallel=parallel)


@cache
def _group_kernel() -> Any:
    def group(arguments: Any) -> None:
        num_nodes, num_edges = arguments[0], arguments[2]
        nodes, neighbours = integers(arguments, 2), integers(arguments, 3)
        ptr, links = integers(arguments, 4), integers(arguments, 5)
        for edge in range(num_edges):
            ptr[nodes[edge] + 1] += 1
        start = 0
        for node in range(1, num_nodes + 1):
            ptr[node], start = start, start + ptr[node]
        for edge in range(num_edges):
            slot = ptr[nodes[edge] + 1]
            ptr[nodes[edge] + 1] = slot + 1
            links[2 * slot], links[2 * slot + 1] = neighbours[edge], edge

    return compile_kernel(group)


def group_edges(nodes: Tensor, neighbours: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """A stable counting sort."""
    ptr, links = nodes.new_zeros(num_nodes + 1), allocate(nodes, (len(nodes), 2))
    launch(_group_kernel(), num_nodes, len(nodes), nodes, neighbours, ptr, links, parallel=False)
    return ptr, links


@cache
def _forward_kernel(heads: int, width: int, dtype: str, exact: str) -> Any:
    scale, lowest = (width // heads) ** -0.5, torch.finfo(getattr(torch, exact)).min

    def forward(arguments: Any) -> None:
        num_nodes, ptr, links = arguments[2], integers(arguments, 2), integers(arguments, 3)
        query, key = rows(arguments, 4, width, dtype), rows(arguments, 5, width, dtype)
        value, bias = rows(arguments, 6, width, dtype), rows(arguments, 7, heads, exact)
        keep, out = rows(arguments, 8, heads, exact), rows(arguments, 9, width, dtype)
        weights = rows(arguments, 10, heads, exact)
        last_slot, first = ptr[num_nodes] - 1, 0
        while first < num_nodes:
            first, stop = _next_share(arguments)
            for target in range(first, stop):
                own, top = query[target], filled(weights, lowest)
                for slot in range(ptr[target], ptr[target + 1]):
                    ahead = 2 * min(slot + _LOOKAHEAD, last_slot)
                    prefetch(key, links[ahead])
                    prefetch(value, links[ahead])
                    prefetch(weights, links[ahead + 1])
                    prefetch(bias, links[ahead + 1])
                    source, edge = links[2 * slot], links[2 * slot + 1]
                    score = head_dots(own, key[source], heads) * scale + bias[edge]
                    weights[edge] = score
                    top = maximum(top, score)
                total = filled(weights, 0)
                for slot in range(ptr[target], ptr[target + 1]):
                    edge = links[2 * slot + 1]
                    weight = exp(weights[edge] - top)
                    weights[edge] = weight
                    total += weight
                # The top score adds 1, so the total is lower only if every edge is masked.
                share, mixed = 1 / maximum(total, 1), filled(out, 0)
                for slot in range(ptr[target], ptr[target + 1]):
                    source, edge = links[2 * slot], links[2 * slot + 1]
                    weight = weights[edge] * share
                    weights[edge] = weight
                    mixed += weight * keep[edge] * value[source]
                out[target] = mixed

    return compile_kernel(forward, heads, width, dtype)


@cache
def _target_kernel(heads: int, width: int, dtype: str, exact: str) -> Any:
    scale = (width // heads) ** -0.5

    def backward_targets(arguments: Any) -> None:
        num_nodes, ptr, links = arguments[2], integers(arguments, 2), integers(arguments, 3)
        key, value = rows(arguments, 4, width, dtype), rows(arguments, 5, width, dtype)
        weights, keep = rows(arguments, 6, heads, exact), rows(arguments, 7, heads, exact)
        grad_out, grad_weights = rows(arguments, 8, width, dtype), rows(arguments, 9, heads, exact)
        grad_query, grad_scores = rows(arguments, 10, width, dtype), rows(arguments, 11, heads, exact)
        last_slot, first = ptr[num_nodes] - 1, 0
        while first < num_nodes:
            first, stop = _next_share(arguments)
            for target in range(first, stop):
                own, mean = grad_out[target], filled(weights, 0)
                for slot in range(ptr[target], ptr[target + 1]):
                    ahead = 2 * min(slot + _LOOKAHEAD, last_slot)
                    prefetch(key, links[ahead])
                    prefetch(value, links[ahead])
                    prefetch(weights, links[ahead + 1])
                    prefetch(grad_scores, links[ahead + 1])
                    source, edge = links[2 * slot], links[2 * slot + 1]
                    grad = head_dots(own, value[source], heads) * keep[edge] + grad_weights[edge]
                    grad_scores[edge] = grad
                    mean += weights[edge] * grad
                total = filled(grad_query, 0)
                for slot in range(ptr[target], ptr[target + 1]):
                    source, edge = links[2 * slot], links[2 * slot + 1]
                    grad = weights[edge] * (grad_scores[edge] - mean)
                    grad_scores[edge] = grad
                    total += grad * key[source]
                grad_query[target] = total * scale

    return compile_kernel(backward_targets, heads, width, dtype)


@cache
def _source_kernel(heads: int, width: int, dtype: str, exact: str) -> Any:
    scale = (width // heads) ** -0.5

    def backward_sources(arguments: Any) -> None:
        num_nodes, ptr, links = arguments[2], integers(arguments, 2), integers(arguments, 3)
        query, grad_out = rows(arguments, 4, width, dtype), rows(arguments, 5, width, dtype)
        weights, keep = rows(arguments, 6, heads, exact), rows(arguments, 7, heads, exact)
        grad_scores = rows(arguments, 8, heads, exact)
        grad_key, grad_value = rows(arguments, 9, width, dtype), rows(arguments, 10, width, dtype)
        last_slot, first = ptr[num_nodes] - 1, 0
        while first < num_nodes:
            first, stop = _next_share(arguments)
            for source in range(first, stop):
                key_total, value_total = filled(grad_key, 0), filled(grad_value, 0)
                for slot in range(ptr[source], ptr[source + 1]):
                    ahead = 2 * min(slot + _LOOKAHEAD, last_slot)
                    prefetch(query, links[ahead])
                    prefetch(grad_out, links[ahead])
                    prefetch(weights, links[ahead + 1])
                    prefetch(grad_scores, links[ahead + 1])
                    target, edge = links[2 * slot], links[2 * slot + 1]
                    key_total += grad_scores[edge] * query[target]
                    value_total += weights[edge] * keep[edge] * grad_out[target]
                grad_key[source] = key_total * scale
                grad_value[source] = value_total

    return compile_kernel(backward_sources, heads, width, dtype)


def forward(ptr: Tensor, links: Tensor, *matrices: Tensor) -> None:
    """From query, key, value, bias and keep, fills out and weights."""
    _run(_forward_kernel, ptr, links, *matrices)


def backward_targets(ptr: Tensor, links: Tensor, *matrices: Tensor) -> None:
    """From key, value, weights, keep, grad_out and grad_weights, fills grad_query and grad_scores."""
    _run(_target_kernel, ptr, links, *matrices)


def backward_sources(ptr: Tensor, links: Tensor, *matrices: Tensor) -> None:
    """From query, grad_out, weights, keep and grad_scores, fills grad_key and grad_value."""
    _run(_source_kernel, ptr, links, *matrices)
