"""The Span Graph Transformer, from subwords to span logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.scheme import Scheme
from sgtgeo.nn import SpanGraphTransformer
from sgtgeo.nn.biaffine import Biaffine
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
        self.biaffine = Biaffine(
            encoder.channels, settings.boundary_channels, settings.span_channels, settings.dropout
        )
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

    def forward(self, batch: Batch) -> SpanScores:
        """Score the nodes, and all other spans of up to ``max_width`` words within a sentence."""
        starts, ends = self.biaffine.boundaries(self.dropout(self.encoder(batch)))
        first, last = batch.span_words.unbind(1)
        # index_select, because the backward pass of plain indexing is not reproducible on a CPU.
        vectors = self.biaffine(starts.index_select(0, first), ends.index_select(0, last)).float()
        spans = vectors if self.graph is None else vectors + self._propagate(self.graph, vectors, batch)

        # bfloat16 logits would tie too often for greedy decoding.
        with torch.autocast(vectors.device.type, enabled=False):
            node_logits = self.classifier(spans.float())
            in_band = self._band_without_nodes(batch)
            band = self.biaffine.band(starts.float(), ends.float(), in_band.size(1), self.classifier)
        band_words = in_band.nonzero().cumsum(dim=1)
        return SpanScores(
            torch.cat([batch.span_words, band_words]), torch.cat([node_logits, band[in_band]]), vectors
        )

    def _propagate(self, graph: SpanGraphTransformer, vectors: Tensor, batch: Batch) -> Tensor:
        if self._full:
            return graph.forward_full(vectors, batch.ptr, batch.positions)
        return graph(vectors, batch.edge_index, batch.edge_attr)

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
