import torch
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo import Document
from sgtgeo.training.engine.batches import PackedGraph

EDGES = [sign * 2**bits + step for bits in (7, 8, 15, 16, 31, 32) for sign in (1, -1) for step in (-1, 0, 1)]


@given(st.lists(st.sampled_from(EDGES), max_size=3))
def test_a_packed_graph_opens_as_it_was(make_builder, numbers):
    [graph] = make_builder().sections(Document("Anja met the Bank of Arden. Anja left."), None)
    graph.token_ids = torch.tensor(numbers, dtype=torch.long)
    opened = PackedGraph(graph, [0.3], 2).open().to_dict()
    assert [opened.pop(name).tolist() for name in ("labelled_share", "loss_weight", "gold_target")] == [
        [[0.3]],
        [2],
        [],
    ]
    torch.testing.assert_close(opened, graph.to_dict(), atol=0, rtol=0)
