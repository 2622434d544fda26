"""The training loss, and what it is measured against."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.graph.arrays import expand_ranges


class Gold(NamedTuple):
    """The gold entities among a batch's scored spans.

    Attributes:
        rows: ``[num_gold]`` places among the spans.
        labels: ``[num_gold]``.
        targets: ``[num_gold]`` probabilities.
        weights: ``[num_spans, 1]``, of each span's loss.
        log_unlabelled: ``[num_spans, num_labels]``, the log of the chance that an entity there lacks its label.
            ``None`` if all have theirs.
    """

    rows: Tensor
    labels: Tensor
    targets: Tensor
    weights: Tensor
    log_unlabelled: Tensor | None

    @classmethod
    def among(cls, spans: Tensor, batch: Batch) -> "Gold":
        """On the host. Each graph's ``labelled_share`` is the chance that one of its entities has its label."""
        num_words = len(batch.word_offsets)
        scored, gold = ((words[:, 0] * num_words + words[:, 1]).numpy() for words in (spans, batch.gold_words))
        order = np.argsort(scored)
        rows = order[np.searchsorted(scored, gold, sorter=order).clip(max=len(order) - 1)]
        is_scored = scored[rows] == gold
        graphs, log_unlabelled = batch.word_offsets_batch[spans[:, 0]], None
        if (batch.labelled_share < 1).any():
            log_unlabelled = (1 - batch.labelled_share).log().float()[graphs]
        kept = torch.from_numpy(is_scored)
        weights = batch.loss_weight[graphs, None]
        return cls(
            torch.from_numpy(rows[is_scored]), batch.gold_label[kept], batch.gold_target[kept], weights, log_unlabelled
        )


def span_loss(logits: Tensor, gold: Gold) -> Tensor:
    """Eq. 14 with its negative term: binary cross-entropy summed over ``[num_spans, num_labels]``.

    Where labels may be lacking, it is the likelihood of the labels as they stand (Elkan and Noto, 2008), and what an
    unlabelled entity costs has a bound.
    """
    targets = logits.new_zeros(logits.numel()).index_copy_(0, gold.rows * logits.size(1) + gold.labels, gold.targets)
    targets = targets.view(logits.shape)
    loss = functional.binary_cross_entropy_with_logits(logits, targets, gold.weights, reduction="sum")
    if gold.log_unlabelled is None:
        return loss
    # -log(1 - c sigmoid(z)) is softplus(z) - softplus(z + log(1 - c)).
    return loss - (functional.softplus(logits + gold.log_unlabelled) * (gold.weights * (targets == 0))).sum()


class WordTargets(NamedTuple):
    """How well "in no entity" and each type fit each word, ``[2, num_words, 1 + num_labels]``, and their weights.

    A word within gold entities fits their types. Any other fits "in no entity", and a type as far as labels may lack.
    The two ``weights``, ``[2, num_words]``, share a word between those cases as a soft target says.
    """

    log_fit: Tensor
    weights: Tensor

    @classmethod
    def of(cls, batch: Batch) -> "WordTargets":
        """On the host."""
        entity, word = map(torch.from_numpy, expand_ranges(*(batch.gold_words + torch.tensor([0, 1])).T.numpy()))
        chances = torch.zeros(len(batch.word_offsets), batch.labelled_share.size(1))
        cells = word * chances.size(1) + batch.gold_label[entity]
        chances.view(-1).scatter_reduce_(0, cells, batch.gold_target[entity], "amax")
        marked = chances.amax(dim=1, keepdim=True)
        outside = functional.pad(1 - batch.labelled_share[batch.word_offsets_batch], (1, 0), value=1.0)
        inside = torch.where(marked > 0, functional.pad(chances / marked, (1, 0)), outside)
        weights = torch.cat([marked, 1 - marked], dim=1).T * batch.loss_weight[batch.word_offsets_batch]
        return cls(torch.stack([inside, outside]).log().float(), weights)


def word_loss(logits: Tensor, targets: WordTargets) -> Tensor:
    """Cross-entropy summed over words, from ``[num_words, num_labels]``. "In no entity" has the logit 0."""
    return -(
        (functional.pad(logits, (1, 0)).log_softmax(dim=1) + targets.log_fit).logsumexp(dim=-1) * targets.weights
    ).sum()
