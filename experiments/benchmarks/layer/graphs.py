"""The graphs to measure on: batches of real span graphs, and synthetic ones of any size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

import sgtgeo
from sgtgeo.graph import ToSpanGraph

_FILES = {"GENIA": "genia/dev.jsonlines", "BC5CDR": "bc5cdr/CDR_DevelopmentSet.PubTator.txt"}
_SIZES = {"100k": 100_000, "1M": 1_000_000, "3M": 3_000_000, "10M": 10_000_000}
_DEGREE = 10
_DOCUMENTS = 200


@dataclass(frozen=True)
class Graph:
    """``batch`` is ``[num_nodes]``: the document of each node, in rising order."""

    edge_index: Tensor
    batch: Tensor


def catalogue(corpora: Path | None, encoder: str) -> Iterator[tuple[str, Callable[[], Graph]]]:
    """Each graph's name, with a function that builds it."""
    if corpora is not None:
        genia = partial(span_graphs, corpora / _FILES["GENIA"], encoder, "sparse", _DOCUMENTS)
        parsed = partial(genia, tuple(sorted(corpora.glob("genia/trees/dev*"))))
        for count in (2, 16, 64):
            yield f"GENIA trees, {count} documents", partial(_first, parsed, count)
        for count in (16, 32):
            yield f"GENIA low degree, {count} documents", partial(_first, lambda: _low_degree(genia()), count)
        for corpus, file in _FILES.items():
            for variant, count in [("sparse", 32), ("same", 32), ("full", 4)]:
                graphs = partial(span_graphs, corpora / file, encoder, variant, count)
                yield f"{corpus} {variant}, {count} documents", partial(_first, graphs, count)
        for label, size in _SIZES.items():
            yield f"GENIA repeated, {label}", partial(lambda edges: repeat(genia(), edges), size)
    for family, exponent in [("random", 1), ("power law", 4)]:
        for label, size in _SIZES.items():
            yield f"{family}, {label}", partial(_synthetic, size, exponent)


@cache
def span_graphs(file: Path, encoder: str, variant: str, count: int, trees: tuple[Path, ...] = ()) -> list[Data]:
    """Of the first ``count`` documents, with every edge listed, and with the paper's candidates if there are trees."""
    settings = {"graph": variant, "candidates": "trees" if trees else "runs"}
    builder = ToSpanGraph(encoder, settings=settings, trees=trees)
    graphs = []
    for document in islice(sgtgeo.read(file), count):
        for data in builder.sections(document, None):
            nodes = torch.arange(data.num_nodes)
            edge_index = torch.cartesian_prod(nodes, nodes).t().flip(0) if variant == "full" else data.edge_index
            graphs.append(Data(edge_index=edge_index.long(), num_nodes=data.num_nodes))
    return graphs


def _first(graphs: Callable[[], list[Data]], count: int) -> Graph:
    return join(graphs()[:count])


def _low_degree(graphs: list[Data]) -> list[Data]:
    """Those with about 8 edges a node, where the projections weigh most."""
    return [graph for graph in graphs if 7.5 <= graph.num_edges / graph.num_nodes < 9]


def join(graphs: list[Data]) -> Graph:
    joined = Batch.from_data_list(graphs)
    return Graph(joined.edge_index, joined.batch)


def repeat(graphs: list[Data], num_edges: int) -> Graph:
    mean = sum(graph.num_edges for graph in graphs) / len(graphs)
    return join(list(islice(cycle(graphs), round(num_edges / mean))))


def _synthetic(num_edges: int, exponent: int) -> Graph:
    """Unsorted edges whose ends are drawn as ``uniform ** exponent``: above 1, degrees follow a power law."""
    generator, num_nodes = torch.Generator().manual_seed(0), num_edges // _DEGREE
    ranks = (torch.rand(2, num_edges, generator=generator, dtype=torch.float64) ** exponent * num_nodes).long()
    return Graph(torch.randperm(num_nodes, generator=generator)[ranks], torch.zeros(num_nodes, dtype=torch.long))
