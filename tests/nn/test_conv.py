import copy
import math
import pickle

import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer
from torch_geometric.nn import Sequential, TransformerConv, to_hetero
from torch_geometric.typing import WITH_TORCH_SCATTER

from sgtgeo.nn import RelativePositionBias, SpanTransformerConv
from tests.nn.graphs import assert_same_as_scatter, attention_by_loops, random_edges, with_gradients


@pytest.fixture
def conv(backend):
    return SpanTransformerConv(8, 4, 2, backend=backend)


@pytest.fixture
def graph():
    return torch.randn(7, 8), random_edges(7, 7, 30), torch.randn(30, 2)


def operators_run(function):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function()
    return {event.key for event in profile.key_averages()}


@pytest.mark.parametrize("bipartite", [False, True])
def test_output_weights_and_gradients_follow_the_equations(backend, bipartite):
    conv = SpanTransformerConv((8, 3) if bipartite else 8, 5, 3, backend=backend).double()
    sources = torch.randn(6, 8, dtype=torch.float64, requires_grad=True)
    targets = torch.randn(4, 3, dtype=torch.float64, requires_grad=True) if bipartite else sources
    edge_index = random_edges(6, len(targets), 20)
    bias = torch.randn(20, 3, dtype=torch.float64, requires_grad=True)
    inputs = [sources, targets, bias, *conv.parameters()]

    out, (returned, weights) = conv((sources, targets) if bipartite else sources, edge_index, bias, True)

    assert returned is edge_index
    expected = attention_by_loops(conv, sources, targets, edge_index, bias)
    assert_close(with_gradients([out, weights], inputs), with_gradients(expected, inputs))


@pytest.mark.parametrize("options", [{}, {"concat": False}, {"bias": False}, {"flow": "target_to_source"}])
def test_without_a_bias_it_is_transformer_conv(backend, options):
    theirs = TransformerConv(8, 4, 2, root_weight=False, **options)
    conv = SpanTransformerConv(8, 4, 2, backend=backend, **options)
    assert not conv.load_state_dict(theirs.state_dict(), strict=False).missing_keys
    x, edge_index = torch.randn(7, 8), random_edges(7, 7, 30)
    assert_close(conv(x, edge_index, None, True), theirs(x, edge_index, None, True))


def test_reversed_flow_on_a_bipartite_graph(backend):
    conv = SpanTransformerConv((3, 8), 4, 2, backend=backend)
    reverse = SpanTransformerConv((3, 8), 4, 2, backend=backend, flow="target_to_source")
    reverse.load_state_dict(conv.state_dict())
    sources, targets, edge_index = torch.randn(5, 3), torch.randn(9, 8), random_edges(5, 9, 30)
    assert_close(reverse((sources, targets), edge_index.flip(0)), conv((sources, targets), edge_index))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_every_precision_agrees_with_float64(backend, dtype):
    assert_same_as_scatter(backend, heads=2, channels=4, dtype=dtype)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(conv, graph, dtype):
    expected = with_gradients([conv(*graph)], list(conv.parameters()))
    with torch.autocast("cpu", dtype=dtype):
        out = conv(*graph)
    assert out.dtype == dtype
    assert_close(with_gradients([out.float()], list(conv.parameters())), expected, rtol=0.05, atol=0.05)


def test_a_bias_may_be_shared_by_the_heads(conv, graph):
    x, edge_index, _ = graph
    bias = torch.randn(30, requires_grad=True)
    forms = bias, bias[:, None], bias[:, None].repeat(1, 2), bias.double()
    first, *others = (with_gradients([conv(x, edge_index, form)], [bias]) for form in forms)
    assert_close(others, [first] * 3)


def test_minus_infinity_removes_an_edge(conv, graph):
    x, edge_index, bias = graph
    kept = (torch.rand(30) < 0.7) & (edge_index[1] != 0)
    masked = conv(x, edge_index, bias.masked_fill(~kept[:, None], -math.inf))
    inputs = list(conv.parameters())
    assert_close(with_gradients([masked], inputs), with_gradients([conv(x, edge_index[:, kept], bias[kept])], inputs))


def test_a_node_masked_with_the_lowest_float_attends_evenly(conv):
    edge_index, bias = torch.tensor([[0, 1], [2, 2]]), torch.full((2,), torch.finfo().min)
    _, (_, weights) = conv(torch.randn(3, 8), edge_index, bias, True)
    assert_close(weights, torch.full((2, 2), 0.5))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_logits_too_large_for_half_precision_equal_the_dense_result(conv, dtype):
    # Whole numbers through identity projections lose nothing to rounding, so float64 is a fair reference.
    for projection in (conv.lin_query, conv.lin_key, conv.lin_value):
        projection.load_state_dict({"weight": torch.eye(8), "bias": torch.zeros(8)})
    x, joined = 64.0 * torch.randint(-8, 9, (7, 8)), (torch.rand(7, 7) < 0.5) | torch.eye(7, dtype=torch.bool)
    heads = x.double().view(7, 2, 4).transpose(0, 1)
    logits = heads @ heads.mT / 2
    assert logits.max() > torch.finfo(torch.float16).max
    expected = (logits.masked_fill(~joined, -math.inf).softmax(-1) @ heads).transpose(0, 1).flatten(1)
    assert_close(conv.to(dtype)(x.to(dtype), joined.nonzero().t().flip(0)), expected.to(dtype))


def test_extreme_scores_stay_finite_and_nan_is_not_hidden(conv, graph):
    x, edge_index, bias = graph
    assert conv(x * 1e4, edge_index, bias * 1e30).isfinite().all()
    bias[0] = math.nan
    assert conv(x, edge_index, bias).isnan().any(dim=1).nonzero().flatten().tolist() == [edge_index[1, 0]]


@pytest.mark.parametrize("shape", [(30,), (30, 1), (30, 5)])
def test_edge_encoder_learns_the_bias(conv, graph, shape):
    x, edge_index, _ = graph
    positions = torch.randint(-5, 5, shape)
    encoder = RelativePositionBias(positions.numel() // 30, heads=2)
    expected = conv(x, edge_index, encoder(positions.view(30, -1)))
    conv.edge_encoder = encoder
    out, *gradients = with_gradients([conv(x, edge_index, positions)], list(encoder.parameters()))
    assert_close(out, expected)
    assert all(gradient.abs().max() > 1e-4 for gradient in gradients)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_every_form_of_adjacency_gives_one_answer(conv):
    present, biases, x = torch.rand(5, 7) < 0.5, torch.randn(5, 7, 2), (torch.randn(7, 8), torch.randn(5, 8))
    edge_index, bias = present.nonzero().t().flip(0), biases[present]
    expected = conv(x, edge_index, bias)
    forms = [
        edge_index.int(),
        edge_index.to(torch.uint8),
        edge_index.t().contiguous().t(),
        edge_index.repeat_interleave(2, dim=1)[:, ::2],
        EdgeIndex(edge_index.contiguous(), sparse_size=(7, 5), sort_order="col"),
        present.float().to_sparse_coo(),
        present.float().to_sparse_csr(),
    ]
    for form in forms:
        assert_close(conv(x, form, bias), expected)
    for layout in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
        assert_close(conv(x, (biases * present[..., None]).to_sparse(layout=layout, dense_dim=1)), expected)
        assert_close(conv(x, present.float().to_sparse(layout=layout)), conv(x, edge_index))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_edge_attr_follows_the_stored_order_of_an_uncoalesced_matrix(conv, graph):
    x, edge_index, bias = graph
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), torch.ones(30), (7, 7))
    assert_close(conv(x, matrix, bias), conv(x, edge_index, bias))
    with_values = torch.sparse_coo_tensor(edge_index.flip(0), bias.requires_grad_(), (7, 7, 2))
    assert with_gradients([conv(x, with_values)], [bias])[1].any()


def test_strided_features_and_biases(conv, graph):
    x, edge_index, bias = graph
    assert_close(conv(x.t().contiguous().t(), edge_index, bias.t().contiguous().t()), conv(*graph))


def test_edges_changed_in_place_are_read_again(conv, graph):
    x, edge_index, bias = graph
    conv(*graph)
    edge_index.numpy()[1] = (edge_index[1] + 1) % 7
    assert_close(conv(*graph), attention_by_loops(conv, x, x, edge_index, bias)[0])


@pytest.mark.parametrize(("num_sources", "num_targets"), [(3, 3), (0, 0), (0, 3), (3, 0)])
def test_no_edges_give_zeros(conv, num_sources, num_targets):
    x = torch.randn(num_sources, 8), torch.randn(num_targets, 8)
    out, *gradients = with_gradients([conv(x, torch.empty(2, 0).long(), torch.empty(0))], list(conv.parameters()))
    assert_close(out, torch.zeros(num_targets, 8))
    assert not any(gradient.any() for gradient in gradients)


def test_dropout_is_for_training_and_leaves_the_returned_weights(backend, graph):
    conv = SpanTransformerConv(8, 4, 2, dropout=0.5, backend=backend)
    dropped, (_, weights) = conv(*graph, True)
    assert_close((conv.eval()(*graph), weights), attention_by_loops(conv, graph[0], *graph))
    assert not torch.allclose(dropped, conv(*graph))
    assert_same_as_scatter("fused", heads=2, channels=4, dtype=torch.float32, dropout=0.5)


def test_false_returns_no_weights(conv, graph):
    assert_close(conv(*graph, return_attention_weights=False), conv(*graph))


@pytest.mark.parametrize("in_channels", [-1, (-1, -1)])
def test_lazy_sizes(backend, graph, in_channels):
    conv = copy.deepcopy(SpanTransformerConv(in_channels, 4, 2, backend=backend))
    x = graph[0] if in_channels == -1 else (graph[0], torch.randn(7, 3))
    first = conv(x, *graph[1:])
    assert_close(conv(x, *graph[1:]), first)
    loaded = SpanTransformerConv(in_channels, 4, 2, backend=backend)
    loaded.load_state_dict(conv.state_dict())
    assert_close(loaded(x, *graph[1:]), first)


def test_reset_parameters_reaches_all_of_them():
    conv = SpanTransformerConv(8, 4, edge_encoder=RelativePositionBias())
    before = copy.deepcopy(conv.state_dict())
    conv.reset_parameters()
    assert not any(torch.equal(before[name], value) for name, value in conv.state_dict().items())


def test_repr():
    assert repr(SpanTransformerConv(8, 4, 2)) == "SpanTransformerConv(8, 4, heads=2)"
    assert repr(SpanTransformerConv((8, 3), 4, edge_encoder=RelativePositionBias(1), backend="fused")) == (
        "SpanTransformerConv((8, 3), 4, heads=1, "
        "edge_encoder=RelativePositionBias(1, max_distance=(32,), heads=1), backend='fused')"
    )


def test_copies_after_a_call(conv, graph):
    expected = conv(*graph)
    assert_close(copy.deepcopy(conv)(*graph), expected)
    assert_close(pickle.loads(pickle.dumps(conv))(*graph), expected)


def test_sequential(conv, graph):
    model = Sequential("x, edge_index, bias", [(conv, "x, edge_index, bias -> x"), torch.nn.ReLU()])
    assert_close(model(*graph), conv(*graph).relu())


class Wrapper(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index, edge_attr):
        return self.conv(x, edge_index, edge_attr)


def test_to_hetero(backend):
    x = {"user": torch.randn(5, 3), "item": torch.randn(9, 6)}
    kinds = [("user", "buys", "item"), ("item", "suits", "user"), ("user", "knows", "user")]
    edges = {kind: random_edges(len(x[kind[0]]), len(x[kind[2]]), 20) for kind in kinds}
    positions = {kind: torch.randint(5, (20, 3)) for kind in kinds}
    conv = SpanTransformerConv(-1, 4, 2, edge_encoder=RelativePositionBias(), backend=backend)
    model = to_hetero(Wrapper(conv), (list(x), kinds))

    out = model(x, edges, positions)

    parts = [model.conv["__".join(k)]((x[k[0]], x[k[2]]), edges[k], positions[k]) for k in kinds]
    assert_close(out, {"item": parts[0], "user": parts[1] + parts[2]})


def explain(conv, graph, algorithm):
    x, edge_index, bias = graph
    explainer = Explainer(
        Wrapper(conv),
        algorithm,
        explanation_type="model",
        edge_mask_type="object",
        model_config={"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"},
    )
    return explainer(x, edge_index, edge_attr=bias, index=0).edge_mask


def test_explainer_finds_only_edges_into_the_node(graph):
    mask = explain(SpanTransformerConv(8, 4, 2), graph, GNNExplainer(epochs=3))
    assert torch.equal(mask > 0, graph[1][1] == 0)


def test_attention_explainer_reads_the_weights(graph):
    conv = SpanTransformerConv(8, 4, 2)
    _, (_, weights) = conv(*graph, return_attention_weights=True)
    assert_close(explain(conv, graph, AttentionExplainer()), weights.amax(dim=1))


@pytest.mark.parametrize("step", ["propagate", "message", "aggregate"])
@pytest.mark.parametrize("moment", ["forward_pre", "forward"])
def test_auto_is_fused_until_a_hook_needs_messages(graph, step, moment):
    conv, calls = SpanTransformerConv(8, 4, 2), []
    with getattr(conv, f"register_{step}_{moment}_hook")(lambda *arguments: calls.append(arguments)):
        hooked = conv(*graph)
        conv.backend = "fused"
        with pytest.raises(ValueError, match="cannot serve a message-passing hook"):
            conv(*graph)
    conv.backend = "auto"
    assert_close(conv(*graph), hooked)
    assert len(calls) == 1
    assert "sgtgeo::attend" in operators_run(lambda: conv(*graph))


def test_auto_honours_a_subclass_and_another_aggregation(graph):
    class Halved(SpanTransformerConv):
        def update(self, inputs):
            return inputs / 2

    conv, halved, mean = (
        SpanTransformerConv(8, 4, 2),
        Halved(8, 4, 2),
        SpanTransformerConv(8, 4, 2, aggr="mean"),
    )
    halved.load_state_dict(conv.state_dict())
    mean.load_state_dict(conv.state_dict())
    assert_close(halved(*graph) * 2, conv(*graph))
    assert_close(mean(*graph) * graph[1][1].bincount(minlength=7)[:, None], conv(*graph))


def test_a_hook_on_a_projection_is_called(conv, graph):
    expected = 2 * conv(*graph)
    conv.lin_value.register_forward_hook(lambda module, inputs, output: 2 * output)
    assert_close(conv(*graph), expected)


@pytest.mark.parametrize("bipartite", [False, True])
def test_first_and_second_derivatives(backend, bipartite):
    conv, edge_index = (
        SpanTransformerConv(2, 4, 2, dropout=0.3, backend=backend).double(),
        random_edges(4, 4, 8),
    )
    inputs = [torch.randn(rows, 2, dtype=torch.float64, requires_grad=True) for rows in (4, 8)]

    def function(x, bias):
        torch.manual_seed(1)
        out, (_, weights) = conv((x, x.sin()) if bipartite else x, edge_index, bias, True)
        return out, weights

    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
    plain, differentiable = (
        torch.autograd.grad(sum(part.square().sum() for part in function(*inputs)), inputs, create_graph=graph)
        for graph in (False, True)
    )
    assert_close(plain, differentiable)


def test_torch_func(graph):
    conv, (x, edge_index, bias) = SpanTransformerConv(8, 4, 2), graph

    def function(x):
        return conv(x, edge_index, bias)

    assert_close(torch.func.jacfwd(function)(x), torch.autograd.functional.jacobian(function, x))
    assert_close(torch.vmap(function)(torch.stack([x, -x])), torch.stack([function(x), function(-x)]))


def test_inference_mode(conv, graph):
    expected = conv(*graph)
    with torch.inference_mode():
        assert_close(conv(*graph), expected)


@pytest.mark.parametrize(("backend", "compiler"), [("auto", "inductor"), ("scatter", "aot_eager")])
def test_compiles_once_for_all_sizes(backend, compiler):
    torch.compiler.reset()
    conv = SpanTransformerConv(8, 4, 2, edge_encoder=RelativePositionBias(1), backend=backend)
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend=compiler)
    for nodes, edges, stance in [(11, 40, "default"), (23, 170, "fail_on_recompile")]:
        x = torch.randn(nodes, 8, requires_grad=True)
        graph, inputs = (
            (x, random_edges(nodes, nodes, edges), torch.randint(9, (edges,))),
            [x, *conv.parameters()],
        )
        with torch.compiler.set_stance(stance):
            assert_close(with_gradients([compiled(*graph)], inputs), with_gradients([conv(*graph)], inputs))


def test_compiled_scatter_refuses_a_negative_index(graph):
    torch.compiler.reset()
    compiled = torch.compile(SpanTransformerConv(8, 4, 2, backend="scatter"), fullgraph=True, backend="aot_eager")
    graph[1][0, 4] = -1
    with pytest.raises(RuntimeError, match="negative node"):
        compiled(*graph)


def test_scatter_uses_torch_scatter_if_it_is_installed(graph):
    conv = SpanTransformerConv(8, 4, 2, backend="scatter")
    assert ("torch_scatter::scatter_max" in operators_run(lambda: conv(*graph))) == WITH_TORCH_SCATTER


@pytest.mark.parametrize(("row", "role"), [(0, "source"), (1, "target")])
@pytest.mark.parametrize("node", [-1, 7])
def test_an_index_out_of_range_is_named(conv, graph, row, role, node):
    graph[1][row, 4] = node
    with pytest.raises(IndexError, match=f"{role} node {node}, but x has 7"):
        conv(*graph)


@pytest.mark.parametrize(
    ("position", "wrong", "message"),
    [
        (0, torch.zeros(7, 5), r"\[num_nodes, 8\], not \[7, 5\]"),
        (0, torch.zeros(2, 7, 8), r"\[num_nodes, 8\]"),
        (0, (torch.zeros(7, 8), None), "not None"),
        (1, torch.zeros(30, 2).long(), r"\[2, num_edges\]"),
        (1, torch.zeros(2, 30), "must be integers"),
        (1, [[0], [1]], "not list"),
        (1, torch.eye(6).to_sparse(), "is 6 x 6"),
        (1, torch.zeros(2, 30, device="meta").long(), "one device"),
        (2, torch.zeros(29), r"\[30\], \[30, 1\] or \[30, 2\]"),
        (2, torch.zeros(30, 3), "edge_encoder"),
        (2, torch.zeros(30, 2).long(), "must be floats"),
        (2, torch.zeros(30, device="meta"), "one device"),
    ],
)
def test_wrong_input_is_explained(conv, graph, position, wrong, message):
    with pytest.raises(ValueError, match=message):
        conv(*graph[:position], wrong, *graph[position + 1 :])


def test_an_encoder_needs_edge_attr(graph):
    with pytest.raises(ValueError, match="needs edge_attr"):
        SpanTransformerConv(8, 4, edge_encoder=RelativePositionBias())(*graph[:2])


@pytest.mark.parametrize("option", [{"backend": "gpu"}, {"heads": 0}, {"dropout": 2}, {"decomposed_layers": 2}])
def test_wrong_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        SpanTransformerConv(8, 4, **option)
