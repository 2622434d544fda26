"""The one way to run a model over documents: batches of graphs in, entities out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from sgtgeo.document import Entity
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.transform import Section
from sgtgeo.model.decoding import Decoder, characters
from sgtgeo.model.loader import ahead, by_token_count
from sgtgeo.model.network import Inputs, SpanModel, collate
from sgtgeo.model.scores import Attention
from sgtgeo.model.tensor_buffer import HOST, TensorBuffer

Item = TypeVar("Item")
Part = TypeVar("Part", SpanGraphData, Section)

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
    """``unparsed`` has a count for each document that ends in this batch, and for one more that may have begun."""

    graphs: TensorBuffer[_Graphs] | None
    unparsed: list[int]


def prepare_batches(
    model: SpanModel,
    documents: Iterable[Item],
    sections_of: Callable[[Item], Iterable[Part]],
    tokens_of: Callable[[Item], int],
    workers: int = 0,
    join: Callable[[list[Any]], SpanGraphData] = collate,
) -> Iterator[Work]:
    """The host's part of tagging, lazily. It does not depend on the weights.

    Args:
        sections_of: A document's sections, as graphs or as whatever else ``join`` takes.
        tokens_of: About how many tokens those have, to share the documents among ``workers``.
        join: Makes a batch of sections.
    """

    def prepare(share: Iterable[Item]) -> Iterator[Work]:
        return (_prepare(model, items, join) for items in in_batches(model, map(sections_of, share)))

    if not workers:
        return prepare(documents)
    shares = by_token_count(((document, 1 + tokens_of(document)) for document in documents), _batch_tokens(model))
    return chain.from_iterable(ahead(lambda share: list(prepare(share)), shares, workers))


def in_batches(model: SpanModel, documents: Iterable[Iterable[Part]]) -> Iterator[list[Part | None]]:
    """Each document's sections, and ``None`` to mark its end."""
    return by_token_count(_sections(documents), _batch_tokens(model))


def _batch_tokens(model: SpanModel) -> int:
    return _CPU_BATCH_TOKENS if model.encoder.device.type == "cpu" else _GPU_BATCH_TOKENS


def _prepare(model: SpanModel, items: list[Any], join: Callable[[list[Any]], SpanGraphData]) -> Work:
    sections, owners, ended = [], [], 0
    for item in items:
        if item is None:
            ended += 1
        else:
            sections.append(item)
            owners.append(ended)
    if not sections:
        return Work(None, [0] * (ended + 1))
    batch = join(sections)
    word_document = torch.tensor(owners)[batch.word_offsets_batch]
    unparsed = word_document[batch.sentence_start[batch.sentence_unparsed]].bincount(minlength=ended + 1)
    return Work(TensorBuffer(_Graphs(model.prepare(batch), batch.word_offsets, word_document)), unparsed.tolist())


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
        begun = Found([], 0)
        for graphs, unparsed in batches:
            found = [Found(begun.entities, begun.unparsed + unparsed[0]), *(Found([], n) for n in unparsed[1:])]
            for document, entity in self._entities(graphs) if graphs else ():
                found[document].entities.append(entity)
            begun = found.pop()
            yield from found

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


def _sections(documents: Iterable[Iterable[Part]]) -> Iterator[tuple[Part | None, int]]:
    """The items of ``in_batches``, each with its tokens."""
    for sections in documents:
        is_blank = True
        for section in sections:
            is_blank = False
            yield section, section.num_tokens
        # Blank documents must fill a batch too, or an endless stream of them would give nothing.
        yield None, int(is_blank)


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
