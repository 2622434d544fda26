import pytest
import torch

from sgtgeo.nn.biaffine import Biaffine


def equation_3(layer, start, end):
    u = layer.bilinear.weight.view(-1, len(start), len(end))
    bilinear = torch.stack([start @ u[channel] @ end for channel in range(len(u))])
    return bilinear + layer.linear.weight @ torch.cat([start, end]) + layer.linear.bias


@pytest.fixture
def layer():
    torch.manual_seed(0)
    return Biaffine(6, 4, 5).double()


@pytest.mark.parametrize("count", [0, 3, 2050])
def test_span_vectors(layer, count):
    starts, ends = layer.boundaries(torch.randn(count, 6).double())
    vectors = layer(starts, ends)
    assert vectors.shape == (count, 5)
    for index in range(count)[-3:]:
        torch.testing.assert_close(vectors[index], equation_3(layer, starts[index], ends[index]))


@pytest.mark.parametrize("width", [1, 3, 7])
def test_the_band_and_pairs_equal_projected_span_vectors(layer, width, monkeypatch):
    monkeypatch.setattr("sgtgeo.nn.biaffine._CPU_QUERY_VALUES", 24)
    projection = torch.nn.Linear(5, 2).double()
    starts, ends = layer.boundaries(torch.randn(7, 6).double())
    projected = layer.projected(starts, ends, projection.weight, projection.bias)
    band = projected.band(width)
    for i in range(7):
        for j in range(i, min(i + width, 7)):
            expected = projection(equation_3(layer, starts[i], ends[j]))
            torch.testing.assert_close(band[i, j - i], expected)
            torch.testing.assert_close(projected.pairs(torch.tensor([i]), torch.tensor([j]))[0], expected)
