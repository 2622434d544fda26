"""Node classification with integer edge features, on a made-up network of people.

Everyone holds one of four opinions and hears from six contacts. An edge says how many days ago the two spoke,
and whether they are friends. A person takes up the opinion of the friend they spoke to last, so the answer is
in the edges: the same layer without them can only guess.

    python examples/node_classification.py
"""

import torch
from torch.nn.functional import cross_entropy, one_hot
from torch_geometric.data import Data

from sgtgeo.nn import RelativePositionBias, SpanTransformerConv

OPINIONS, CONTACTS, DAYS = 4, 6, 10


def make_network(people: int) -> Data:
    opinion = torch.randint(OPINIONS, (people,))
    contact = torch.randint(people, (people, CONTACTS))
    days = torch.rand(people, DAYS).argsort()[:, :CONTACTS]
    friend = torch.randint(2, (people, CONTACTS))
    latest = (days + DAYS * (1 - friend)).argmin(dim=1)
    return Data(
        x=one_hot(opinion, OPINIONS).float(),
        edge_index=torch.stack([contact.flatten(), torch.arange(people).repeat_interleave(CONTACTS)]),
        edge_attr=torch.stack([days.flatten(), friend.flatten()], dim=1),
        y=opinion[contact[torch.arange(people), latest]],
    )


def accuracy(*, use_edges: bool) -> float:
    """Trains on one network, and scores on another."""
    torch.manual_seed(0)
    train, test = make_network(2000), make_network(2000)
    encoder = RelativePositionBias(2, max_distance=(DAYS, 1)) if use_edges else None
    conv = SpanTransformerConv(OPINIONS, OPINIONS, heads=2, concat=False, edge_encoder=encoder)

    def logits(data: Data) -> torch.Tensor:
        return conv(data.x, data.edge_index, data.edge_attr if use_edges else None)

    optimizer = torch.optim.Adam(conv.parameters(), lr=0.02)
    for _ in range(200):
        optimizer.zero_grad()
        cross_entropy(logits(train), train.y).backward()
        optimizer.step()
    with torch.no_grad():
        return (logits(test).argmax(dim=1) == test.y).float().mean().item()


if __name__ == "__main__":
    print(f"accuracy with the edge features: {accuracy(use_edges=True):.1%}")
    print(f"accuracy without them: {accuracy(use_edges=False):.1%}")
