"""The training loss, and what it is measured against."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch


class Gold(NamedTuple):
    """The gold entities among a batch's scored spans.

    Attributes:
        rows: ``[num_gold]`` places among the spans.
        labels: ``[num_gold]``.
        log_unlabelled: ``[num_spans, 1 or num_labels]``, the log of the chance that an entity there lacks its label.
            ``None`` if all have theirs.
    """

    rows: Tensor
    labels: Tensor
    log_unlabelled: Tensor | None

    @classmethod
    def among(cls, spans: Tensor, batch: Batch) -> "Gold":
        """On the host. Each graph's ``labelled_share`` is the chance that one of its entities has its label."""
        num_words = len(batch.word_offsets)
        scored, gold = ((words[:, 0] * num_words + words[:, 1]).numpy() for words in (spans, batch.gold_words))
        order = np.argsort(scored)
        rows = order[np.searchsorted(scored, gold, sorter=order).clip(max=len(order) - 1)]
        is_scored = scored[rows] == gold
        log_unlabelled = None
        if (batch.labelled_share < 1).any():
            shares = batch.labelled_share.view(batch.num_graphs, -1)
            log_unlabelled = (1 - shares).log().float()[batch.word_offsets_batch[spans[:, 0]]]
        return cls(torch.from_numpy(rows[is_scored]), batch.gold_label[torch.from_numpy(is_scored)], log_unlabelled)


def span_loss(logits: Tensor, gold: Gold, rows: Tensor | None = None) -> Tensor:
    """Eq. 14 with its negative term: binary cross-entropy summed over spans and types.

    Where labels may be lacking, it is the likelihood of the labels as they stand (Elkan and Noto, 2008), and what an
    unlabelled entity costs has a bound.

    Args:
        logits: ``[num_spans, num_labels]``.
        rows: The spans that count; by default all.
    """
    targets = torch.zeros(logits.numel(), dtype=torch.bool, device=logits.device)
    targets = targets.index_fill_(0, gold.rows * logits.size(1) + gold.labels, True).view(logits.shape)
    log_unlabelled = gold.log_unlabelled
    if rows is not None:
        logits, targets = logits.index_select(0, rows), targets[rows]
        log_unlabelled = None if log_unlabelled is None else log_unlabelled[rows]
    loss = functional.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype), reduction="sum")
    if log_unlabelled is None:
        return loss
    # -log(1 - c sigmoid(z)) is softplus(z) - softplus(z + log(1 - c)).
    return loss - (functional.softplus(logits + log_unlabelled) * ~targets).sum()


def word_targets(batch: Batch, num_labels: int) -> Tensor:
    """On the host: ``[num_words, 1 + num_labels]``, for "in no entity" and for each type, the log of how well it fits.

    A word within gold entities fits their types. Any other fits "in no entity", and a type as far as labels may lack.
    """
    steps = torch.zeros(len(batch.word_offsets) + 1, num_labels, dtype=torch.long)
    for words, step in ((batch.gold_words[:, 0], 1), (batch.gold_words[:, 1] + 1, -1)):
        steps.index_put_((words, batch.gold_label), torch.tensor(step), accumulate=True)
    is_inside = steps.cumsum(0)[:-1] > 0
    is_marked = is_inside.any(dim=1, keepdim=True)
    lacking = 1 - batch.labelled_share.view(batch.num_graphs, -1)[batch.word_offsets_batch]
    return torch.cat([~is_marked, torch.where(is_marked, is_inside, lacking)], dim=1).log().float()


def word_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy summed over words, from ``[num_words, num_labels]`` and ``word_targets``. "In no entity" has 0."""
    return -(functional.pad(logits, (1, 0)).log_softmax(dim=1) + targets).logsumexp(dim=1).sum()
