"""A fixed rule over twins: the baseline that a learnt graph has to beat."""

from torch import Tensor
from torch_geometric.data import Batch

from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.scores import FirstPass, Scores

_HIGHEST_SHARE, _MEAN_SHARE = 0.6, 0.3


class TwinVote(Refiner):
    """``vote`` over the nodes. It reads no edge, and leaves the other spans as they are."""

    def prepare(self, batch: Batch) -> Tensor:
        return phrases_of(batch)

    def forward(self, first_pass: FirstPass, phrases: Tensor) -> Scores:
        logits = first_pass.logits.clone()
        logits[: len(phrases)] = vote(logits[: len(phrases)], phrases)
        return Scores(logits, first_pass.logits)


def phrases_of(batch: Batch) -> Tensor:
    """``[num_nodes]`` numbers below ``num_nodes``, equal for twins and so only within a document."""
    return batch.span_phrase + batch.ptr[batch.batch]


def vote(logits: Tensor, phrases: Tensor) -> Tensor:
    """Moves each of ``[num_nodes, num_labels]`` logits towards the highest and the mean of its phrase's."""
    rows = phrases[:, None].expand_as(logits)
    highest, mean = (logits.scatter_reduce(0, rows, logits, how, include_self=False) for how in ("amax", "mean"))
    return logits + _HIGHEST_SHARE * (highest[phrases] - logits) + _MEAN_SHARE * (mean[phrases] - logits)
