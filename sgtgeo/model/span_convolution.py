"""A convolution over the table of span scores (after Yan et al., 2023), by which spans that overlap compete."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_CHANNELS = 32
# A span with a lower logit is as good as absent to its neighbours.
_LOWEST_LOGIT, _LOGIT_SCALE = -10.0, 5.0


class Table(NamedTuple):
    """A row for each first word and a column for each length. An empty row parts one passage from the next.

    Attributes:
        spans: ``[n]``, the scored spans that are narrow enough to have a cell.
        cells: ``[n]``, their places in ``[height, width]``.
    """

    spans: Tensor
    cells: Tensor
    height: int
    width: int


class SpanConvolution(nn.Module):
    """Corrects each logit from those of the spans that start and end within a few words of it. At first it is idle."""

    def __init__(self, num_labels: int) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(2 * num_labels, _CHANNELS, 3, padding=1)
        self.output = nn.Conv2d(_CHANNELS, num_labels, 3, padding=1)
        for weight in self.output.parameters():
            nn.init.zeros_(weight)

    def forward(self, logits: Tensor, table: Table) -> Tensor:
        """``[num_spans, num_labels]``, like ``logits``. No span hears of another passage, or of the table's size."""

        def laid_out(rows: Tensor) -> Tensor:
            cells = rows.new_zeros(table.height * table.width, rows.size(1)).index_copy(0, table.cells, rows)
            return cells.view(1, table.height, table.width, -1).permute(0, 3, 1, 2)

        def of_spans(cells: Tensor) -> Tensor:
            return cells.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, table.cells)

        own = logits.index_select(0, table.spans)
        features = torch.stack([own.sigmoid(), (own - _LOWEST_LOGIT).relu() / _LOGIT_SCALE], dim=2).flatten(1)
        hidden = functional.gelu(of_spans(self.hidden(laid_out(features))))
        return logits.index_add(0, table.spans, of_spans(self.output(laid_out(hidden))))
