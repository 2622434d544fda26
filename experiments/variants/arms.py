"""The variants: which edges each has, and which layer passes messages along them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATv2Conv, TransformerConv

from sgtgeo import SgtgeoError
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.edge_kinds import EDGE_KINDS, edge_kinds
from sgtgeo.graph.edges import EdgeRules
from sgtgeo.graph.first_pass import ScoredNodes
from sgtgeo.model.refiners.corrector import Corrector
from sgtgeo.model.refiners.proposals import ProposalGraph, num_features, proposal_graph
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Ints
from sgtgeo.training.held_out import Section

OURS = "ours"
EdgeFunction = Callable[[SpanGraphData], Tensor]


class WithoutPositionBias(Corrector):
    def edge_bias(self, graph: ProposalGraph) -> Tensor:
        return self.type_bias.index_select(0, graph.edge_type)


class WithoutLayers(Corrector):
    def layers_correction(self, graph: ProposalGraph) -> Tensor:
        return self.output.bias.expand_as(graph.logits) * 0


class WithLayer(Corrector):
    """``layer(in_channels, out_channels)`` in place of ours. With ``edge_dim`` it gets types and offsets."""

    def __init__(
        self, settings: Settings, num_features: int, num_kinds: int, *, layer: Callable[..., nn.Module]
    ) -> None:
        super().__init__(settings, num_features, num_kinds)
        accepted, channels = inspect.signature(layer).parameters, settings.score_channels
        self._reads_edges, heads = (
            "edge_dim" in accepted,
            settings.heads if {"heads", "concat"} <= accepted.keys() else 1,
        )
        options: dict[str, Any] = {"edge_dim": len(self.type_bias) + 3} if self._reads_edges else {}
        options |= {"heads": heads} if heads > 1 else {}
        self.convs = nn.ModuleList(layer(channels, channels // heads, **options) for _ in self.convs)

    def messages(self, graph: ProposalGraph) -> Callable[..., Tensor]:
        if not self._reads_edges:
            return lambda conv, x: conv(x, graph.edge_index)
        edge_attr = torch.cat(
            [functional.one_hot(graph.edge_type, len(self.type_bias)), graph.edge_attr.asinh() / 2], dim=1
        )
        return lambda conv, x: conv(x, graph.edge_index, edge_attr=edge_attr)


@dataclass(frozen=True)
class Arm:
    """A second stage that is trained.

    Attributes:
        kinds: Its edges, from sgtgeo's table, and ``edges`` the user's own.
        has_summaries: Its features sum up the neighbours, and it starts from the vote. Else only layers see them.
        is_own: It runs the user's code, so an earlier result may be out of date.
    """

    kinds: tuple[str, ...]
    corrector: Callable[[Settings, int, int], Corrector] = Corrector
    edges: Mapping[str, EdgeFunction] = field(default_factory=dict)
    has_summaries: bool = True
    is_own: bool = False

    def graph(self, section: Section, settings: Settings) -> ProposalGraph:
        nodes, rules = section.proposals.nodes, EdgeRules.of(settings)
        edges = {kind: EDGE_KINDS[kind](nodes, rules) for kind in self.kinds}
        edges |= {name: _checked(name, find(_as_data(section)), nodes) for name, find in self.edges.items()}
        graph = proposal_graph(section.proposals, edges)
        if self.has_summaries:
            return graph
        alone = proposal_graph(section.proposals, {})
        return graph._replace(logits=alone.logits, features=alone.features)

    def member(self, settings: Settings) -> Corrector:
        kinds = (*self.kinds, *self.edges)
        return self.corrector(settings, num_features(kinds if self.has_summaries else ()), len(kinds))


def arms(settings: Settings, layers: list[str], edges: list[str], *, layers_only: bool) -> dict[str, Arm]:
    """Ours, the usual others, and one for each of the user's ``MODULE:NAME``."""
    plain = settings.model_copy(update={"extra_edges": None})
    ours = Arm(edge_kinds(settings))
    table = {
        "no edges": Arm(()),
        **{
            name: Arm(edge_kinds(plain.model_copy(update={"graph": name})))
            for name in ("nested", "same", "sparse", "full")
        },
        OURS: ours,
        "no position bias": replace(ours, corrector=WithoutPositionBias),
        "no layers": replace(ours, corrector=WithoutLayers),
        "only layers": replace(ours, has_summaries=False),
        "GATv2Conv": replace(ours, corrector=partial(WithLayer, layer=partial(GATv2Conv, add_self_loops=False))),
        "TransformerConv": replace(ours, corrector=partial(WithLayer, layer=TransformerConv)),
        **{name: replace(ours, corrector=partial(WithLayer, layer=_imported(name)), is_own=True) for name in layers},
        **{name: replace(ours, edges={name: _imported(name)}, is_own=True) for name in edges},
    }
    return {name: replace(arm, has_summaries=False) if layers_only else arm for name, arm in table.items()}


def _imported(name: str) -> Any:
    module, _, attribute = name.partition(":")
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise SgtgeoError(f"{name}: {error}. Give MODULE:NAME, with the module on PYTHONPATH.") from None


def _as_data(section: Section) -> SpanGraphData:
    """What a user's function for edges gets. It has no gold label."""
    nodes, node, _ = section.proposals
    arrays = {
        "span_words": np.stack([nodes.first, nodes.last], axis=1),
        "span_offsets": section.offsets[node.searchsorted(np.arange(len(nodes)))],
        "span_phrase": nodes.phrase,
        "logits": nodes.logits,
        "nearest": nodes.nearest,
        "word_sentence": nodes.words.sentence,
        "word_form": nodes.words.form,
        "word_shape": nodes.words.shape,
        "sentence_start": nodes.words.sentence_start,
    }
    return SpanGraphData(**{name: torch.tensor(array) for name, array in arrays.items()}, num_nodes=len(nodes))


def _checked(name: str, edge_index: Tensor, nodes: ScoredNodes) -> Ints:
    pairs = np.asarray(edge_index)
    is_in_range = pairs.size == 0 or (pairs.dtype.kind == "i" and pairs.min() >= 0 and pairs.max() < len(nodes))
    if pairs.ndim != 2 or len(pairs) != 2 or not is_in_range:
        raise SgtgeoError(f"{name}: it must return [2, num_edges] integers from 0 to {len(nodes) - 1}.")
    return pairs.astype(np.int64)
