"""The network of the stacked refiner. No weight belongs to a type, so little data is enough for any number of them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sgtgeo.model.refiners.proposals import ProposalGraph
from sgtgeo.nn import RelativePositionBias, SpanTransformerConv
from sgtgeo.nn.dropout import CheapDropout
from sgtgeo.nn.edges import Edges
from sgtgeo.settings import Settings

_HEAD_START = 4.0


class Corrector(nn.Module):
    """A linear model over each proposal's features, and on top of that, graph layers. Both add nothing at first.

    Args:
        num_kinds: Of edges between spans.
    """

    def __init__(self, settings: Settings, num_features: int, num_kinds: int) -> None:
        super().__init__()
        channels, heads = settings.score_channels, settings.heads
        self.linear = nn.Linear(num_features, 1)
        self.embed = nn.Linear(num_features, channels)
        self.position_bias = RelativePositionBias(max_distance=settings.max_distance, heads=heads)
        # Each head starts on some kinds of edge, and on the proposal itself where there is none of those.
        type_bias = torch.zeros(2 * num_kinds + 2, heads)
        type_bias[0] = _HEAD_START / 2
        type_bias[2 + 2 * torch.arange(num_kinds), torch.arange(num_kinds) % heads] = _HEAD_START
        self.type_bias = nn.Parameter(type_bias)
        self.convs = nn.ModuleList(
            SpanTransformerConv(channels, channels // heads, heads) for _ in range(settings.layers)
        )
        self.feedforwards = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(channels), nn.Linear(channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, channels)
            )
            for _ in self.convs
        )
        self.dropout, self.output = CheapDropout(settings.dropout), nn.Linear(channels, 1)
        for weight in (*self.linear.parameters(), *self.output.parameters()):
            nn.init.zeros_(weight)

    def forward(self, graph: ProposalGraph) -> Tensor:
        """``[num_proposals]`` logits."""
        return self.linear_logits(graph) + self.layers_correction(graph)

    def linear_logits(self, graph: ProposalGraph) -> Tensor:
        return graph.logits + self.linear(graph.features).flatten()

    def layers_correction(self, graph: ProposalGraph) -> Tensor:
        return self._run(graph, self.messages(graph))

    def messages(self, graph: ProposalGraph) -> Callable[..., Tensor]:
        """How one of ``convs`` is called on ``[num_proposals, channels]``."""
        edges = Edges(graph.edge_index, len(graph.logits), len(graph.logits), checked=True)
        bias = self.edge_bias(graph)
        return lambda conv, x, **options: conv(x, edges, bias, **options)

    def edge_bias(self, graph: ProposalGraph) -> Tensor:
        """``[num_edges, heads]``."""
        return self.type_bias.index_select(0, graph.edge_type) + self.position_bias(graph.edge_attr)

    def attention(self, graph: ProposalGraph) -> Tensor:
        """``[num_edges]``, the mean over layers and heads."""
        call, weights = self.messages(graph), []

        def attend(conv: nn.Module, x: Tensor) -> Tensor:
            out, (_, of_layer) = call(conv, x, return_attention_weights=True)
            weights.append(of_layer)
            return out

        self._run(graph, attend)
        return torch.stack(weights).mean(dim=(0, 2))

    def _run(self, graph: ProposalGraph, attend: Callable[[nn.Module, Tensor], Tensor]) -> Tensor:
        x = self.embed(graph.features)
        for conv, feedforward in zip(self.convs, self.feedforwards, strict=True):
            x = x + attend(conv, x)
            x = x + feedforward(x)
        return self.output(self.dropout(x)).flatten()
