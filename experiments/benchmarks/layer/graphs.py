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
from sgtgeo.settings import Settings

_FILES = {"GENIA": "genia/dev.jsonlines", "BC5CDR": "bc5cdr/CDR_DevelopmentSet.PubTator.txt"}
_SIZES = {"100k": 100_000, "1M": 1_000_000, "3M": 3_000_000, "10M": 10_000_000}
_DEGREE = 10


@dataclass(frozen=True)
class Graph:
    """``batch`` is ``[num_nodes]``: the document of each node, in rising order."""

    edge_index: Tensor
    batch: Tensor


def catalogue(corpora: Path | None, encoder: str) -> Iterator[tuple[str, Callable[[], Graph]]]:
    """Each graph's name, with a function that builds it."""
    if corpora is not None:
        spans = partial(_span_graphs, corpora, encoder)
        for count in (2, 16, 64):
            yield f"GENIA trees, {count} documents", lambda n=count: _join(spans("GENIA", "sparse", True)[:n])
        for count in (16, 32):
            name = f"GENIA low degree, {count} documents"
            yield name, lambda n=count: _join(_low_degree(spans("GENIA", "sparse", False))[:n])
        for corpus in _FILES:
            for variant, count in [("sparse", 32), ("same", 32), ("full", 4)]:
                name = f"{corpus} {variant}, {count} documents"
                yield name, lambda c=corpus, v=variant, n=count: _join(spans(c, v, False)[:n])
        for label, size in _SIZES.items():
            yield f"GENIA repeated, {label}", lambda size=size: _repeat(spans("GENIA", "sparse", True), size)
    for family, exponent in [("random", 1), ("power law", 4)]:
        for label, size in _SIZES.items():
            yield f"{family}, {label}", partial(_synthetic, size, exponent)


@cache
def _span_graphs(corpora: Path, encoder: str, corpus: str, variant: str, trees: bool) -> list[Data]:
    """The first documents of the development set, with the paper's candidates if ``trees``."""
    settings = Settings(encoder=encoder, graph=variant, candidates="trees" if trees else "runs")
    builder = ToSpanGraph(settings=settings, trees=sorted(corpora.glob("genia/trees/dev*")) * trees)
    graphs = []
    for data in map(builder, islice(sgtgeo.read(corpora / _FILES[corpus]), 4 if variant == "full" else 200)):
        if variant == "full":
            data.edge_index = torch.cartesian_prod(*[torch.arange(data.num_nodes)] * 2).t().flip(0)
        graphs.append(Data(edge_index=data.edge_index, num_nodes=data.num_nodes))
    return graphs


def _low_degree(graphs: list[Data]) -> list[Data]:
    """Those with about 8 edges a node, where the projections weigh most."""
    return [graph for graph in graphs if 7.5 <= graph.num_edges / graph.num_nodes < 9]


def _join(graphs: list[Data]) -> Graph:
    joined = Batch.from_data_list(graphs)
    return Graph(joined.edge_index, joined.batch)


def _repeat(graphs: list[Data], num_edges: int) -> Graph:
    mean = sum(graph.num_edges for graph in graphs) / len(graphs)
    return _join(list(islice(cycle(graphs), round(num_edges / mean))))


def _synthetic(num_edges: int, exponent: int) -> Graph:
    """Unsorted edges whose ends are drawn as ``uniform ** exponent``: above 1, degrees follow a power law."""
    generator, num_nodes = torch.Generator().manual_seed(0), num_edges // _DEGREE
    ranks = (torch.rand(2, num_edges, generator=generator, dtype=torch.float64) ** exponent * num_nodes).long()
    return Graph(torch.randperm(num_nodes, generator=generator)[ranks], torch.zeros(num_nodes, dtype=torch.long))
