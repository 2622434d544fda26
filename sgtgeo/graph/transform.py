"""The transform from a document to its span graph."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.transforms import BaseTransform

from sgtgeo.corpus.labelled import is_by_people, is_gold
from sgtgeo.device import DeviceName
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.candidates import Nodes, make_nodes, run_spans
from sgtgeo.graph.context import Ranking, Relevance, Window, plan_windows, usual_context
from sgtgeo.graph.data import SpanGraphData
from sgtgeo.graph.edges import EdgeRules, all_pairs, build_edges
from sgtgeo.graph.first_pass import word_attributes
from sgtgeo.graph.gold import place_entities
from sgtgeo.graph.positions import edge_offsets
from sgtgeo.graph.similarity import SentenceEncoder, Similarity
from sgtgeo.graph.spacing import continues_token, is_joined_tokens, spaces_before
from sgtgeo.graph.subwords import Subwords
from sgtgeo.settings import Settings, choose_settings
from sgtgeo.text.languages import language, warn_if_unknown
from sgtgeo.text.segmentation import Flags, Ints, Segmentation, end_to_end, scored_words, whole_words

logger = logging.getLogger(__name__)

TreePaths = Sequence[str | PathLike[str]]

CHARACTERS_A_TOKEN = 5


class Section(NamedTuple):
    """Some or all of a document's sentences, in whole words. It has no graph yet."""

    document: Document
    text: Segmentation
    joined_tokens: bool

    @property
    def num_tokens(self) -> int:
        """An estimate: a third more than its words, or more if those are very long."""
        characters = int(self.text.ends[-1] - self.text.starts[0])
        return max(self.text.num_words * 4 // 3, characters // CHARACTERS_A_TOKEN)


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
        text = whole_words(document, self.settings)
        return self._graph(Section(document, text, is_joined_tokens(document)), self._gold(document, text))

    def sections(self, document: Document, max_words: int | None) -> Iterator[SpanGraphData]:
        """A compact graph for each run of sentences of about ``max_words`` words at most; none for a blank text."""
        text = whole_words(document, self.settings)
        gold, joined_tokens = self._gold(document, text), is_joined_tokens(document)
        for section in text.sections(max_words):
            graph = self._graph(Section(document, section, joined_tokens), gold)
            gold = gold - np.array([1, 1, 0]) * len(graph.word_offsets)
            yield graph

    def split(self, document: Document, max_words: int | None) -> list[Section]:
        """What ``sections`` makes its graphs of, for ``batch``."""
        joined_tokens = is_joined_tokens(document)
        return [
            Section(document, text, joined_tokens) for text in whole_words(document, self.settings).sections(max_words)
        ]

    def batch(self, sections: Sequence[Section]) -> SpanGraphData:
        """Their compact graphs, without gold, as PyG batches them: with ``batch``, ``ptr`` and ``word_offsets_batch``.

        They are built as one, since for a short text the many small steps take longer than their work does.
        """
        arrays, word_section = self._build(sections)
        node_section = word_section[arrays["span_words"][:, 0]]
        ptr = node_section.searchsorted(np.arange(len(sections) + 1))
        return _as_graph(arrays | {"word_offsets_batch": word_section, "batch": node_section, "ptr": ptr})

    def _graph(self, section: Section, gold: Ints) -> SpanGraphData:
        """``gold`` counts words from the section's first. What starts outside it is left out."""
        arrays, word_section = self._build([section])
        gold = gold[(gold[:, 0] >= 0) & (gold[:, 0] < len(word_section))]
        return _as_graph(arrays | {"gold_words": gold[:, :2], "gold_label": gold[:, 2]})

    def _gold(self, document: Document, text: Segmentation) -> Ints:
        """``[num_gold, 3]``: first word, last word and label."""
        if not document.entities:
            return np.empty((0, 3), dtype=np.int64)
        rows = {
            (*words, self.labels.index(entity.label))
            for entity, words, _ in place_entities(document.entities, scored_words(text, self.settings))
            if words and entity.label in self.labels
        }
        return np.array(sorted(rows), dtype=np.int64).reshape(-1, 3)

    def _build(self, sections: Sequence[Section]) -> tuple[dict[str, Any], Ints]:
        """The attributes of the sections' graphs, end to end, and each word's section."""
        whole, shifts = end_to_end([section.text for section in sections])
        text = scored_words(whole, self.settings)
        bounds = np.cumsum([0, *(section.text.num_sentences for section in sections)])
        sentence_section = np.arange(len(sections)).repeat(bounds[1:] - bounds[:-1])
        word_section = sentence_section[text.word_sentence]
        joined_tokens = np.array([section.joined_tokens for section in sections])[sentence_section]
        nodes, unparsed = self._nodes(sections, text, bounds)
        pieces = self.subwords.split(text, spaces_before(text, joined_tokens=joined_tokens), word_section)
        piece_bounds, node_bounds = pieces.words.searchsorted(text.bounds), nodes.first.searchsorted(text.bounds)
        rules, indices, types, windows = EdgeRules.of(self.settings), [], [], list[Window]()
        for section, (start, stop) in zip(sections, pairwise(bounds.tolist()), strict=True):
            rows = slice(node_bounds[start], node_bounds[stop])
            own = Nodes(nodes.first[rows], nodes.last[rows], nodes.sentence[rows] - start, nodes.phrase[rows])
            with _naming(section.document):
                edge_index, edge_type = build_edges(own, rules)
            indices.append(edge_index + rows.start)
            types.append(edge_type)
            windows += self._windows(section.text, own, piece_bounds[start : stop + 1])
        edge_index = np.concatenate(indices, axis=1)
        arrays: dict[str, Any] = {
            "span_words": np.array([nodes.first, nodes.last]).T,
            "span_phrase": nodes.phrase,
            "edge_index": edge_index,
            "edge_type": np.concatenate(types),
            "edge_attr": edge_offsets(nodes, text.bounds, edge_index),
            **word_attributes(text),
            "word_continues": continues_token(text, joined_tokens=joined_tokens),
            "sentence_runs_on": text.runs_on,
            "sentence_unparsed": unparsed,
            **self.subwords.lay_out(pieces, windows),
        }
        arrays["word_offsets"] -= shifts[word_section, None]
        return arrays, word_section

    def _nodes(self, sections: Sequence[Section], text: Segmentation, bounds: Ints) -> tuple[Nodes, Flags]:
        """The nodes, and for each sentence whether it should have had a tree and got none."""
        unparsed = np.zeros(text.num_sentences, dtype=bool)
        spans = run_spans(text, language(self.settings.language).function_words, self.settings.candidate_words)
        if self._trees is not None:
            parses = [self._trees(scored_words(section.text, self.settings)) for section in sections]
            from_trees = np.concatenate([p.spans + at for p, at in zip(parses, text.bounds[bounds[:-1]], strict=True)])
            unparsed = ~np.concatenate([parse.parsed for parse in parses])
            has_tree = ~unparsed[text.word_sentence]
            spans = np.concatenate([from_trees[has_tree[from_trees[:, 0]]], spans[~has_tree[spans[:, 0]]]])
        return make_nodes(spans, text, bounds, loose=self.settings.twins == "loose"), unparsed

    def _windows(self, text: Segmentation, nodes: Nodes, piece_bounds: Ints) -> Iterator[Window]:
        """Those of one section."""
        settings = self.settings
        alpha = {"overlap": 1.0, "distance": 0.0}.get(settings.context, settings.alpha)
        ranking: Ranking = Relevance(nodes, text.num_sentences, alpha, settings.sigma)
        if self._sentence_encoder is not None:
            ranking = Similarity(self._sentence_encoder, text)
        return plan_windows(
            piece_bounds,
            ranking,
            self.subwords.room(settings.max_tokens),
            context=settings.context,
            block_sentences=settings.block_sentences,
            context_sentences=settings.context_sentences,
            context_reach=settings.context_reach,
        )


def _as_graph(arrays: Mapping[str, Any]) -> SpanGraphData:
    tensors = {
        name: array if isinstance(array, Tensor) else torch.from_numpy(np.require(array, requirements=["C", "OWNDATA"]))
        for name, array in arrays.items()
    }
    graph = SpanGraphData()
    # Given to the constructor, each would be stored twice, which costs a short text more than its edges do.
    graph.stores[0].update(tensors, num_nodes=len(arrays["span_words"]))
    return graph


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
