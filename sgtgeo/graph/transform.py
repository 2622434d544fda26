"""The transform from a document to its span graph."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.transforms import BaseTransform

from sgtgeo.corpus.labelled import is_by_people, is_gold
from sgtgeo.device import DeviceName
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.candidates import Nodes, make_nodes, run_spans
from sgtgeo.graph.context import Ranking, Relevance, plan_windows, usual_context
from sgtgeo.graph.data import SpanGraphData
from sgtgeo.graph.edges import EdgeRules, all_pairs, build_edges
from sgtgeo.graph.first_pass import word_attributes
from sgtgeo.graph.gold import place_entities
from sgtgeo.graph.positions import edge_offsets
from sgtgeo.graph.similarity import SentenceEncoder, Similarity
from sgtgeo.graph.spacing import continues_token, is_joined_tokens, spaces_before
from sgtgeo.graph.subwords import Subwords
from sgtgeo.settings import Settings, choose_settings
from sgtgeo.text import Segmentation, segment_for_model
from sgtgeo.text.languages import language, warn_if_unknown
from sgtgeo.text.segmentation import Flags, Ints

logger = logging.getLogger(__name__)

TreePaths = Sequence[str | PathLike[str]]


class ToSpanGraph(BaseTransform):
    """Turns a string or a ``Document`` into a ``SpanGraphData``. Its entities shape only ``y`` and ``gold_*``.

    Example:
        >>> to_graph = ToSpanGraph("FacebookAI/roberta-base", labels=["PERSON", "PLACE"])
        >>> graph = to_graph(Document("Anja left Port Vell.", [Entity(10, 19, "PLACE")]))
        >>> graph.y.shape
        torch.Size([10, 2])
        >>> graph.span_words[graph.y[:, 1] == 1]
        tensor([[2, 3]])

    Args:
        encoder: The Hugging Face name or folder whose tokenizer is used; it overrules ``settings``.
        settings: Values by name, as for ``sgtgeo.train``.
        labels: The entity types, in the order of the columns of ``y``. Entities of other types are left out.
            With none, the graphs have no ``y``.
        trees: Files of bracketed trees, which stand in for the parser under ``candidates=trees``.
        device: Where the parser and the context encoder run, if the settings use them. Graphs are on the CPU.

    Raises:
        SgtgeoError: The settings, labels or encoder are at fault, or a graph would have over ``max_edges`` edges.
    """

    def __init__(
        self,
        encoder: str | PathLike[str] | Subwords | None = None,
        *,
        settings: Mapping[str, Any] | Settings | None = None,
        labels: Sequence[str] = (),
        trees: TreePaths = (),
        device: DeviceName = None,
    ) -> None:
        if isinstance(labels, str):
            raise SgtgeoError(f"labels: {labels!r} is one string. Give a list of types.")
        values = settings.model_dump() if isinstance(settings, Settings) else settings
        settings = choose_settings(None, values, encoder=None if isinstance(encoder, Subwords) else encoder)
        subwords = encoder if isinstance(encoder, Subwords) else Subwords.from_pretrained(settings.encoder)
        if settings.context == "auto":
            settings = settings.model_copy(update={"context": usual_context(subwords.config)})
        warn_if_unknown(settings.language)
        self.settings = settings
        self.subwords = subwords
        self.labels = tuple(labels)
        self._trees = None
        self._has_parser = settings.candidates == "trees" and not trees
        if isinstance(trees, str | PathLike):
            trees = [trees]
        if settings.candidates == "trees":
            # nltk takes a second to import, which the parser-free default need not pay.
            from sgtgeo.graph.parser import Benepar
            from sgtgeo.graph.trees import TreeFiles

            self._trees = TreeFiles(trees) if trees else Benepar(settings.parser, device)
        elif trees:
            raise SgtgeoError(f"{trees[0]}: trees are not used under candidates=runs. Set candidates=trees.")
        self._sentence_encoder = None
        if settings.context == "embedding":
            self._sentence_encoder = SentenceEncoder(settings.context_encoder, settings.context_pooling, device)

    @property
    def runs_models(self) -> bool:
        """Whether it holds a parser or a context encoder, which a forked process can't use on a GPU."""
        return self._sentence_encoder is not None or self._has_parser

    def forward(self, document: str | Document) -> SpanGraphData:
        """The whole text as one graph, however long it is. A string is a text that nobody has labelled."""
        if isinstance(document, str):
            document = Document(document)
        if not isinstance(document, Document):
            raise SgtgeoError(f"ToSpanGraph takes one string or Document, not a {type(document).__name__}.")
        return spelt_out(self.compact(document), document, self.settings, len(self.labels))

    def compact(self, document: Document) -> SpanGraphData:
        """The whole document's graph without ``y``, and under ``graph=full`` without edges: see ``spelt_out``."""
        text = segment_for_model(document, self.settings)
        return self._build(document, text, self._gold(document, text), is_joined_tokens(document))

    def sections(self, document: Document, max_words: int | None) -> Iterator[SpanGraphData]:
        """A compact graph for each run of sentences of about ``max_words`` words at most; none for a blank text."""
        text = segment_for_model(document, self.settings)
        gold, joined_tokens = self._gold(document, text), is_joined_tokens(document)
        start = 0
        for section in text.sections(max_words):
            inside = (start <= gold[:, 0]) & (gold[:, 0] < start + section.num_words)
            yield self._build(document, section, gold[inside] - np.array([start, start, 0]), joined_tokens)
            start += section.num_words

    def _gold(self, document: Document, text: Segmentation) -> Ints:
        """``[num_gold, 3]``: first word, last word and label."""
        if not document.entities:
            return np.empty((0, 3), dtype=np.int64)
        rows = {
            (*words, self.labels.index(entity.label))
            for entity, words, _ in place_entities(document.entities, text)
            if words and entity.label in self.labels
        }
        return np.array(sorted(rows), dtype=np.int64).reshape(-1, 3)

    def _nodes(self, text: Segmentation) -> tuple[Nodes, Flags]:
        """The nodes, and for each sentence whether it should have had a tree and got none."""
        unparsed = np.zeros(text.num_sentences, dtype=bool)
        spans = run_spans(text, language(self.settings.language).function_words, self.settings.candidate_words)
        if self._trees is not None:
            from_trees, parsed = self._trees(text)
            unparsed = ~parsed
            has_tree = parsed[text.word_sentence]
            spans = np.concatenate([from_trees[has_tree[from_trees[:, 0]]], spans[~has_tree[spans[:, 0]]]])
        return make_nodes(spans, text, loose=self.settings.twins == "loose"), unparsed

    def _ranking(self, text: Segmentation, nodes: Nodes) -> Ranking:
        if self._sentence_encoder is not None:
            return Similarity(self._sentence_encoder, text)
        alpha = {"overlap": 1.0, "distance": 0.0}.get(self.settings.context, self.settings.alpha)
        return Relevance(nodes, text.num_sentences, alpha, self.settings.sigma)

    def _build(self, document: Document, text: Segmentation, gold: Ints, joined_tokens: bool) -> SpanGraphData:
        settings = self.settings
        nodes, unparsed = self._nodes(text)
        with _naming(document):
            edge_index, edge_type = build_edges(nodes, EdgeRules.of(settings))
        pieces = self.subwords.split(text, spaces_before(text, joined_tokens=joined_tokens))
        room = self.subwords.room(settings.max_tokens)
        windows = plan_windows(
            np.searchsorted(pieces.words, text.bounds),
            self._ranking(text, nodes),
            room,
            context=settings.context,
            block_sentences=settings.block_sentences,
            context_sentences=settings.context_sentences,
            context_reach=settings.context_reach,
        )
        arrays = {
            "span_words": np.array([nodes.first, nodes.last]).T,
            "span_phrase": nodes.phrase,
            "edge_index": edge_index,
            "edge_type": edge_type,
            **word_attributes(text),
            "word_continues": continues_token(text, joined_tokens=joined_tokens),
            "sentence_runs_on": text.runs_on,
            "sentence_unparsed": unparsed,
            "gold_words": gold[:, :2],
            "gold_label": gold[:, 2],
            **self.subwords.lay_out(pieces, windows),
        }
        tensors = {name: torch.from_numpy(np.array(array, order="C")) for name, array in arrays.items()}
        data = SpanGraphData()
        # Given to the constructor, each would be stored twice, which costs a short text more than its edges do.
        data.stores[0].update(tensors, num_nodes=len(nodes), edge_attr=edge_offsets(nodes, text.bounds, edge_index))
        return data


def spelt_out(compact: SpanGraphData, document: Document, settings: Settings, num_labels: int) -> SpanGraphData:
    """A copy with what sgtgeo's own model does without, for its size: ``y``, and the edges of ``graph=full``."""
    graph = copy.copy(compact)
    if settings.graph == "full":
        with _naming(document):
            graph.edge_index = torch.from_numpy(all_pairs(graph.num_nodes, settings.max_edges))
        graph.edge_attr, graph.edge_type = graph.edge_offsets(), graph.edge_kinds()
    if num_labels:
        graph.y = node_targets(graph, document, num_labels)
    return graph


def node_targets(graph: SpanGraphData, document: Document, num_labels: int) -> Tensor:
    """``y``. It is NaN wherever people have not said whether the node is an entity."""
    y = torch.full((graph.num_nodes, num_labels), 0.0 if is_gold(document) else torch.nan)
    node_of = {(first, last): node for node, (first, last) in enumerate(graph.span_words.tolist())}
    for (first, last), label in zip(graph.gold_words.tolist(), graph.gold_label.tolist(), strict=True):
        if (first, last) in node_of and is_by_people(document):
            y[node_of[first, last], label] = 1
    return y


@contextmanager
def _naming(document: Document) -> Iterator[None]:
    try:
        yield
    except SgtgeoError as error:
        raise SgtgeoError(f"document {document.id or document.text[:30]!r}: {error}") from None


def warn_of_unparsed(count: int) -> None:
    """``count`` is the sum of the graphs' ``sentence_unparsed``."""
    if count:
        logger.warning("sentences with no tree, which got parser-free candidates instead: %d", count)
