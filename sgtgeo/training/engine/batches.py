"""The graphs that the engine learns from, and the order in which it takes them."""

import random
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.loader import by_token_count
from sgtgeo.training.texts import pack, unpack


class PackedGraph:
    """A compressed graph with its sizes, and with what the loss needs.

    Args:
        labelled_share: For each type, the chance that an entity of the text has its label.
        weight: Of its loss.
        targets: The probability of each gold entity, unless all are certain.
    """

    __slots__ = ("_arrays", "_loss", "edges", "gold", "nodes", "sentences", "tokens", "unparsed", "words")

    def __init__(
        self,
        graph: SpanGraphData,
        labelled_share: Sequence[float],
        weight: float = 1.0,
        targets: Sequence[float] | None = None,
    ) -> None:
        self._loss = labelled_share, weight, targets
        self.tokens, self.words, self.gold = len(graph.token_ids), len(graph.word_offsets), len(graph.gold_label)
        self.nodes, self.edges, self.unparsed = graph.num_nodes, graph.num_edges, int(graph.sentence_unparsed.sum())
        self.sentences = len(graph.sentence_start)
        self._arrays = pack({name: _narrowed(value) for name, value in graph.items() if name != "num_nodes"})

    def open(self) -> SpanGraphData:
        """With ``labelled_share`` ``[1, num_labels]``, ``loss_weight`` ``[1]`` and ``gold_target`` ``[num_gold]``."""
        tensors = {
            name: torch.from_numpy(np.frombuffer(data, narrow).astype(wide).reshape(shape))
            for name, (data, narrow, wide, shape) in unpack(self._arrays).items()
        }
        shares, weight, targets = self._loss
        return SpanGraphData(
            **tensors,
            num_nodes=self.nodes,
            labelled_share=torch.tensor([shares], dtype=torch.float64),
            loss_weight=torch.tensor([float(weight)]),
            gold_target=torch.tensor(targets) if targets else torch.ones(self.gold),
        )


def _narrowed(tensor: torch.Tensor) -> tuple[bytes, str, str, tuple[int, ...]]:
    """Its integers in the smallest type that holds them, that type, its own, and its shape."""
    array = tensor.numpy()
    narrow = np.min_scalar_type(-1 - int(np.abs(array).max(initial=0)))
    return array.astype(narrow).tobytes(), narrow.str, array.dtype.str, array.shape


def shuffled_batches(token_counts: Sequence[int], batch_tokens: int, seed: int) -> Iterator[list[list[int]]]:
    """For one epoch after another, its batches of graph indices."""
    generator = random.Random(seed)
    while True:
        order = generator.sample(range(len(token_counts)), len(token_counts))
        yield list(by_token_count(((index, token_counts[index]) for index in order), batch_tokens))
