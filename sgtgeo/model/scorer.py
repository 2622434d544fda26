"""Scorers: each span's logits, by itself."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import Batch

from sgtgeo.model.encoder import Passes, WordEncoder
from sgtgeo.model.scores import FirstPass
from sgtgeo.model.span_convolution import SpanConvolution, Table
from sgtgeo.nn.biaffine import Biaffine

# Nearly no span is an entity. Starting there saves the first steps from learning only that.
_INITIAL_LOGIT = -5.0
# The words inside bring the rest.
_INITIAL_LOGIT_WITH_INSIDE = -2.0
# A span that is no node is an entity far more seldom. Without a bias for that, a graph would be credited with it.
_INITIAL_NODE_BIAS = 4.0
# On its way to one logit a span takes hundreds of numbers, so many types are scored a few at a time.
_LABELS_AT_ONCE = 32
_NO_ENTITY_LOGIT = -20.0


class Scorer(nn.Module, ABC):
    encoder: WordEncoder

    @abstractmethod
    def prepare(self, batch: Batch) -> tuple[Tensor, Any]:
        """On the host: the ``[num_spans, 2]`` first and last words of all that it scores, and what else it needs.

        The graph's nodes come first, in their order.
        """

    @abstractmethod
    def forward(self, spans: Tensor, inputs: Any) -> FirstPass:
        """From the two results of ``prepare``, on the device."""


class Band(NamedTuple):
    """``spans`` as in ``Scorer.prepare``, and their ``places`` in ``[num_words, width]``.

    ``wide`` has the rows of the nodes that are too wide for that, whose places mean nothing. ``passages`` is the
    batch's ``word_passages``.
    """

    spans: Tensor
    places: Tensor
    wide: Tensor
    width: int
    passages: Tensor


def band_of(batch: Batch, max_width: int) -> Band:
    """The nodes, and all other spans of up to ``max_width`` words that cross no sure end of a sentence."""
    nodes, passage = batch.span_words.numpy(), batch.word_passages().numpy()
    lengths, words = np.bincount(passage), np.arange(len(passage))
    width = min(max_width, int(lengths.max()))
    in_band = np.arange(width) < (lengths.cumsum()[passage] - words)[:, None]
    first, reach = nodes[:, 0], nodes[:, 1] - nodes[:, 0]
    fits = reach < width
    in_band[first[fits], reach[fits]] = False
    others = np.flatnonzero(in_band)
    spans = np.empty((len(nodes) + len(others), 2), dtype=np.int64)
    spans[: len(nodes)], starts = nodes, others // width
    spans[len(nodes) :, 0], spans[len(nodes) :, 1] = starts, others - starts * (width - 1)
    places = np.append(first * width + reach * fits, others)
    wide = torch.from_numpy(np.flatnonzero(~fits))
    return Band(torch.from_numpy(spans), torch.from_numpy(places), wide, width, torch.from_numpy(passage))


def _table(band: Band) -> Table:
    first, last = band.spans.unbind(1)
    passage, narrow = band.passages, (last - first < band.width).nonzero().flatten()
    cells = band.places + passage[first] * band.width
    return Table(narrow, cells[narrow], _padded(len(passage) + int(passage[-1])), band.width)


def illegible(batch: Batch, spans: Tensor, encoder: WordEncoder) -> Tensor:
    """The places in ``spans`` of those for which the encoder has nothing to go on.

    All their pieces are unknown or are signs, and so is half of the sentence around them, not counting its signs.
    """
    legibility = torch.from_numpy(encoder.legibility[batch.token_ids[batch.piece_token].numpy()])
    if not (legibility < 0).any():
        return spans.new_zeros(0)
    starts, stops = torch.searchsorted(batch.piece_word, torch.stack([spans[:, 0], spans[:, 1] + 1]))
    known, unknown = (functional.pad(flags.cumsum(0), (1, 0)) for flags in (legibility > 0, legibility < 0))
    balance = torch.bincount(batch.word_sentence[batch.piece_word], legibility)[batch.word_sentence[spans[:, 0]]]
    return ((known[stops] == known[starts]) & (unknown[stops] > unknown[starts]) & (balance <= 0)).nonzero().flatten()


class _Inputs(NamedTuple):
    """``places``, ``wide`` and ``width`` are those of ``Band``."""

    num_nodes: int
    places: Tensor
    wide: Tensor
    width: int
    illegible: Tensor
    table: Table | None


class BiaffineScorer(Scorer):
    """The encoder, biaffine span vectors (Eq. 3) and a linear classifier (Eq. 13).

    It scores the nodes, which have a bias of their own, and all other spans of up to ``max_width`` words in a sentence.
    In evaluation mode, an ``illegible`` span is no entity.

    Args:
        inside_words: Add to a span's logit the log-probability of each of its words lying in such an entity.
        span_convolution: End with a ``SpanConvolution``.
    """

    def __init__(
        self,
        encoder: WordEncoder,
        num_labels: int,
        *,
        max_width: int,
        boundary_channels: int,
        span_channels: int,
        inside_words: bool,
        span_convolution: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self._max_width = max_width
        self.encoder = encoder
        self.dropout = nn.Dropout(dropout)
        self.biaffine = Biaffine(encoder.channels, boundary_channels, span_channels, dropout)
        self.classifier = nn.Linear(span_channels, num_labels)
        of_nodes = _INITIAL_LOGIT_WITH_INSIDE if inside_words else _INITIAL_LOGIT
        nn.init.constant_(self.classifier.bias, of_nodes - _INITIAL_NODE_BIAS)
        self.node_bias = nn.Parameter(torch.full((num_labels,), _INITIAL_NODE_BIAS))
        self.inside = nn.Linear(encoder.channels, num_labels) if inside_words else None
        self.convolution = SpanConvolution(num_labels) if span_convolution else None

    def prepare(self, batch: Batch) -> tuple[Tensor, tuple[Passes, _Inputs]]:
        spans, of_spans = self._prepare_spans(batch)
        return spans, (self.encoder.prepare(batch), of_spans)

    def forward(self, spans: Tensor, inputs: tuple[Passes, _Inputs]) -> FirstPass:
        passes, of_spans = inputs
        return self._score(self.encoder(passes), spans, of_spans)

    def _prepare_spans(self, batch: Batch) -> tuple[Tensor, _Inputs]:
        spans, places, wide, width, _ = band = band_of(batch, self._max_width)
        table = _table(band) if self.convolution else None
        return spans, _Inputs(len(batch.span_words), places, wide, width, illegible(batch, spans, self.encoder), table)

    def _score(self, words: Tensor, spans: Tensor, inputs: _Inputs) -> FirstPass:
        words = self.dropout(words)
        starts, ends = (side[: len(words)] for side in self.biaffine.boundaries(_pad_rows(words)))
        # bfloat16 logits would tie too often for greedy decoding.
        with torch.autocast(words.device.type, enabled=False):
            of_labels = partial(self._logits, spans, inputs, words, starts.float(), ends.float())
            weights = [
                *self.classifier.parameters(),
                self.node_bias,
                *(self.inside.parameters() if self.inside else ()),
            ]
            if len(self.classifier.bias) <= _LABELS_AT_ONCE:
                logits = of_labels(*weights)
            else:
                parts = zip(*(weight.split(_LABELS_AT_ONCE) for weight in weights), strict=True)
                logits = torch.cat([checkpoint(of_labels, *part, use_reentrant=False) for part in parts], dim=1)
            if self.convolution:
                logits = self.convolution(logits, inputs.table)
            word_logits = self.inside(words) if self.inside is not None and self.training else None
        if not self.training and len(inputs.illegible):
            logits = logits.index_fill(0, inputs.illegible, _NO_ENTITY_LOGIT)
        vectors = partial(self._vectors, spans[: inputs.num_nodes], starts, ends)
        return FirstPass(logits, words, vectors, self.classifier.weight, word_logits)

    def _logits(
        self, spans: Tensor, inputs: _Inputs, words: Tensor, starts: Tensor, ends: Tensor, *weights: Tensor
    ) -> Tensor:
        """For the types whose rows are given: of the classifier's weight and bias, the nodes' bias, and ``inside``."""
        projected = self.biaffine.projected(starts, ends, *weights[:2])
        band, (first, last) = projected.band(inputs.width), spans.index_select(0, inputs.wide).unbind(1)
        of_wide = projected.pairs(first, last)
        if self.inside is not None:
            inside = functional.logsigmoid(functional.linear(words, *weights[3:]))
            following = functional.pad(inside, (0, 0, 0, inputs.width - 1)).unfold(0, inputs.width, 1)
            band += following.transpose(1, 2).cumsum(1)
            of_wide = of_wide + _sums(inside, first, last)
        logits = band.flatten(0, 1).index_select(0, inputs.places).index_copy_(0, inputs.wide, of_wide)
        logits[: inputs.num_nodes] += weights[2]
        return logits

    def _vectors(self, nodes: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        first, last = _pad_rows(nodes).unbind(1)
        # index_select, because the backward pass of plain indexing is not reproducible on a CPU.
        return self.biaffine(starts.index_select(0, first), ends.index_select(0, last))[: len(nodes)].float()


def _sums(rows: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """For each span, the sum of its words' ``rows``."""
    # In float32, a difference of running sums would depend on how much text comes before it.
    # Transposed, because CUDA sums in parallel only along the last dimension.
    sums = functional.pad(rows.double().T.cumsum(1), (1, 0))
    return (sums.index_select(1, last + 1) - sums.index_select(1, first)).T.float()


def _pad_rows(rows: Tensor) -> Tensor:
    return torch.cat([rows, rows.new_zeros(_padded(len(rows)) - len(rows), rows.size(1))])


def _padded(count: int) -> int:
    """Rounded up to one of a few sizes, because oneDNN compiles and keeps a kernel for every shape."""
    return count + -count % max(128, 2 ** (count.bit_length() - 5))
