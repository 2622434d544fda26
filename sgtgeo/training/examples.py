"""Documents and their graphs as training holds them: compressed, and opened only while they are used.

The pickles never leave this process's memory.
"""

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from sgtgeo.corpus.repeats import TEXT_KEY_BYTES
from sgtgeo.document import Document
from sgtgeo.graph import SpanGraphData


def pack(value: Any) -> bytes:
    return zlib.compress(pickle.dumps(value), 1)


def unpack(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))


class PackedGraph:
    """A graph with its sizes.

    Args:
        labelled_share: The chance that an entity of its text has its label, for all types or for each.
    """

    __slots__ = (
        "_arrays",
        "_share",
        "edges",
        "gold",
        "is_partial",
        "nodes",
        "sentences",
        "tokens",
        "unparsed",
        "words",
    )

    def __init__(self, graph: SpanGraphData, labelled_share: float | Sequence[float]) -> None:
        self._share = labelled_share
        shares = np.atleast_1d(labelled_share)
        self.is_partial = bool(((shares > 0) & (shares < 1)).any())
        self.tokens, self.words, self.gold = len(graph.token_ids), len(graph.word_offsets), len(graph.gold_label)
        self.nodes, self.edges, self.unparsed = graph.num_nodes, graph.num_edges, int(graph.sentence_unparsed.sum())
        self.sentences = len(graph.sentence_start)
        self._arrays = pack({name: _narrowed(value) for name, value in graph.items() if name != "num_nodes"})

    def open(self) -> SpanGraphData:
        """The graph as it was given, with its ``labelled_share`` as a tensor of ``[1]`` or ``[1, num_labels]``."""
        tensors = {
            name: torch.from_numpy(np.frombuffer(data, narrow).astype(wide).reshape(shape))
            for name, (data, narrow, wide, shape) in unpack(self._arrays).items()
        }
        share = torch.tensor([self._share], dtype=torch.float64)
        return SpanGraphData(**tensors, num_nodes=self.nodes, labelled_share=share)


def _narrowed(tensor: torch.Tensor) -> tuple[bytes, str, str, tuple[int, ...]]:
    """Its integers in the smallest type that holds them, that type, its own, and its shape."""
    array = tensor.numpy()
    narrow = np.min_scalar_type(-1 - int(np.abs(array).max(initial=0)))
    return array.astype(narrow).tobytes(), narrow.str, array.dtype.str, array.shape


class Example:
    """A document, or a part of one with only that part's entities, and its graphs."""

    __slots__ = ("_marks", "_text", "entities", "graphs", "text_key")

    def __init__(self, document: Document, graphs: Iterable[PackedGraph], text_key: bytes) -> None:
        # The text is not compressed, so that the parts of a long document share one.
        self._text, self._marks = document.text, pack((document.entities, document.sentences, document.words))
        self.entities = len(document.entities)
        self.graphs = list(graphs)
        self.text_key = text_key

    @property
    def document_key(self) -> bytes:
        """The ``text_key`` of the whole text. That of a part has its number after it."""
        return self.text_key[:TEXT_KEY_BYTES]

    @property
    def has_gold(self) -> bool:
        """Whether any of its entities can be trained on."""
        return any(graph.gold for graph in self.graphs)

    @property
    def tokens(self) -> int:
        return sum(graph.tokens for graph in self.graphs)

    def document(self) -> Document:
        entities, sentences, words = unpack(self._marks)
        return Document(self._text, entities, sentences=sentences, words=words)

    def open_graphs(self) -> Iterator[SpanGraphData]:
        return (graph.open() for graph in self.graphs)
