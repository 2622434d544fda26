"""The paper's model: graph layers on span vectors."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.refiners.layers import GraphLayers, NodeGraph
from sgtgeo.model.scores import FirstPass, Scores
from sgtgeo.settings import Settings


class VectorRefiner(Refiner):
    """Eq. 3-13. It shares the scorer's biaffine layer, its classifier and its loss."""

    is_learnt = reads_edges = True

    def __init__(self, settings: Settings, num_labels: int) -> None:
        super().__init__(settings, num_labels)
        self.layers = GraphLayers(settings, settings.span_channels)

    def prepare(self, batch: Batch, spans: Tensor) -> NodeGraph:
        return NodeGraph.of(batch)

    def forward(self, first_pass: FirstPass, graph: NodeGraph) -> Scores:
        assert first_pass.node_vectors is not None
        assert first_pass.classifier is not None
        vectors = first_pass.node_vectors()  # Eq. 3
        updates = self.layers.run(vectors, graph)  # Eq. 4-11
        # Eq. 12 adds the two, and Eq. 13 is linear. So a node's logits are its own plus those of its update.
        with torch.autocast(vectors.device.type, enabled=False):
            corrections = functional.linear(updates.float(), first_pass.classifier)
        logits = first_pass.logits.index_add(0, graph.nodes, corrections)
        attention = partial(self.layers.attended, vectors, graph)
        return Scores(logits, attention, self.layers.count_edges(graph))
