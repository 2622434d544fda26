import copy
from itertools import pairwise

import pytest
import torch
from torch.testing import assert_close

from sgtgeo.nn import SpanGraphTransformer, dense
from tests.nn.graphs import attention_by_loops, random_edges, with_gradients


@pytest.fixture
def graph():
    return torch.randn(7, 8), random_edges(7, 7, 30), torch.randint(-5, 5, (30, 3))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(dense, "_PAIRS_IN_CHUNK", 20)
    monkeypatch.setattr(dense, "_PAIRS_KEPT", 40)


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize("per_head", [False, True])
def test_layers_follow_equation_8(backend, graph, pre_norm, per_head):
    stack = SpanGraphTransformer(8, 2, 2, pre_norm=pre_norm, bias_per_head=per_head, backend=backend)
    x, edge_index, positions = graph
    bias, weights = stack.position_bias(positions).repeat(1, 1 if per_head else 2), []
    for layer in stack.layers:
        features = layer.attention_norm(x) if pre_norm else x
        attended, layer_weights = attention_by_loops(layer.conv, features, features, edge_index, bias)
        update = layer.feedforward(layer.feedforward_norm(x + attended))
        x = x + attended + update if pre_norm else update
        weights.append(layer_weights)

    inputs = list(stack.parameters())
    assert_close(with_gradients([stack(*graph)], inputs), with_gradients([x], inputs), rtol=1e-4, atol=1e-4)
    assert_close(stack.attention(*graph), torch.stack(weights))


def test_edges_are_sorted_and_biased_once_for_all_layers(graph):
    stack, biases = SpanGraphTransformer(8, 3, 2), []
    stack.position_bias.register_forward_hook(lambda *arguments: biases.append(arguments))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile, torch.no_grad():
        stack(*graph)
    counts = {event.key: event.count for event in profile.key_averages()}
    assert (counts["sgtgeo::attend"], counts["sgtgeo::group_edges"], len(biases)) == (3, 1, 1)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize("autocast", [False, True])
def test_full_equals_the_complete_edge_list(pre_norm, autocast):
    stack, ptr = SpanGraphTransformer(8, 2, 2, pre_norm=pre_norm), [0, 0, 3, 4, 4, 13]
    x, positions = torch.randn(13, 8, requires_grad=True), torch.randint(-5, 5, (13, 13, 3))
    edge_index = torch.cat([torch.cartesian_prod(*[torch.arange(*ends)] * 2) for ends in pairwise(ptr)]).t()
    with torch.autocast("cpu", enabled=autocast):
        listed = stack(x, edge_index, positions[edge_index[1], edge_index[0]])
        full = stack.forward_full(x, torch.tensor(ptr), lambda targets, sources: positions[targets, sources])
    inputs, tolerance = [x, *stack.parameters()], 0.05 if autocast else 1e-5
    assert_close(with_gradients([full], inputs), with_gradients([listed], inputs), rtol=tolerance, atol=tolerance)


@pytest.mark.usefixtures("small_chunks")
def test_full_keeps_nothing_quadratic_for_the_backward_pass():
    def bytes_kept(num_nodes):
        storages = {}

        def keep(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            SpanGraphTransformer(2, 1, 2).forward_full(
                torch.randn(num_nodes, 2),
                torch.tensor([0, num_nodes]),
                lambda *_: torch.ones(1, num_nodes, 3).long(),
            )
        return sum(storage.nbytes() for storage in storages.values())

    assert bytes_kept(200) <= 2 * bytes_kept(100)


@pytest.mark.parametrize("ptr", [[0], [0, 0]])
def test_no_nodes(backend, ptr):
    stack, x = SpanGraphTransformer(8, 2, 2, backend=backend), torch.empty(0, 8)
    graph = x, torch.empty(2, 0).long(), torch.empty(0, 3).long()
    assert stack.attention(*graph).shape == (2, 0, 2)
    for out in (stack(*graph), stack.forward_full(x, torch.tensor(ptr), None)):
        assert out.shape == (0, 8)
        assert not any(grad.any() for grad in torch.autograd.grad(out.sum(), list(stack.parameters())))


def test_one_seed_gives_one_result(graph):
    def step(seed):
        torch.manual_seed(seed)
        with torch.autocast("cpu"):
            return with_gradients([stack(*graph)], list(stack.parameters()))

    stack = SpanGraphTransformer(8, 2, 2, dropout=0.3)
    assert_close(step(1), step(1), rtol=0, atol=0)
    assert not torch.equal(step(1)[0], step(2)[0])


def test_reset_parameters_reaches_all_of_them():
    stack = SpanGraphTransformer(8, 1, 2)
    for parameter in stack.parameters():
        torch.nn.init.constant_(parameter, 7)
    stack.reset_parameters()
    assert all((parameter != 7).all() for parameter in stack.parameters())


def test_a_copy_compiles_whole(graph):
    stack = SpanGraphTransformer(8, 2, 2)
    compiled = torch.compile(copy.deepcopy(stack), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_close(compiled(*graph), stack(*graph))


def test_mistakes_are_explained(graph):
    stack, (x, edge_index, positions) = SpanGraphTransformer(8, 1, 2), graph
    with pytest.raises(ValueError, match="multiple of heads"):
        SpanGraphTransformer(8, heads=3)
    with pytest.raises(ValueError, match="must be positive"):
        SpanGraphTransformer(8, num_layers=0)
    with pytest.raises(ValueError, match=r"\[num_nodes, 8\]"):
        stack(x[:, :5], edge_index, positions)
    with pytest.raises(ValueError, match=r"\[30, 3\], not \[29, 3\]"):
        stack(x, edge_index, positions[1:])
    for ptr in ([0, 6], [1, 7], [0, 5, 3, 7], [0.0, 7.0]):
        with pytest.raises(ValueError, match="rise from 0 to 7"):
            stack.forward_full(x, torch.tensor(ptr), None)
    with pytest.raises(ValueError, match=r"\[7, 7, 3\], not \[30, 3\]"):
        stack.forward_full(x, torch.tensor([0, 7]), lambda *_: positions)


def test_padding_under_autocast_hides_no_wrong_index(graph):
    graph[1][0, 0] = 7
    with torch.autocast("cpu"), pytest.raises(IndexError, match="source node 7"):
        SpanGraphTransformer(8, 1, 2)(*graph)
