"""The Span Graph Transformer, from subwords to span logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.model.encoder.words import WordEncoder
from sgtgeo.model.rescoring import ScoreFeatures, plausible_nodes
from sgtgeo.model.scheme import Scheme
from sgtgeo.model.subgraph import Subgraph
from sgtgeo.nn import RelativePositionBias, SpanGraphTransformer
from sgtgeo.nn.biaffine import Biaffine
from sgtgeo.nn.dropout import CheapDropout
from sgtgeo.settings import Settings

# Nearly no span is an entity. Starting there saves the first steps from learning only that.
_INITIAL_LOGIT = -5.0
# The words inside bring the rest.
_INITIAL_LOGIT_WITH_INSIDE = -2.0
_HEAD_START = 4.0


class SpanScores(NamedTuple):
    """Every scored span once, the graph's nodes first and in their order.

    Attributes:
        words: ``[num_spans, 2]`` first and last word.
        logits: ``[num_spans, num_labels]``.
        first_pass: The logits before the graph, where they have a loss of their own.
        graph: What the graph layers ran on.
        features: ``[len(graph.nodes), channels]`` as they entered those layers.
    """

    words: Tensor
    logits: Tensor
    first_pass: Tensor | None = None
    graph: Subgraph | None = None
    features: Tensor | None = None


class SpanModel(nn.Module):
    """Encoder, biaffine span vectors (Eq. 3), graph layers (Eq. 4-11) and the classifier (Eq. 12-13).

    The classifier is linear, so a span's logits are those of its own vector plus a correction from the graph.
    """

    def __init__(self, encoder: WordEncoder, settings: Settings, scheme: Scheme) -> None:
        super().__init__()
        num_labels = len(scheme.labels)
        self._full = settings.graph == "full"
        self._max_width = scheme.max_width
        self.encoder = encoder
        self.dropout = nn.Dropout(settings.dropout)
        self.biaffine = Biaffine(encoder.channels, settings.boundary_channels, settings.span_channels, settings.dropout)
        self.classifier = nn.Linear(settings.span_channels, num_labels)
        nn.init.constant_(self.classifier.bias, _INITIAL_LOGIT_WITH_INSIDE if settings.inside_words else _INITIAL_LOGIT)
        self.inside = nn.Linear(encoder.channels, num_labels) if settings.inside_words else None
        self.graph = self.score_features = None
        if settings.graph != "none":
            self.graph = SpanGraphTransformer(
                settings.graph_channels,
                settings.layers,
                settings.heads,
                dropout=settings.dropout,
                pre_norm=settings.pre_norm,
                max_distance=settings.max_distance,
                bias_per_head=settings.bias_per_head,
            )
            if settings.bias_per_head:
                _divide_heads(self.graph.position_bias)
            if settings.node_features == "scores":
                self.score_features = ScoreFeatures(num_labels, settings.graph_channels, settings.twin_dropout)
        for name, module in list(self.named_modules()):
            if type(module) is nn.Dropout:
                self.set_submodule(name, CheapDropout(module.p).train(module.training))

    def forward(self, batch: Batch) -> SpanScores:
        """Score the nodes, and all other spans of up to ``max_width`` words within a sentence."""
        words = self.dropout(self.encoder(batch))
        starts, ends = (side[: len(words)] for side in self.biaffine.boundaries(_pad_rows(words)))
        # bfloat16 logits would tie too often for greedy decoding.
        with torch.autocast(words.device.type, enabled=False):
            scores = SpanScores(*self._first_pass(batch, words, starts.float(), ends.float()))
            if self.graph is not None and self.score_features is not None:
                return self._revised_from_scores(scores, batch, self.graph, self.score_features)
        return scores if self.graph is None else self._revised_from_vectors(scores, batch, self.graph, starts, ends)

    def separate_weights(self) -> list[list[nn.Parameter]]:
        """The trained weights, in groups that share no loss."""
        apart = nn.ModuleList([self.graph, self.score_features] if self.graph and self.score_features else [])
        own = set(apart.parameters())
        rest = [weight for weight in self.parameters() if weight.requires_grad and weight not in own]
        return [rest, list(apart.parameters())] if own else [rest]

    def _revised_from_scores(
        self, scores: SpanScores, batch: Batch, layers: SpanGraphTransformer, reader: ScoreFeatures
    ) -> SpanScores:
        tempered = reader.tempered(scores.logits)
        graph = Subgraph.of(batch, plausible_nodes(tempered[: batch.num_nodes], batch))
        own = reader.hidden(tempered[graph.nodes], graph.nodes, batch)
        features = reader(own, graph.nodes, batch)
        revised = own + reader.correction(self._attend(layers, features, graph))
        return SpanScores(scores.words, tempered.index_copy(0, graph.nodes, revised), scores.logits, graph, features)

    def _revised_from_vectors(
        self, scores: SpanScores, batch: Batch, layers: SpanGraphTransformer, starts: Tensor, ends: Tensor
    ) -> SpanScores:
        graph = Subgraph.whole(batch)
        first, last = _pad_rows(batch.span_words).unbind(1)
        # index_select, because the backward pass of plain indexing is not reproducible on a CPU.
        features = self.biaffine(starts.index_select(0, first), ends.index_select(0, last))[: batch.num_nodes].float()
        attended = self._attend(layers, features, graph)
        with torch.autocast(features.device.type, enabled=False):
            correction = functional.linear(attended.float(), self.classifier.weight)
        return SpanScores(scores.words, scores.logits.index_add(0, graph.nodes, correction), None, graph, features)

    def _attend(self, layers: SpanGraphTransformer, features: Tensor, graph: Subgraph) -> Tensor:
        if self._full:
            return layers.forward_full(features, graph.ptr, graph.positions)
        return layers(features, graph.edge_index, graph.edge_attr)

    def _first_pass(self, batch: Batch, words: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """``SpanScores.words`` and their logits, each span by itself."""
        in_band = self._band_without_nodes(batch)
        spans = torch.cat([batch.span_words, in_band.nonzero().cumsum(dim=1)])
        scorer = self.biaffine.projected(starts, ends, self.classifier)
        logits = torch.cat([scorer.pairs(*batch.span_words.unbind(1)), scorer.band(in_band.size(1))[in_band]])
        if self.inside is not None:
            # In float32, a difference of running sums would depend on how much text comes before it.
            sums = functional.pad(functional.logsigmoid(self.inside(words)).double().cumsum(0), (0, 0, 1, 0))
            logits = logits + (sums.index_select(0, spans[:, 1] + 1) - sums.index_select(0, spans[:, 0])).float()
        return spans, logits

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


@torch.no_grad()
def _divide_heads(bias: RelativePositionBias) -> None:
    """Start half the heads on other sentences, where twins speak for a span, and half on its rivals in its own."""
    by_sentence = bias.embeddings[0]
    is_own = torch.arange(len(by_sentence)) == bias.max_distance[0]
    by_sentence[:, :2] = _HEAD_START * torch.stack([~is_own, is_own], dim=1)
    looks_away = torch.arange(bias.heads) < bias.heads / 2
    bias.weight[:, 0, :2] = torch.stack([looks_away, ~looks_away], dim=1)


def _pad_rows(rows: Tensor) -> Tensor:
    """Zeros appended to one of a few sizes, because oneDNN compiles and keeps a kernel for every shape."""
    step = max(128, 2 ** (len(rows).bit_length() - 3))
    return functional.pad(rows, (0, 0, 0, -len(rows) % step))
