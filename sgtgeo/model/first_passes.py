"""A scorer's first passes over documents, as graphs that stand on their own."""

import copy
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch_geometric.data import Batch

from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.edges import EdgeRules, build_edges
from sgtgeo.graph.first_pass import ScoredNodes, Words
from sgtgeo.graph.positions import edge_offsets
from sgtgeo.model.inference import in_batches
from sgtgeo.model.network import SpanModel, collate
from sgtgeo.model.refiners.proposals import PLAUSIBLE_LOGIT
from sgtgeo.model.refiners.stacked import Spans
from sgtgeo.model.scores import FirstPass
from sgtgeo.model.tensor_buffer import TensorBuffer


def first_passes(
    model: SpanModel, documents: Iterable[Iterable[SpanGraphData]], lowest: float = PLAUSIBLE_LOGIT
) -> Iterator[list[SpanGraphData]]:
    """For each document's sections, copies with ``logits``, ``x`` and ``is_candidate``, and with no edges.

    The nodes are the candidates, and all other spans that have a logit over ``lowest``.
    """
    done: list[SpanGraphData] = []
    for items in in_batches(model, documents):
        sections = [item for item in items if item is not None]
        scored = iter(_scored(model, sections, lowest) if sections else ())
        for item in items:
            if item is None:
                yield done
                done = []
            else:
                done.append(next(scored))


@torch.no_grad()
def _scored(model: SpanModel, sections: Sequence[SpanGraphData], lowest: float) -> list[SpanGraphData]:
    batch = collate(sections)
    inputs = model.prepare(batch)
    scores = model(TensorBuffer(inputs).open(model.encoder.device))
    assert scores.words is not None
    nodes, _, words = Spans.of(batch, inputs.spans).scored(FirstPass(scores.logits, scores.words), lowest)
    graphs, starts = [], batch.word_offsets_ptr.numpy()
    for section, start, stop in zip(sections, starts, starts[1:], strict=False):
        own, graph = nodes.take(np.arange(*nodes.first.searchsorted([start, stop]))), copy.copy(section)
        del graph.edge_index, graph.edge_type, graph.edge_attr
        arrays = {
            "span_words": np.stack([own.first, own.last], axis=1) - start,
            "span_phrase": np.unique(own.phrase, return_inverse=True)[1],
            "is_candidate": own.is_candidate,
            "logits": own.logits,
            "x": own.vectors(words),
        }
        graph.stores[0].update({name: torch.from_numpy(array) for name, array in arrays.items()}, num_nodes=len(own))
        graphs.append(graph)
    return graphs


def blank_pass(graph: SpanGraphData, num_labels: int, channels: int) -> SpanGraphData:
    """The first pass over a text with no words."""
    graph.logits, graph.x, graph.is_candidate = (
        torch.empty(0, num_labels),
        torch.empty(0, channels),
        torch.empty(0, dtype=torch.bool),
    )
    return graph


def scored_nodes(graph: SpanGraphData) -> ScoredNodes:
    """Those of one section's first pass. ``rows`` are their places in it."""
    names = ("word_sentence", "word_form", "word_shape", "sentence_start")
    words = Words(np.zeros(len(graph.word_sentence), dtype=np.int64), *(graph[name].numpy() for name in names))
    first, last = graph.span_words.numpy().T
    rows, nearest = np.arange(len(first)), np.empty((len(first), 0), dtype=np.int64)
    phrase, is_candidate, logits = (graph[name].numpy() for name in ("span_phrase", "is_candidate", "logits"))
    return ScoredNodes(first, last, words.sentence[first], phrase, words, rows, is_candidate, logits, nearest)


def whole_graph(sections: Sequence[SpanGraphData], rules: EdgeRules) -> SpanGraphData:
    """A document's graph from its sections' ``first_passes``, with the nested and identical edges within each."""
    phrases = 0
    for section in sections:
        nodes = scored_nodes(section)
        edge_index, edge_type = build_edges(nodes, rules)
        edges = {"edge_index": torch.from_numpy(edge_index), "edge_type": torch.from_numpy(edge_type)}
        offsets = edge_offsets(nodes, nodes.words.sentence_start, edge_index)
        section.stores[0].update(edges, edge_attr=offsets, span_phrase=section.span_phrase + phrases)
        phrases += len(nodes)
    if len(sections) == 1:
        return sections[0]
    joined = Batch.from_data_list(list(sections)).to_dict()
    return SpanGraphData(**{name: value for name, value in joined.items() if name not in ("batch", "ptr")})
