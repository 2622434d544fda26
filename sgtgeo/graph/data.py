"""One document as a PyG graph."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

# Each pointer, and the attribute that has one row for each thing it points at.
_POINTS_INTO = {
    "span_words": "word_offsets",
    "gold_words": "word_offsets",
    "piece_word": "word_offsets",
    "sentence_start": "word_offsets",
    "word_sentence": "sentence_start",
    "piece_token": "token_ids",
}


class SpanGraphData(Data):
    """Span nodes and their edges, with what the encoder and the loss need. All but ``num_nodes`` are int64 tensors.

    A *window* is one encoder pass, a *token* is a place in a window, and a *piece* is a subword of the text.
    A piece may stand in many windows as context, but its vector is read from one.

    Attributes:
        span_words: ``[num_nodes, 2]`` first and last word, sorted by first word and then longest first.
        span_phrase: ``[num_nodes]``, equal for the nodes of one document that are the same phrase.
        edge_index: ``[2, num_edges]`` source and target, sorted by target. It is empty for the variant
            ``none``, and for ``full``, whose edges are implied.
        edge_type: ``[num_edges]``: 0 nested, 1 identical, 2 a node to itself.
        edge_attr: ``[num_edges, 3]`` sentence, start and end offsets (Eq. 9).
        word_offsets: ``[num_words, 2]`` character ranges in the document's text.
        word_sentence: ``[num_words]``.
        sentence_start: ``[num_sentences]`` first words.
        sentence_unparsed: ``[num_sentences]`` booleans: under ``candidates=trees``, the sentence got no tree.
        token_ids: ``[num_tokens]``, all windows end to end.
        token_shape: ``[num_tokens]`` the class of each token's word by case and digits.
        window_length: ``[num_windows]``.
        piece_token: ``[num_pieces]`` the token that each piece's vector is read from.
        piece_word: ``[num_pieces]``.
        gold_words: ``[num_gold, 2]`` first and last word of the entities to train on.
        gold_label: ``[num_gold]`` places in the builder's ``labels``.
    """

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key in _POINTS_INTO:
            return len(self[_POINTS_INTO[key]])
        return super().__inc__(key, value, *args, **kwargs)

    def places(self, nodes: slice | Tensor = slice(None)) -> Tensor:
        """``[len(nodes), 4]``: sentence, first and last word within it, and phrase."""
        words = self.span_words[nodes]
        sentence = self.word_sentence[words[:, :1]]
        return torch.cat([sentence, words - self.sentence_start[sentence], self.span_phrase[nodes][:, None]], dim=1)
