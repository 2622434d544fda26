"""It stands in for torch's dropout in a peer, so it must not weaken that peer."""

import pytest
import torch
from torch import nn

from experiments.benchmarks.peers.quick_dropout import QuickDropout, use_quick_dropout


@pytest.mark.parametrize("p", [0.0, 0.1, 0.5])
def test_neighbours_are_dropped_independently_at_the_rate(p):
    torch.manual_seed(0)
    ones = torch.ones(100_000, 4, requires_grad=True)
    result = QuickDropout(p)(ones)
    dropped = (result == 0).float()
    expected = torch.full((4, 4), p**2).fill_diagonal_(p)
    torch.testing.assert_close(dropped.T @ dropped / len(dropped), expected, atol=0.006, rtol=0)
    torch.testing.assert_close(result, (1 - dropped) / (1 - p))
    torch.testing.assert_close(torch.autograd.grad(result.sum(), ones)[0], result)


def test_it_replaces_inner_dropouts_and_acts_only_in_training():
    model, ones = nn.Sequential(nn.Sequential(nn.Dropout(0.5))).eval(), torch.ones(9, 11)
    use_quick_dropout(model)
    assert isinstance(model[0][0], QuickDropout)
    assert model(ones).equal(ones)
    assert model.train()(ones).unique().tolist() == [0, 2]
