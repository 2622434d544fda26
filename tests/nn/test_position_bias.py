import pytest
import torch
from torch.testing import assert_close

from sgtgeo.nn import RelativePositionBias
from tests.nn.graphs import with_gradients


@pytest.mark.parametrize(("limits", "heads"), [((2,), 1), ((1, 4, 3), 1), ((0, 1, 2, 3, 4), 3)])
def test_it_is_equation_10_on_clipped_distances(limits, heads):
    module = RelativePositionBias(len(limits), max_distance=limits, channels=5, heads=heads)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter)
    positions = torch.randint(-6, 7, (40, len(limits)))
    rows = []
    for distances in positions.tolist():
        parts = zip(module.embeddings, distances, limits, strict=True)
        joined = torch.cat([table[min(max(distance, -limit), limit) + limit] for table, distance, limit in parts])
        rows.append((module.weight.flatten(1) @ joined).relu())
    expected, inputs = torch.stack(rows), list(module.parameters())
    assert 0 < expected.count_nonzero() < expected.numel()
    assert_close(with_gradients([module(positions)], inputs), with_gradients([expected], inputs))


def test_it_starts_positive_everywhere():
    distances = torch.arange(-4, 5)
    assert (RelativePositionBias(max_distance=4, heads=8)(torch.cartesian_prod(*[distances] * 3)) > 0).all()


@pytest.mark.parametrize("shape", [(), (0,), (4, 5)])
def test_leading_dimensions_are_kept(shape):
    module, positions = RelativePositionBias(heads=2), torch.randint(-9, 9, (*shape, 3))
    assert_close(module(positions), module(positions.view(-1, 3)).reshape(*shape, 2))


def test_narrow_integers_do_not_overflow():
    module, positions = RelativePositionBias(1, max_distance=200), torch.tensor([[127], [-128]])
    assert_close(module(positions.to(torch.int8)), module(positions))


def test_half_precision_counts_every_edge():
    module = RelativePositionBias(1, max_distance=0, channels=1).bfloat16()
    module(torch.zeros(4096, 1).long()).sum().backward()
    assert_close(module.embeddings[0].grad, 4096 * module.weight[0])


def test_threads_change_no_bit_of_the_gradient(set_threads):
    module, positions, results = RelativePositionBias(heads=2), torch.randint(-9, 9, (50_000, 3)), []
    for threads in (1, 2):
        set_threads(threads)
        results.append(with_gradients([module(positions)], list(module.parameters())))
    assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("positions", [torch.zeros(4, 3), torch.zeros(4, 2).long(), torch.tensor(1)])
def test_wrong_positions_are_explained(positions):
    with pytest.raises(ValueError, match=r"integers of shape \[..., 3\]"):
        RelativePositionBias()(positions)


@pytest.mark.parametrize("option", [{"max_distance": (1, 2)}, {"max_distance": -1}, {"num_columns": 0}])
def test_wrong_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        RelativePositionBias(**option)
