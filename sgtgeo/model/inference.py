"""The one way to run a model over documents: batches of graphs in, entities out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from sgtgeo.document import Entity
from sgtgeo.graph import SpanGraphData
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.decoding import select_spans
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.loader import ahead, by_token_count
from sgtgeo.model.network import Inputs, SpanModel, collate
from sgtgeo.model.scores import Attention
from sgtgeo.model.tensor_buffer import HOST, TensorBuffer

Item = TypeVar("Item")

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 8192, 16384
# The device compares logits in float32, and the host has the last word, in float64.
_LOGIT_MARGIN = 1e-3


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
    limit = _CPU_BATCH_TOKENS if model.encoder.device.type == "cpu" else _GPU_BATCH_TOKENS

    def prepare(share: Iterable[Item]) -> Iterator[Work]:
        return (_prepare(model, items) for items in by_token_count(_sections(map(graphs_of, share)), limit))

    if not workers:
        return prepare(documents)
    shares = by_token_count(((document, 1 + tokens_of(document)) for document in documents), limit)
    return chain.from_iterable(ahead(lambda share: list(prepare(share)), shares, workers))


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
    """Finds the entities with a calibrated probability of at least ``threshold``, or their type's in ``thresholds``.

    A batch waits for the device three times at most: for the size of the pruned graph, for the number of proposals,
    and for the proposals.
    """

    model: SpanModel
    label_space: LabelSpace
    calibration: Calibration
    threshold: float
    attention: bool = False
    thresholds: Mapping[str, float] | None = None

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
        lowest = self.calibration.logit(min(self._by_label())) - _LOGIT_MARGIN
        rows, labels = (scores.logits >= lowest).nonzero().unbind(1)
        attention = scores.attention() if self.attention and scores.attention else None
        proposals = TensorBuffer((rows, labels, scores.logits[rows, labels], attention)).open(HOST)
        return self._decode(buffer.open(HOST), *proposals)

    def _by_label(self) -> list[float]:
        return [(self.thresholds or {}).get(label, self.threshold) for label in self.label_space.labels]

    def _decode(
        self, graphs: _Graphs, rows: Tensor, labels: Tensor, logits: Tensor, attention: Attention | None
    ) -> list[tuple[int, Entity]]:
        label_space, spans = self.label_space, graphs.inputs.spans
        probabilities = self.calibration(logits)
        ranked = probabilities.argsort(descending=True, stable=True)
        ranked = ranked[probabilities[ranked] >= torch.tensor(self._by_label(), dtype=torch.float64)[labels[ranked]]]
        kept = ranked[
            list(
                select_spans(
                    spans[rows[ranked]].tolist(), nested=label_space.nested, multi_label=label_space.multi_label
                )
            )
        ]
        rows = rows[kept]
        attended = {} if attention is None else _attended(graphs, attention, rows)
        columns = (
            graphs.word_document[spans[rows, 0]],
            rows,
            _characters(graphs, rows),
            labels[kept],
            probabilities[kept],
        )
        return [
            (
                document,
                Entity(start, end, label_space.labels[label], score=score, attention=tuple(attended.get(row, ()))),
            )
            for document, row, (start, end), label, score in zip(*(column.tolist() for column in columns), strict=True)
        ]


def _sections(documents: Iterable[Iterable[SpanGraphData]]) -> Iterator[tuple[SpanGraphData | int, int]]:
    """Each document's graphs, and to mark its end the number of its sentences with no tree; each with its tokens."""
    for graphs in documents:
        unparsed, is_blank = 0, True
        for graph in graphs:
            unparsed, is_blank = unparsed + int(graph.sentence_unparsed.sum()), False
            yield graph, len(graph.token_ids)
        # Blank documents must fill a batch too, or an endless stream of them would give nothing.
        yield unparsed, int(is_blank)


def _characters(graphs: _Graphs, rows: Tensor) -> Tensor:
    """``[len(rows), 2]`` character ranges of those spans."""
    first, last = graphs.inputs.spans[rows].unbind(1)
    return torch.stack([graphs.word_offsets[first, 0], graphs.word_offsets[last, 1]], dim=1)


def _attended(graphs: _Graphs, attention: Attention, rows: Tensor) -> dict[int, list[tuple[int, int, float]]]:
    """The other spans that each of ``rows`` attended to, strongest first."""
    (source, target), weights = attention
    edges = (torch.isin(target, rows) & (source != target)).nonzero().flatten()
    edges = edges[weights[edges].argsort(descending=True, stable=True)]
    ranges = _characters(graphs, source[edges]).tolist()
    attended = defaultdict(list)
    for node, (start, end), weight in zip(target[edges].tolist(), ranges, weights[edges].tolist(), strict=True):
        attended[node].append((start, end, weight))
    return attended
