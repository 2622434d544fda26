"""One document as a PyG graph."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage
from torch_geometric.utils import coalesce, to_undirected

from sgtgeo.graph.edges import IDENTICAL, NESTED, OTHER, SELF
from sgtgeo.graph.positions import relative_positions

# Each pointer, and the attribute that has one row for each thing it points at.
_POINTS_INTO = {
    "span_words": "word_offsets",
    "gold_words": "word_offsets",
    "piece_word": "word_offsets",
    "sentence_start": "word_offsets",
    "word_sentence": "sentence_start",
    "piece_token": "token_ids",
}
# PyG takes any tensor that happens to be as long as the nodes or the edges for one of their attributes.
_OF_THE_TEXT = frozenset(
    {
        *(
            "word_offsets",
            "word_sentence",
            "word_form",
            "word_shape",
            "word_continues",
            "sentence_start",
            "sentence_runs_on",
            "sentence_unparsed",
        ),
        *("token_ids", "token_shape", "window_length", "piece_token", "piece_word"),
        *("gold_words", "gold_label", "gold_target", "labelled_share", "loss_weight"),
        *("text_checksum", "ptr"),
    }
)
# The attributes that follow from an edge's two nodes, and the methods that work them out.
_DERIVED = {"edge_attr": "edge_offsets", "edge_type": "edge_kinds"}
_OF_THE_EDGES = frozenset({"edge_index", *_DERIVED})


class _Storage(GlobalStorage):
    """Keeps the derived attributes in step with ``edge_index`` when one of PyG's transforms sets that.

    A transform leaves them as they were, or sums them over an edge's two directions. It may also renumber the nodes
    afterwards, so they are worked out again only at the next reading. Values of the user's own are left alone,
    but for an ``edge_type``, which is no quantity to be summed.
    """

    _outdated: tuple[str, ...] = ()
    _own_types: tuple[Tensor, Tensor] | None = None

    def is_node_attr(self, key: str) -> bool:
        return key not in _OF_THE_TEXT and super().is_node_attr(key)

    def is_edge_attr(self, key: str) -> bool:
        return key not in _OF_THE_TEXT and super().is_edge_attr(key)

    def __setattr__(self, key: str, value: Any) -> None:
        if key == "edge_index" and not (self._outdated or self._own_types):
            outdated = tuple(filter(self._is_derived, _DERIVED))
            if "edge_type" not in outdated and "edge_type" in self and "edge_index" in self:
                self._own_types = self.edge_index, self.edge_type
            self._outdated = outdated
        super().__setattr__(key, value)

    def __getitem__(self, key: str) -> Any:
        if (self._outdated or self._own_types) and key in _OF_THE_EDGES:
            self.catch_up()
        return self._mapping[key]

    def __delitem__(self, key: str) -> None:
        self.catch_up()
        super().__delitem__(key)

    def __getstate__(self) -> dict[str, Any]:
        # torch.load refuses PyG's cache of which attribute is whose.
        return {key: value for key, value in super().__getstate__().items() if key != "_cached_attr"}

    def items(self, *keys: str) -> Any:
        self.catch_up()
        return super().items(*keys)

    def to_dict(self) -> dict[str, Any]:
        return dict(self.items())

    def catch_up(self) -> None:
        if before := self._own_types:
            self._own_types = None
            self._undo_sum(*before)
        if outdated := self._outdated:
            self._outdated = ()
            for key in outdated:
                self[key] = self._derive(key).to(self[key].dtype)

    def _undo_sum(self, edge_index: Tensor, edge_type: Tensor) -> None:
        """After ``ToUndirected``, an edge has its earlier type, and a new one that of the edge that it reverses."""
        now = self._mapping["edge_index"], self._mapping["edge_type"]
        if 0 < edge_index.size(1) == len(edge_type) and all(
            map(torch.equal, to_undirected(edge_index, edge_type), now)
        ):
            both_ways = torch.cat([edge_index, edge_index.flip(0)], dim=1)
            _, first = coalesce(both_ways, torch.arange(both_ways.size(1), device=both_ways.device), reduce="min")
            self._mapping["edge_type"] = edge_type[first % len(edge_type)]

    def _derive(self, key: str) -> Tensor:
        return getattr(self._parent(), _DERIVED[key])()

    def _is_derived(self, key: str) -> bool:
        # A sampler has cut the nodes down by the time that it sets the edges, and then cuts their attributes too.
        if key not in self or "edge_index" not in self or (self.edge_index >= len(self.span_words)).any():
            return False
        return torch.equal(self[key], self._derive(key).to(self[key].dtype))


class SpanGraphData(Data):
    """Span nodes and their edges, with what the encoder and the loss need. Tensors are int64 unless said otherwise.

    A *window* is one encoder pass, a *token* is a place in a window, and a *piece* is a subword of the text.
    A piece may stand in many windows as context, but its vector is read from one.

    Attributes:
        span_words: ``[num_nodes, 2]`` first and last word, sorted by first word and then longest first.
        span_phrase: ``[num_nodes]``, equal for the nodes of one document that are the same phrase.
        y: ``[num_nodes, num_labels]`` floats, 1 where the node is an entity of that type and else 0. It is NaN
            throughout for a text that is not labelled, and absent if there are no ``labels``.
        logits: ``[num_nodes, num_labels]`` floats, a first pass. Only ``Tagger.graphs`` gives it and the next two.
        x: ``[num_nodes, channels]`` floats, the mean of the encoder's vectors for the node's words.
        is_candidate: ``[num_nodes]`` booleans: it would be a node whatever its logits.
        edge_index: ``[2, num_edges]`` source and target, sorted by target. Each edge is there in both directions.
        edge_type: ``[num_edges]``: 0 nested, 1 identical, 2 a node to itself, 3 any other pair.
        edge_attr: ``[num_edges, 3]`` sentence, start and end offsets (Eq. 9).
        word_offsets: ``[num_words, 2]`` character ranges in the document's text.
        word_sentence: ``[num_words]``.
        word_form: ``[num_words]``, equal for the spellings of one word.
        word_shape: ``[num_words]`` its class by case and digits.
        word_continues: ``[num_words]`` booleans: a corpus would have it in one token with the word before.
        sentence_start: ``[num_sentences]`` first words.
        sentence_runs_on: ``[num_sentences]`` booleans: an entity may run into it from the one before.
        sentence_unparsed: ``[num_sentences]`` booleans: under ``candidates=trees``, the sentence got no tree.
        token_ids: ``[num_tokens]``, all windows end to end.
        token_shape: ``[num_tokens]`` the class of each token's word by case and digits.
        window_length: ``[num_windows]``.
        piece_token: ``[num_pieces]`` the token that each piece's vector is read from.
        piece_word: ``[num_pieces]``.
        gold_words: ``[num_gold, 2]`` first and last word of each entity, whether or not it is a node.
        gold_label: ``[num_gold]`` places in ``labels``.

    Example::

        graph = ToSpanGraph("FacebookAI/roberta-base")("Anja left Port Vell.")
        starts = graph.word_offsets[graph.span_words[:, 0], 0]  # where each node starts in the text
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.__dict__["_store"] = _Storage(self._store.to_dict(), _parent=self)

    def __setattr__(self, key: str, value: Any) -> None:
        if key in _OF_THE_EDGES:
            self[key] = value
        else:
            super().__setattr__(key, value)

    def __setitem__(self, key: str, value: Any) -> None:
        # What is set on the graph itself, and not by a transform on its storage, stands as given.
        if isinstance(self._store, _Storage):
            self._store.catch_up()
        super().__setitem__(key, value)

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key in _POINTS_INTO:
            return len(self[_POINTS_INTO[key]])
        return super().__inc__(key, value, *args, **kwargs)

    @property
    def num_tokens(self) -> int:
        return len(self.token_ids)

    def word_passages(self) -> Tensor:
        """``[num_words]``: how many sure starts of a sentence lie at or before it. No entity crosses one."""
        return (~self.sentence_runs_on).cumsum(0)[self.word_sentence]

    def places(self, nodes: slice | Tensor = slice(None)) -> Tensor:
        """``[len(nodes), 4]``: sentence, first and last word within it, and phrase."""
        words = self.span_words[nodes]
        sentence = self.word_sentence[words[:, :1]]
        return torch.cat([sentence, words - self.sentence_start[sentence], self.span_phrase[nodes][:, None]], dim=1)

    def edge_offsets(self) -> Tensor:
        """``[num_edges, 3]``: what ``edge_attr`` should be for ``edge_index`` as it is now."""
        sources, targets = self.places()[self.edge_index]
        return relative_positions(targets, sources)

    def edge_kinds(self) -> Tensor:
        """``[num_edges]``: what ``edge_type`` should be for ``edge_index`` as it is now."""
        first, last = self.span_words[self.edge_index].unbind(-1)
        phrase = self.span_phrase[self.edge_index]
        kinds = torch.full_like(first[0], OTHER)
        kinds[(phrase[0] == phrase[1]) & (last.amin(0) < first.amax(0))] = IDENTICAL
        kinds[(first[0] - first[1]) * (last[0] - last[1]) <= 0] = NESTED
        kinds[self.edge_index[0] == self.edge_index[1]] = SELF
        return kinds


# torch.load then opens a graph as it is called by default, without running a pickle's code.
torch.serialization.add_safe_globals([SpanGraphData, _Storage, DataEdgeAttr, DataTensorAttr])
