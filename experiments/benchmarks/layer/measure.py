"""Time, peak memory and memory traffic on one graph."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from experiments.benchmarks.layer.graphs import Graph
from experiments.benchmarks.layer.layers import CHANNELS, HEADS, Contender
from sgtgeo.nn.kernels.memory import allocate
from sgtgeo.nn.kernels.ops import attend, group_edges

_TURNS = 5
_BEYOND_CACHES = 2**30
_SECONDS_IN_TURN = 0.08
_SLOW_MS = 500

Job = Callable[[], object]


def measure(
    graph: Graph, layers: dict[str, Contender], device: torch.device, room: float, parts: bool = True
) -> list[dict[str, Any]]:
    """A row for each layer that fits into ``room`` bytes. With ``parts`` the first layer's row has those too."""
    layers = {name: layer for name, layer in layers.items() if 4 * layer.floats(graph) <= room}
    if not layers:
        return []
    graph = Graph(graph.edge_index.to(device), graph.batch.to(device))
    num_nodes, num_edges = len(graph.batch), graph.edge_index.size(1)
    x = torch.randn(num_nodes, CHANNELS, device=device, requires_grad=True)
    bias = torch.randn(num_edges, device=device, requires_grad=True)
    grad = torch.randn_like(x)

    def train(layer: Contender) -> object:
        inputs = [x, bias, *layer.module.parameters()]
        return torch.autograd.grad(layer.call(x, graph, bias), inputs, grad, allow_unused=True)

    jobs: dict[Any, Job] = {}
    for name, layer in layers.items():
        jobs[name, "forward_ms"] = torch.no_grad()(partial(layer.call, x, graph, bias))
        jobs[name, "train_ms"] = partial(train, layer)
    rows = {name: {"layer": name, "nodes": num_nodes, "edges": num_edges} for name in layers}
    for (name, column), milliseconds in _take_turns(jobs, device).items():
        rows[name][column] = milliseconds
    for name, row in rows.items():
        row["peak_mib"] = _peak_bytes(jobs[name, "train_ms"], device) / 2**20
    first, *others = rows.values()
    return [first | (_parts(x, graph) if parts else {}), *others]


def _parts(x: Tensor, graph: Graph) -> dict[str, float]:
    """The projections alone, forward and backward; the forward kernel alone; and a plain read of memory."""
    num_nodes, num_edges = len(x), graph.edge_index.size(1)
    shapes = [(3 * CHANNELS, CHANNELS), (3 * CHANNELS,)]
    inputs = [x, *(x.new_empty(shape).normal_(std=0.05).requires_grad_() for shape in shapes)]
    projected = linear(*inputs).detach()
    edges = *group_edges(graph.edge_index, num_nodes, num_nodes, True), None, None
    bias, large = x.new_zeros(num_edges, HEADS), allocate(x, (_BEYOND_CACHES // 4,)).fill_(1)
    jobs: dict[str, Job] = {
        "projections_ms": lambda: torch.autograd.grad(linear(*inputs), inputs, projected),
        "kernel_ms": lambda: attend(projected.view(num_nodes, 3, HEADS, -1), None, bias, None, *edges, x.is_cuda),
        "read": large.sum,
    }
    times = _take_turns(jobs, x.device)
    # An edge touches a key, a value, a bias, a weight and two int64; a node its query and its output.
    touched = num_edges * (8 * CHANNELS + 8 * HEADS + 16) + num_nodes * 8 * CHANNELS
    memory = large.nbytes / times.pop("read") / 1e6
    return times | {"kernel_gb_s": touched / times["kernel_ms"] / 1e6, "memory_gb_s": memory}


def _take_turns(jobs: dict[Any, Job], device: torch.device) -> dict[Any, float]:
    """Milliseconds for each job: the median of its quickest turn, so that a disturbance spoils one turn."""
    best = dict.fromkeys(jobs, float("inf"))
    for turn in range(_TURNS):
        for name, job in jobs.items():
            if turn >= 2 and best[name] > _SLOW_MS:
                continue
            seconds: list[float] = []
            while sum(seconds) < _SECONDS_IN_TURN:
                start = time.perf_counter()
                job()
                if device.type == "cuda":
                    torch.cuda.synchronize(device)
                seconds.append(time.perf_counter() - start)
            best[name] = min(best[name], 1000 * statistics.median(seconds))
    return best


def _peak_bytes(job: Job, device: torch.device) -> int:
    """The most that torch's allocator holds at once, beyond the inputs."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        job()
        return torch.cuda.max_memory_allocated(device) - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        job()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())))
