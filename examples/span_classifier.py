"""A span classifier of one's own, from sgtgeo's graphs and span vectors and any PyG layer.

It trains on the small model-labelled corpus that comes with sgtgeo, or on your files, and scores the span nodes.

    python examples/span_classifier.py [--gat] [--encoder NAME] [--train FILE --dev FILE]
"""

import argparse
from importlib.resources import files

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATv2Conv

import sgtgeo
from sgtgeo.graph import ToSpanGraph
from sgtgeo.nn import SpanGraphTransformer


class SpanClassifier(torch.nn.Module):
    def __init__(self, encoder: str, num_labels: int, gat: bool) -> None:
        super().__init__()
        self.encoder = sgtgeo.SpanEncoder.from_pretrained(encoder, channels=64)
        self.graph = GATv2Conv(64, 16, heads=4) if gat else SpanGraphTransformer(64, num_layers=2)
        self.classifier = torch.nn.Linear(64, num_labels)
        self.gat = gat

    def forward(self, batch: Batch) -> torch.Tensor:
        x = self.encoder(batch)
        update = self.graph(x, batch.edge_index) if self.gat else self.graph(x, batch.edge_index, batch.edge_attr)
        return self.classifier(x + update)


def dev_f1(encoder: str, train: str, dev: str, *, gat: bool, epochs: int) -> float:
    torch.manual_seed(0)
    labels = sorted({entity.label for document in sgtgeo.read(train) for entity in document.entities})
    to_graph = ToSpanGraph(encoder, labels=labels)
    model = SpanClassifier(encoder, len(labels), gat)
    new = [weight for name, weight in model.named_parameters() if not name.startswith("encoder.words.")]
    optimizer = torch.optim.AdamW([{"params": model.encoder.words.parameters(), "lr": 1e-4}, {"params": new}], lr=3e-3)
    graphs, dev_graphs = (
        [to_graph(d) for d in sgtgeo.read(path) if d.label_source == "people"] for path in (train, dev)
    )
    loader = DataLoader(graphs, batch_size=4, shuffle=True)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(model(batch), batch.y).backward()
            optimizer.step()

    batch = Batch.from_data_list(dev_graphs)
    with torch.no_grad():
        found = model.eval()(batch) > 0
    # gold_label also counts the entities that are not nodes, which this model can't find.
    return float(2 * (found * batch.y).sum() / (found.sum() + len(batch.gold_label)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--train", default=str(files("sgtgeo") / "sample/train.jsonl"))
    parser.add_argument("--dev", default=str(files("sgtgeo") / "sample/dev.jsonl"))
    parser.add_argument("--gat", action="store_true", help="PyG's GATv2Conv in place of SpanGraphTransformer")
    parser.add_argument("--epochs", type=int, default=10)
    print(f"dev F1: {dev_f1(**vars(parser.parse_args())):.1%}")
