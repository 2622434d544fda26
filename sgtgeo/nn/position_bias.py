"""The learned attention bias of Eq. 10."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sgtgeo.nn.edges import is_integer


class RelativePositionBias(nn.Module):
    r"""Turns a few integers on each edge into an attention bias.

    .. math::
        b_{ij} = \mathrm{ReLU}(\mathbf{W}_b
        (\mathbf{B}^1_{d^1_{ij}} \oplus \dots \oplus \mathbf{B}^n_{d^n_{ij}}))

    Args:
        num_columns: integers on each edge.
        max_distance: integers are clipped to ``[-max_distance, max_distance]``; one limit, or one a column.
        channels: size of each column's embedding.
        heads: biases for each edge; 1 is shared by all heads of a layer.

    Example::

        bias = RelativePositionBias(3, heads=4)(torch.randint(-9, 9, (800, 3)))  # [800, 4]
    """

    def __init__(
        self,
        num_columns: int = 3,
        *,
        max_distance: int | Sequence[int] = 32,
        channels: int = 16,
        heads: int = 1,
    ) -> None:
        super().__init__()
        if min(num_columns, channels, heads) < 1:
            raise ValueError(
                f"num_columns, channels and heads must be positive, not {num_columns}, {channels}, {heads}."
            )
        limits = tuple(max_distance) if isinstance(max_distance, Sequence) else (max_distance,) * num_columns
        if len(limits) != num_columns or min(limits) < 0:
            raise ValueError(
                f"max_distance must be one limit or {num_columns}, none of them negative, not {max_distance}."
            )
        self.num_columns, self.max_distance, self.channels, self.heads = num_columns, limits, channels, heads
        self.embeddings = nn.ParameterList(torch.empty(2 * limit + 1, channels) for limit in limits)
        self.weight = nn.Parameter(torch.empty(heads, num_columns, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        # A bias that starts below zero would never get a gradient through the ReLU.
        for embedding in self.embeddings:
            nn.init.uniform_(embedding, 0, 1)
        nn.init.uniform_(self.weight, 0, (self.num_columns * self.channels) ** -0.5)

    def forward(self, positions: Tensor) -> Tensor:
        """Maps integers ``[..., num_columns]`` to biases ``[..., heads]``."""
        if positions.dim() == 0 or positions.size(-1) != self.num_columns or not is_integer(positions):
            raise ValueError(
                f"Positions must be integers of shape [..., {self.num_columns}], "
                f"not {positions.dtype} {list(positions.shape)}."
            )
        columns = positions.reshape(-1, self.num_columns)
        total = self.weight.new_zeros(())
        for column, (embedding, limit) in enumerate(zip(self.embeddings, self.max_distance, strict=True)):
            # W_b is applied to the few embeddings and not to the many edges; not as a matrix product, which
            # autocast would round. Half precision could not count the edges that share an entry.
            table = (self.weight[:, column, None] * embedding).sum(-1)
            table = table.to(torch.promote_types(table.dtype, torch.float32))
            index = columns[:, column].long().clamp(-limit, limit) + limit
            total = total + table.gather(1, index.expand(self.heads, -1))
        return total.relu().to(self.weight.dtype).t().reshape(*positions.shape[:-1], self.heads)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_columns}, max_distance={self.max_distance}, heads={self.heads})"
