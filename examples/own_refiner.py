"""A PyG model of one's own, with edges of one's own, on a trained tagger's first pass.

It learns from DEV, which the tagger must not have been trained on, since it needs real mistakes.

    python examples/own_refiner.py MODEL DEV TEST
"""

import sys

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Batch, Data
from torch_geometric.nn import RGCNConv
from torch_geometric.transforms import ToUndirected

import sgtgeo

NEXT = 4


def with_own_edges(graph: Data) -> Data:
    """Also an edge between each span and those that start right after it."""
    first, last = graph.span_words.T
    following = (last[:, None] + 1 == first).nonzero().T
    graph.edge_type = torch.cat([graph.edge_type, torch.full_like(following[0], NEXT)])
    graph.edge_index = torch.cat([graph.edge_index, following], dim=1)
    graph.edge_attr = graph.edge_offsets()
    return ToUndirected()(graph)


class Refiner(torch.nn.Module):
    def __init__(self, num_labels: int) -> None:
        super().__init__()
        self.conv, self.output = RGCNConv(num_labels, 32, num_relations=NEXT + 1), torch.nn.Linear(32, num_labels)

    def forward(self, graph: Data) -> torch.Tensor:
        return graph.logits + self.output(self.conv(graph.logits.sigmoid(), graph.edge_index, graph.edge_type).relu())


tagger = sgtgeo.Tagger.from_pretrained(sys.argv[1])
dev, test = (list(sgtgeo.read(path)) for path in sys.argv[2:4])
torch.manual_seed(0)
model, batch = Refiner(len(tagger.labels)), Batch.from_data_list([with_own_edges(g) for g in tagger.graphs(dev)])
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(100):
    optimizer.zero_grad()
    binary_cross_entropy_with_logits(model(batch), batch.y).backward()
    optimizer.step()

graphs = [with_own_edges(graph) for graph in tagger.graphs(test)]
for name, logits_of in (("first pass", lambda graph: graph.logits), ("refined", model)):
    tagged = [tagger.decode(document, graph, logits_of(graph)) for document, graph in zip(test, graphs, strict=True)]
    print(f"{name}: F1 {sgtgeo.score(test, tagged).f1:.1%}")
