"""Step 2: the layer, forward and backward, beside scatter-softmax and ``TransformerConv``."""

from collections.abc import Iterator

import torch

from experiments.benchmarks.layer.graphs import join, repeat, span_graphs
from experiments.benchmarks.layer.layers import contenders
from experiments.benchmarks.layer.measure import measure
from experiments.gpu.inputs import ENCODER
from experiments.gpu.task import Result, Setup
from sgtgeo.device import choose_device

_DOCUMENTS = {"sparse": 32, "same": 32, "full": 4}
# A batch of documents is too small to fill a GPU, so it is also repeated up to so many edges.
_EDGES = (1_000_000, 4_000_000)


def compare(setup: Setup, variant: str) -> Iterator[Result]:
    """A result for each graph and layer. Those that would not fit in memory are left out."""
    device = choose_device()
    graphs = span_graphs(setup.bc5cdr.splits["dev"], ENCODER, variant, 1 if setup.small else _DOCUMENTS[variant])
    layers = {name: layer for name, layer in contenders(device).items() if name not in ("compiled", "dense")}
    room = 0.8 * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else float("inf")
    for graph in [join(graphs), *(repeat(graphs, edges) for edges in _EDGES if not setup.small)]:
        rows = measure(graph, layers, device, room, parts=False)
        rival = {row["layer"]: row["train_ms"] for row in rows}.get("TransformerConv")
        for row in rows:
            row["times_transformer_conv"] = rival and rival / row["train_ms"]
            yield {name: round(value, 3) if isinstance(value, float) else value for name, value in row.items()}
