import pytest
import torch
from torch.testing import assert_close

from sgtgeo.nn.kernels.ops import attend, attend_backward, group_edges
from tests.nn.graphs import random_edges


def groups(edge_index, num_sources, num_targets):
    return [part for side in (True, False) for part in group_edges(edge_index, num_sources, num_targets, side)]


@pytest.mark.parametrize("by_target", [False, True])
def test_grouping_is_a_stable_sort(by_target):
    edge_index = random_edges(5, 9, 60)
    ptr, links = group_edges(edge_index, 5, 9, by_target)
    nodes, neighbours = (edge_index.flip(0) if by_target else edge_index).tolist()
    assert len(ptr) == (10 if by_target else 6)
    for node in range(len(ptr) - 1):
        expected = [[neighbours[edge], edge] for edge in range(60) if nodes[edge] == node]
        assert links[ptr[node] : ptr[node + 1]].tolist() == expected
    torch.library.opcheck(group_edges, (edge_index, 5, 9, by_target))


@pytest.mark.parametrize("bipartite", [False, True])
def test_opcheck(bipartite):
    edges = groups(random_edges(6, 6, 20), 6, 6)
    projected = torch.randn(6, 2 if bipartite else 3, 2, 4, requires_grad=True)
    query, bias = torch.randn(6, 2, 4, requires_grad=True), torch.randn(20, 2, requires_grad=True)
    optional = (query, bias, torch.rand(20, 2)) if bipartite else (None, None, None)
    torch.library.opcheck(attend, (projected, *optional, *edges, False))
    saved = projected.detach(), query.detach() if bipartite else None, torch.rand(20, 2), None
    torch.library.opcheck(attend_backward, (*saved, *edges, torch.randn(6, 2, 4), None, False))


def test_weights_are_accurate_over_the_whole_range_of_float32():
    bias = torch.linspace(-86, 0, 4000).view(-1, 1).repeat(1, 2)
    edges = groups(torch.zeros(2, 4000).long(), 1, 1)
    _, weights = attend(torch.zeros(1, 3, 2, 4), None, bias, None, *edges, False)
    assert_close((weights / weights[-1])[500:], bias.exp()[500:], rtol=5e-7, atol=0)


def test_bfloat16_is_float32_rounded_once():
    projected, edges = torch.randn(50, 3, 2, 4).bfloat16(), groups(random_edges(50, 50, 300), 50, 50)
    projected[0, 1] = torch.nan
    out, exact = (attend(x, None, None, None, *edges, False)[0] for x in (projected, projected.float()))
    assert_close(out, exact.bfloat16(), rtol=0, atol=0, equal_nan=True)
