import pytest
import torch

from sgtgeo.nn.dropout import CheapDropout


@pytest.mark.parametrize("p", [0.0, 0.1, 0.7, 1.0])
def test_each_quarter_of_a_random_word_drops_its_share_and_keeps_the_mean(p):
    x = torch.ones(40_001, 3)
    out = CheapDropout(p)(x).flatten()[:120_000].view(-1, 4)
    assert (out == 0).float().mean(dim=0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert out.mean().item() == pytest.approx(float(p < 1), abs=0.02)
    assert torch.equal(CheapDropout(p).eval()(x), x)
