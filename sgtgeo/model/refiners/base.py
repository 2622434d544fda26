"""What the rest of the code may ask of a refiner."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.model.loss import Gold, span_loss
from sgtgeo.model.scores import FirstPass, Scores
from sgtgeo.settings import Settings


class Refiner(nn.Module):
    """By itself it revises nothing, which is ``graph=none``."""

    @classmethod
    def from_settings(cls, settings: Settings, num_labels: int) -> "Refiner":
        return cls()

    def prepare(self, batch: Batch) -> Any:
        """On the host: what ``forward`` needs of the batch, as tensors in tuples."""
        return None

    def forward(self, first_pass: FirstPass, inputs: Any) -> Scores:
        return Scores(first_pass.logits, first_pass.logits)

    def loss(self, scores: Scores, gold: Gold) -> Tensor:
        """The whole model's, summed over the batch."""
        return span_loss(scores.logits, gold)

    def weight_groups(self, scorer: nn.Module) -> list[list[nn.Parameter]]:
        """The model's weights, in groups that share no loss. Each group's gradient is clipped by itself."""
        return [[*scorer.parameters(), *self.parameters()]]

    def after_step(self, scores: Scores, total: Callable[[Tensor], Tensor]) -> None:
        """Update what is learnt without a gradient. ``total`` sums a tensor over the processes that had a batch."""
