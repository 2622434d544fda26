"""A fixed rule over twins: the baseline that a learnt graph has to beat."""

from typing import TypeVar

import numpy as np
from torch import Tensor
from torch_geometric.data import Batch

from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.scores import FirstPass, Scores

Logits = TypeVar("Logits", Tensor, np.ndarray)

# The best on the dev sets of BC5CDR and CoNLL-2003 together. Stored calibrations depend on them.
_HIGHEST_SHARE, _MEAN_SHARE = 0.5, 0.2


class TwinVote(Refiner):
    """``vote`` over the nodes. It reads no edge, and leaves the other spans as they are."""

    def prepare(self, batch: Batch, spans: Tensor) -> Tensor:
        return phrases_of(batch)

    def forward(self, first_pass: FirstPass, phrases: Tensor) -> Scores:
        logits = first_pass.logits.clone()
        logits[: len(phrases)] = vote(logits[: len(phrases)], phrases, len(phrases))
        return Scores(logits)


def phrases_of(batch: Batch) -> Tensor:
    """``[num_nodes]`` numbers below ``num_nodes``, equal for twins and so only within a document."""
    return batch.span_phrase + batch.ptr[batch.batch]


def vote(logits: Tensor, phrases: Tensor, num_phrases: int) -> Tensor:
    """Moves each of ``[num_nodes, num_labels]`` logits towards the highest and the mean of its phrase's."""
    rows, blank = phrases[:, None].expand_as(logits), logits.new_zeros(num_phrases, logits.size(1))
    highest, mean = (blank.scatter_reduce(0, rows, logits, how, include_self=False) for how in ("amax", "mean"))
    return voted(logits, highest[phrases], mean[phrases])


def voted(logits: Logits, highest: Logits, mean: Logits) -> Logits:
    """From the highest and the mean of the twins' logits, its own among them."""
    return logits + _HIGHEST_SHARE * (highest - logits) + _MEAN_SHARE * (mean - logits)
