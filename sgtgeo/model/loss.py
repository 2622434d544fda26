"""The training loss."""

import torch
from torch import Tensor
from torch.nn import functional

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.network import SpanScores


def span_loss(scores: SpanScores, data: SpanGraphData) -> Tensor:
    """Eq. 14 with its negative term: binary cross-entropy summed over spans and types."""
    num_words, num_labels = len(data.word_offsets), scores.logits.size(1)

    def keys(words: Tensor) -> Tensor:
        return (words[:, 0] * num_words + words[:, 1]) * num_labels

    scored = keys(scores.words)[:, None] + torch.arange(num_labels, device=scores.words.device)
    targets = torch.isin(scored, keys(data.gold_words) + data.gold_label).to(scores.logits.dtype)
    return functional.binary_cross_entropy_with_logits(scores.logits, targets, reduction="sum")
