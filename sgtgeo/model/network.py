"""The Span Graph Transformer, from subwords to span logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.scheme import Scheme
from sgtgeo.nn import SpanGraphTransformer
from sgtgeo.nn.biaffine import Biaffine
from sgtgeo.nn.dropout import CheapDropout
from sgtgeo.settings import Settings

# Nearly no span is an entity. Starting there saves the first steps from learning only that.
_INITIAL_LOGIT = -5.0


class SpanScores(NamedTuple):
    """Every scored span once, the graph's nodes first and in their order.

    Attributes:
        words: ``[num_spans, 2]`` first and last word.
        logits: ``[num_spans, num_labels]``.
        node_vectors: ``[num_nodes, span_channels]`` as they enter the graph layers.
    """

    words: Tensor
    logits: Tensor
    node_vectors: Tensor


class SpanModel(nn.Module):
    """Encoder, biaffine span vectors (Eq. 3), graph layers (Eq. 4-11) and the classifier (Eq. 12-13)."""

    def __init__(self, encoder: WordEncoder, settings: Settings, scheme: Scheme) -> None:
        super().__init__()
        self._full = settings.graph == "full"
        self._max_width = scheme.max_width
        self.encoder = encoder
        self.dropout = nn.Dropout(settings.dropout)
        self.biaffine = Biaffine(encoder.channels, settings.boundary_channels, settings.span_channels, settings.dropout)
        self.classifier = nn.Linear(settings.span_channels, len(scheme.labels))
        nn.init.constant_(self.classifier.bias, _INITIAL_LOGIT)
        self.graph = None
        if settings.graph != "none":
            self.graph = SpanGraphTransformer(
                settings.span_channels,
                settings.layers,
                settings.heads,
                dropout=settings.dropout,
                pre_norm=settings.pre_norm,
                max_distance=settings.max_distance,
            )
        for name, module in list(self.named_modules()):
            if type(module) is nn.Dropout:
                self.set_submodule(name, CheapDropout(module.p).train(module.training))

    def forward(self, batch: Batch) -> SpanScores:
        """Score the nodes, and all other spans of up to ``max_width`` words within a sentence."""
        words = self.dropout(self.encoder(batch))
        starts, ends = (side[: len(words)] for side in self.biaffine.boundaries(_pad_rows(words)))
        first, last = _pad_rows(batch.span_words).unbind(1)
        # index_select, because the backward pass of plain indexing is not reproducible on a CPU.
        vectors = self.biaffine(starts.index_select(0, first), ends.index_select(0, last)).float()
        nodes = vectors[: batch.num_nodes]
        if self.graph is not None and self._full:
            nodes = nodes + self.graph.forward_full(nodes, batch.ptr, batch.positions)
        elif self.graph is not None:
            nodes = nodes + self.graph(vectors, batch.edge_index, batch.edge_attr)[: batch.num_nodes]

        in_band = self._band_without_nodes(batch)
        # bfloat16 logits would tie too often for greedy decoding.
        with torch.autocast(words.device.type, enabled=False):
            band = self.biaffine.band(starts.float(), ends.float(), in_band.size(1), self.classifier)
            logits = torch.cat([self.classifier(nodes), band[in_band]])
        spans = torch.cat([batch.span_words, in_band.nonzero().cumsum(dim=1)])
        return SpanScores(spans, logits, vectors[: batch.num_nodes])

    def _band_without_nodes(self, batch: Batch) -> Tensor:
        """``[num_words, width]``: words ``i`` to ``i + w`` lie in one sentence and are not a node."""
        sentence_lengths = torch.bincount(batch.word_sentence)
        device = sentence_lengths.device
        width = min(self._max_width, int(sentence_lengths.max()))
        words_left = sentence_lengths.cumsum(0)[batch.word_sentence]
        words_left -= torch.arange(len(words_left), device=device)
        in_band = torch.arange(width, device=device) < words_left[:, None]
        first, last = batch.span_words.unbind(1)
        narrow = last - first < width
        in_band[first[narrow], (last - first)[narrow]] = False
        return in_band


def _pad_rows(rows: Tensor) -> Tensor:
    """Zeros appended to one of a few sizes, because oneDNN compiles and keeps a kernel for every shape."""
    step = max(128, 2 ** (len(rows).bit_length() - 3))
    return functional.pad(rows, (0, 0, 0, -len(rows) % step))
