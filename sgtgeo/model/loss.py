"""The training loss."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.network import SpanScores


def span_loss(scores: SpanScores, data: SpanGraphData, labelled_share: float = 1.0) -> Tensor:
    """Eq. 14 with its negative term: binary cross-entropy summed over spans and types.

    Args:
        labelled_share: The chance that an entity has its label in ``data``. Below 1, the loss is the likelihood of
            the labels as they stand (Elkan and Noto, 2008), and what an unlabelled entity costs has a bound.
    """
    num_words, num_labels = len(data.word_offsets), scores.logits.size(1)

    def keys(words: Tensor) -> Tensor:
        return (words[:, 0] * num_words + words[:, 1]) * num_labels

    def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype), reduction="sum")
        if labelled_share == 1:
            return loss
        # -log(1 - c sigmoid(z)) is softplus(z) - softplus(z + log(1 - c)).
        return loss - (functional.softplus(logits + math.log(1 - labelled_share)) * ~targets).sum()

    scored = keys(scores.words)[:, None] + torch.arange(num_labels, device=scores.words.device)
    targets = torch.isin(scored, keys(data.gold_words) + data.gold_label)
    if scores.first_pass is None or scores.graph is None:
        return cross_entropy(scores.logits, targets)
    nodes = scores.graph.nodes
    return cross_entropy(scores.first_pass, targets) + cross_entropy(scores.logits[nodes], targets[nodes])
