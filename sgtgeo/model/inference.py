"""The one way to run a model over documents: batches of graphs in, entities out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from sgtgeo.document import Entity
from sgtgeo.graph import SpanGraphData
from sgtgeo.model.decoding import Decoder, characters
from sgtgeo.model.loader import ahead, by_token_count
from sgtgeo.model.network import Inputs, SpanModel, collate
from sgtgeo.model.scores import Attention
from sgtgeo.model.tensor_buffer import HOST, TensorBuffer

Item = TypeVar("Item")

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 8192, 16384


class Found(NamedTuple):
    """One document's entities, their ``text`` not yet filled in, and how many of its sentences got no tree."""

    entities: list[Entity]
    unparsed: int


class _Graphs(NamedTuple):
    """A batch. For each word: its character range, and which of the batch's documents it stands in."""

    inputs: Inputs
    word_offsets: Tensor
    word_document: Tensor


class Work(NamedTuple):
    """``unparsed`` has a count for each document that ends in this batch. One more may have begun."""

    graphs: TensorBuffer[_Graphs] | None
    unparsed: list[int]


def prepare_batches(
    model: SpanModel,
    documents: Iterable[Item],
    graphs_of: Callable[[Item], Iterable[SpanGraphData]],
    tokens_of: Callable[[Item], int],
    workers: int = 0,
) -> Iterator[Work]:
    """The host's part of tagging, lazily. It does not depend on the weights.

    Args:
        graphs_of: A document's sections.
        tokens_of: About how many tokens those have, to share the documents among ``workers``.
    """

    def prepare(share: Iterable[Item]) -> Iterator[Work]:
        return (_prepare(model, items) for items in in_batches(model, map(graphs_of, share)))

    if not workers:
        return prepare(documents)
    shares = by_token_count(((document, 1 + tokens_of(document)) for document in documents), _batch_tokens(model))
    return chain.from_iterable(ahead(lambda share: list(prepare(share)), shares, workers))


def in_batches(model: SpanModel, documents: Iterable[Iterable[SpanGraphData]]) -> Iterator[list[SpanGraphData | int]]:
    """Each document's sections, and to mark its end the number of its sentences with no tree."""
    return by_token_count(_sections(documents), _batch_tokens(model))


def _batch_tokens(model: SpanModel) -> int:
    return _CPU_BATCH_TOKENS if model.encoder.device.type == "cpu" else _GPU_BATCH_TOKENS


def _prepare(model: SpanModel, items: list[SpanGraphData | int]) -> Work:
    graphs, owners, unparsed = [], [], []
    for item in items:
        if isinstance(item, int):
            unparsed.append(item)
        else:
            graphs.append(item)
            owners.append(len(unparsed))
    if not graphs:
        return Work(None, unparsed)
    batch = collate(graphs)
    word_document = torch.tensor(owners)[batch.word_offsets_batch]
    return Work(TensorBuffer(_Graphs(model.prepare(batch), batch.word_offsets, word_document)), unparsed)


@dataclass(frozen=True)
class Finder:
    """Runs a model and decodes its logits.

    A batch waits for the device four times at most: twice for the graph's nodes, and twice for the entities.
    """

    model: SpanModel
    decoder: Decoder
    attention: bool = False

    def __call__(self, batches: Iterable[Work]) -> Iterator[Found]:
        """A result for each document of ``prepare_batches``, in order and a batch at a time."""
        begun: list[Entity] = []
        for graphs, unparsed in batches:
            entities = [begun, *([] for _ in unparsed)]
            for document, entity in self._entities(graphs) if graphs else ():
                entities[document].append(entity)
            begun = entities.pop()
            yield from map(Found, entities, unparsed)

    @torch.inference_mode()
    def _entities(self, buffer: TensorBuffer[_Graphs]) -> list[tuple[int, Entity]]:
        scores = self.model(buffer.open(self.model.encoder.device).inputs)
        rows, labels = (scores.logits >= self.decoder.lowest_logit).nonzero().unbind(1)
        attention = scores.attention() if self.attention and scores.attention else None
        rows, labels, logits, attention = TensorBuffer((rows, labels, scores.logits[rows, labels], attention)).open(
            HOST
        )
        graphs = buffer.open(HOST)
        spans = graphs.inputs.spans[rows]
        kept, entities = self.decoder(spans, labels, logits, graphs.word_offsets)
        if attention is not None:
            attended = _attended(graphs, attention, rows[kept])
            entities = [
                replace(e, attention=attended.get(row, ()))
                for e, row in zip(entities, rows[kept].tolist(), strict=True)
            ]
        return list(zip(graphs.word_document[spans[kept, 0]].tolist(), entities, strict=True))


def _sections(documents: Iterable[Iterable[SpanGraphData]]) -> Iterator[tuple[SpanGraphData | int, int]]:
    """The items of ``in_batches``, each with its tokens."""
    for graphs in documents:
        unparsed, is_blank = 0, True
        for graph in graphs:
            unparsed, is_blank = unparsed + int(graph.sentence_unparsed.sum()), False
            yield graph, len(graph.token_ids)
        # Blank documents must fill a batch too, or an endless stream of them would give nothing.
        yield unparsed, int(is_blank)


def _attended(graphs: _Graphs, attention: Attention, rows: Tensor) -> dict[int, tuple[tuple[int, int, float], ...]]:
    """The other spans that each of ``rows`` attended to, strongest first. Several edges from one span add up."""
    (source, target), weights = attention
    edges = (torch.isin(target, rows) & (source != target) & (weights > 0)).nonzero().flatten()
    ranges = characters(graphs.inputs.spans[source[edges]], graphs.word_offsets).tolist()
    attended: dict[int, dict[tuple[int, int], float]] = defaultdict(lambda: defaultdict(float))
    for row, (start, end), weight in zip(target[edges].tolist(), ranges, weights[edges].tolist(), strict=True):
        attended[row][start, end] += weight
    return {
        row: tuple(sorted(((*span, w) for span, w in own.items()), key=lambda item: -item[2]))
        for row, own in attended.items()
    }
