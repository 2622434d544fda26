import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from sgtgeo.nn import SpanGraphTransformer, SpanTransformerConv
from sgtgeo.nn.kernels import availability
from tests.nn.graphs import assert_same_as_scatter, random_edges, with_gradients

CASES = [
    {"heads": 2, "channels": 4, "dtype": torch.float32},
    {"heads": 3, "channels": 5, "dtype": torch.float64, "nodes": (4, 6)},
    {"heads": 1, "channels": 1, "dtype": torch.float32, "dropout": 0.5},
    {"heads": 2, "channels": 4, "dtype": torch.float16},
    {"heads": 2, "channels": 4, "dtype": torch.bfloat16},
    {"heads": 2, "channels": 4, "dtype": torch.float32, "num_edges": 0},
]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def triton():
    return pytest.importorskip("triton")


def test_interpreted_kernels_equal_scatter(triton):
    # Triton reads the switch when it is imported.
    script = (
        "from tests.nn.kernels.test_gpu import CASES, assert_same_as_scatter\n"
        "for case in CASES: assert_same_as_scatter('triton', **case)\n"
        "from tests.nn.kernels.test_gpu import availability, torch\n"
        "assert availability._launches(torch.device('cpu'))"
    )
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, cwd=Path(__file__).parents[3])


@pytest.mark.parametrize("name", ["_forward", "_backward_targets", "_backward_sources"])
@pytest.mark.parametrize(
    ("capability", "dtype", "channels"),
    [(sm, *case) for sm in (80, 90) for case in [("fp32", 8), ("bf16", 32), ("fp16", 1)]] + [(80, "fp64", 5)],
)
def test_kernels_compile_for_real_devices(triton, name, capability, dtype, channels):
    from sgtgeo.nn.kernels import gpu

    kernel, constants = getattr(gpu, name), gpu._constants(channels)
    exact = "*fp64" if dtype == "fp64" else "*fp32"
    kinds = dict.fromkeys(["bias", "keep", "weights", "grad_weights", "grad_scores"], exact)
    kinds |= {"ptr": "*i64", "links": "*i64"} | dict.fromkeys(constants, "constexpr")
    signature = {
        argument: kinds.get(argument, "i32" if argument.endswith("_stride") else f"*{dtype}")
        for argument in kernel.arg_names
    }
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants),
        target=triton.backends.compiler.GPUTarget("cuda", capability, 32),
        options={"num_warps": gpu._WARPS},
    )
    assert f".target sm_{capability}" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]


def test_triton_refuses_a_cpu(triton):
    with pytest.raises(ValueError, match="runs on CUDA"):
        SpanTransformerConv(8, 4, backend="triton")(torch.randn(3, 8), random_edges(3, 3, 4))


@pytest.mark.parametrize("is_installed", [True, False])
def test_auto_finds_out_that_triton_cannot_run(triton, monkeypatch, caplog, is_installed):
    if not is_installed:
        monkeypatch.setitem(sys.modules, "triton", None)
    assert not availability._launches.__wrapped__(torch.device("cpu"))
    assert ("scatter back end takes over" in caplog.text) == is_installed


def test_missing_triton_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(ImportError, match="pip install triton"):
        SpanTransformerConv(8, 4, backend="triton")


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize("backend", ["auto", "scatter", "triton"])
@pytest.mark.parametrize(
    "case",
    [*CASES, {"heads": 4, "channels": 32, "dtype": torch.float32, "nodes": (900, 900), "num_edges": 9000}],
)
def test_backends_on_cuda(backend, case):
    assert_same_as_scatter(backend, device="cuda", **case)


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize("backend", ["scatter", "triton"])
def test_stack_on_cuda_equals_the_fused_cpu_stack(backend):
    inputs = torch.randn(30, 8), random_edges(30, 30, 200), torch.randint(-9, 9, (200, 3))
    results = []
    for name, device in [("fused", "cpu"), (backend, "cuda")]:
        torch.manual_seed(0)
        stack = SpanGraphTransformer(8, 2, 2, backend=name).to(device)
        results.append(with_gradients([stack(*(part.to(device) for part in inputs))], list(stack.parameters())))
    torch.testing.assert_close(*results, check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize(("backend", "error"), [("fused", ValueError), ("scatter", IndexError), ("triton", IndexError)])
def test_mistakes_on_cuda_raise_before_any_kernel_runs(backend, error):
    conv = SpanTransformerConv(8, 4, backend=backend).cuda()
    with pytest.raises(error):
        conv(torch.randn(3, 8).cuda(), torch.tensor([[0], [3]]).cuda())
