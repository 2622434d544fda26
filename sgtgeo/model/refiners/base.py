"""What the rest of the code may ask of a refiner."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Batch

from sgtgeo.model.scores import FirstPass, Scores
from sgtgeo.settings import Settings


class Refiner(nn.Module):
    """By itself it revises nothing, which is ``graph=none``.

    Attributes:
        is_learnt: It has weights.
        reads_edges: The batch must have the graph's edges.
    """

    is_learnt = reads_edges = False

    def __init__(self, settings: Settings | None = None, num_labels: int = 0) -> None:
        super().__init__()

    def use_settings(self, settings: Settings) -> None:
        """Take over those that may change after training."""

    def prepare(self, batch: Batch, spans: Tensor) -> Any:
        """On the host: what ``forward`` needs. Tensors in tuples go to the device, and all else stays.

        Args:
            spans: ``[num_spans, 2]``, the first and last word of all that the scorer scores.
        """
        return None

    def forward(self, first_pass: FirstPass, inputs: Any) -> Scores:
        return Scores(first_pass.logits)
