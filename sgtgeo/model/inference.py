"""Span graphs to entities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch_geometric.data import Batch

from sgtgeo.document import Entity
from sgtgeo.graph import SpanGraphData
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.decoding import select_spans
from sgtgeo.model.encoder.precision import autocast
from sgtgeo.model.network import SpanModel, SpanScores
from sgtgeo.model.scheme import Scheme

Item = TypeVar("Item")

BATCH_TOKENS = 8192


def by_token_count(items: Iterable[tuple[Item, int]], max_tokens: int) -> Iterator[list[Item]]:
    """Consecutive items in batches of at most ``max_tokens``; a larger item is a batch of its own."""
    batch: list[Item] = []
    filled = 0
    for item, tokens in items:
        if batch and filled + tokens > max_tokens:
            yield batch
            batch, filled = [], 0
        batch.append(item)
        filled += tokens
    if batch:
        yield batch


@torch.inference_mode()
def find_entities(
    model: SpanModel,
    scheme: Scheme,
    graphs: Sequence[SpanGraphData],
    *,
    calibration: Calibration,
    threshold: float,
    precision: str,
    attention: bool = False,
) -> list[list[Entity]]:
    """Each graph's entities with a probability of at least ``threshold``, their ``text`` not yet filled in."""
    entities: list[list[Entity]] = [[] for _ in graphs]
    if not graphs:
        return entities
    device = model.classifier.weight.device
    batch = Batch.from_data_list(list(graphs)).to(device)
    with autocast(precision, device):
        scores = model(batch)
    probabilities = calibration(scores.logits)
    rows, labels = (probabilities >= threshold).nonzero().unbind(1)
    ranked, order = probabilities[rows, labels].sort(descending=True, stable=True)
    rows, labels = rows[order], labels[order]
    kept = list(select_spans(scores.words[rows].tolist(), nested=scheme.nested, multi_label=scheme.multi_label))
    rows, labels, ranked = rows[kept], labels[kept], ranked[kept]

    attended = _attended(model, batch, scores, rows) if attention else {}
    word_stops = torch.tensor([len(graph.word_offsets) for graph in graphs], device=device).cumsum(0)
    owners = torch.searchsorted(word_stops, scores.words[rows, 0], right=True)
    columns = (owners, rows, _characters(batch, scores.words[rows]), labels, ranked)
    for owner, row, (start, end), label, score in zip(*(column.tolist() for column in columns), strict=True):
        looked_at = tuple(attended.get(row, ()))
        entities[owner].append(Entity(start, end, scheme.labels[label], score=score, attention=looked_at))
    return entities


def _characters(batch: Batch, words: Tensor) -> Tensor:
    """``[num_spans, 2]`` character ranges from first and last words."""
    return torch.stack([batch.word_offsets[words[:, 0], 0], batch.word_offsets[words[:, 1], 1]], dim=1)


def _attended(
    model: SpanModel, batch: Batch, scores: SpanScores, rows: Tensor
) -> dict[int, list[tuple[int, int, float]]]:
    """The other spans that each of ``rows`` attended to, strongest first, as the mean over layers and heads."""
    attended: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
    graph = scores.graph
    if model.graph is None or graph is None or scores.features is None or not graph.edge_index.numel():
        return attended
    weights = model.graph.attention(scores.features, graph.edge_index, graph.edge_attr).mean(dim=(0, 2))
    source, target = graph.nodes[graph.edge_index]
    edges = (torch.isin(target, rows) & (source != target)).nonzero().flatten()
    edges = edges[weights[edges].argsort(descending=True, stable=True)]
    ranges = _characters(batch, batch.span_words[source[edges]]).tolist()
    for node, (start, end), weight in zip(target[edges].tolist(), ranges, weights[edges].tolist(), strict=True):
        attended[node].append((start, end, weight))
    return attended
