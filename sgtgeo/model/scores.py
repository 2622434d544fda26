"""What a scorer hands to a refiner, and a refiner to the loss and to decoding."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class FirstPass(NamedTuple):
    """Each span scored by itself. The graph's nodes come first, in their order.

    Attributes:
        logits: ``[num_spans, num_labels]``.
        words: ``[num_words, channels]``, the encoder's vectors.
        node_vectors: Computes ``[num_nodes, channels]``, the span vectors of Eq. 3.
        classifier: ``[num_labels, channels]``, the weights that turn a change of such a vector into one of its logits.
            A scorer that has no span vectors gives neither.
        word_logits: ``[num_words, num_labels]``, of each word's lying in an entity. Only in training, if there are any.
    """

    logits: Tensor
    words: Tensor
    node_vectors: Callable[[], Tensor] | None = None
    classifier: Tensor | None = None
    word_logits: Tensor | None = None


class Attention(NamedTuple):
    """``edge_index`` ``[2, num_edges]`` counts the scored spans; ``weights`` is the mean over layers and heads."""

    edge_index: Tensor
    weights: Tensor


class Scores(NamedTuple):
    """The model's answer for the same spans.

    Attributes:
        logits: ``[num_spans, num_labels]``.
        attention: Computes what they attended to; ``None`` where there is no list of edges.
        num_edges: How many edges the graph layers ran on.
        words: Those of the first pass, like ``word_logits``.
    """

    logits: Tensor
    attention: Callable[[], Attention] | None = None
    num_edges: int = 0
    words: Tensor | None = None
    word_logits: Tensor | None = None
