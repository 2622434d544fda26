import pytest
import torch
from torch.testing import assert_close

from sgtgeo.nn import SpanTransformerConv
from sgtgeo.nn.kernels.linear import matmul
from tests.nn.graphs import with_gradients


@pytest.mark.parametrize(
    ("height", "depth", "width"),
    [(0, 64, 64), (1, 1, 64), (7, 64, 128), (53, 131, 64), (4100, 64, 64), (9, 5, 33)],
)
@pytest.mark.parametrize("has_bias", [False, True])
def test_product_and_two_derivatives_are_exact_on_small_integers(height, depth, width, has_bias, set_threads):
    set_threads(2)
    shapes = [(height + 1, 2 * depth), (width, depth), (width,)]
    inputs = [torch.randint(-1, 2, shape).float().requires_grad_() for shape in shapes]
    left, right, bias = inputs[0][1:, ::2], inputs[1].t(), inputs[2] * has_bias
    results = []
    for out in (matmul(left, right, bias if has_bias else None), left @ right + bias):
        losses = out.sum(), out.square().sum()
        first = [grad for loss in losses for grad in torch.autograd.grad(loss, inputs[:2], create_graph=True)]
        second = torch.autograd.grad(first[2][:2].sum(), inputs, retain_graph=True, materialize_grads=True)
        results.append([out, *first, *second])
    assert_close(*results, rtol=0, atol=0)


def test_a_bias_is_added_once_to_a_long_sum():
    assert_close(matmul(torch.ones(3, 5000), torch.ones(5000, 64), torch.ones(64)), torch.full((3, 64), 5001.0))


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        matmul(torch.ones(3, 70), torch.ones(5, 64), None)


def test_opcheck():
    torch.library.opcheck(matmul, [torch.randn(shape, requires_grad=True) for shape in [(9, 64), (64, 64), (64,)]])


def test_a_compiled_layer_takes_the_same_route(monkeypatch):
    monkeypatch.setattr("sgtgeo.nn.kernels.linear._BEATS_TORCH", True)
    conv, graph = SpanTransformerConv(64, 32, 4), (torch.randn(20, 64), torch.randint(20, (2, 90)))
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="aot_eager")
    results = [with_gradients([layer(*graph)], list(conv.parameters())) for layer in (conv, compiled)]
    assert_close(*results, rtol=0, atol=0)
