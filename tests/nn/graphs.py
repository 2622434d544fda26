"""Small graphs, and the paper's equations one node at a time."""

import math

import torch
from torch.testing import assert_close

from sgtgeo.nn import SpanTransformerConv


def random_edges(num_sources, num_targets, num_edges):
    """Unsorted, with repeats. Target 0 is a hub, and the last source and target have no edge."""
    sources = torch.randint(num_sources - 1, (num_edges,))
    targets = torch.randint(num_targets - 1, (num_edges,)) * (torch.rand(num_edges) < 0.6)
    return torch.stack([sources, targets])


def attention_by_loops(conv, sources, targets, edge_index, bias):
    """Eq. 4-7 and 11 for a bias of [E, heads]; returns the output and the weights."""
    size = conv.out_channels
    out = torch.zeros(len(targets), conv.heads * size, dtype=sources.dtype)
    weights = torch.zeros_like(bias)
    for i in range(len(targets)):
        incoming = [(edge, j) for edge, (j, target) in enumerate(edge_index.t().tolist()) if target == i]
        for head in range(conv.heads):
            part = slice(head * size, (head + 1) * size)
            query = conv.lin_query(targets[i])[part]
            scores = [
                (query @ conv.lin_key(sources[j])[part] / math.sqrt(size) + bias[edge, head]).exp()
                for edge, j in incoming
            ]
            for (edge, j), score in zip(incoming, scores, strict=True):
                weights[edge, head] = score / sum(scores)
                out[i, part] += score / sum(scores) * conv.lin_value(sources[j])[part]
    return out, weights


def with_gradients(outputs, inputs):
    """The outputs, and the inputs' gradients for a fixed random weighting of all outputs."""
    generator = torch.Generator().manual_seed(0)
    loss = sum((out * torch.randn(out.shape, generator=generator).to(out.device)).sum() for out in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs, materialize_grads=True)]


def assert_same_as_scatter(backend, *, heads, channels, dtype, device="cpu", nodes=(7, 7), num_edges=50, dropout=0.0):
    """Output, weights and all gradients, against scatter; in float64 on a CPU unless dropout is on."""
    torch.manual_seed(0)
    conv = SpanTransformerConv(8, channels, heads, dropout=dropout).to(dtype)
    edge_index = random_edges(*nodes, num_edges)
    bias = torch.randn(num_edges, heads, dtype=dtype)
    bias[(edge_index[1] == 1) | (torch.rand(num_edges) < 0.1)] = -math.inf
    features = [torch.randn(count, 8, dtype=dtype) for count in dict.fromkeys(nodes)]

    def run(backend, device, dtype):
        conv.to(device, dtype).backend = backend
        inputs = [tensor.to(device, dtype).requires_grad_() for tensor in (bias, *features)]
        torch.manual_seed(1)
        out, (_, weights) = conv((inputs[1], inputs[-1]), edge_index.to(device), inputs[0], True)
        assert out.dtype == weights.dtype == dtype
        found = with_gradients([out, weights], [*inputs, *conv.parameters()])
        return [tensor.double().cpu() for tensor in found]

    found = run(backend, device, dtype)
    expected = run("scatter", device, dtype) if dropout else run("scatter", "cpu", torch.float64)
    tolerance = {torch.float64: 1e-11, torch.float32: 2e-5, torch.float16: 5e-3, torch.bfloat16: 4e-2}[dtype]
    for actual, wanted in zip(found, expected, strict=True):
        scale = max(1, wanted.abs().max().item()) if wanted.numel() else 1
        assert_close(actual, wanted, rtol=0, atol=tolerance * scale)
