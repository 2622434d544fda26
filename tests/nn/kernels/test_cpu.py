import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import sgtgeo
from sgtgeo.nn import SpanTransformerConv
from sgtgeo.nn.kernels import launch
from sgtgeo.nn.kernels.ops import attend, group_edges
from tests.nn.graphs import assert_same_as_scatter, random_edges, with_gradients


@pytest.mark.parametrize(("heads", "channels"), [(1, 1), (3, 7), (4, 32), (1, 50), (12, 64)])
def test_any_shape_of_head(heads, channels, set_threads):
    set_threads(2)
    assert_same_as_scatter(
        "fused", heads=heads, channels=channels, dtype=torch.float32, nodes=(300, 500), num_edges=6000
    )


@pytest.mark.parametrize("openmp", [True, False])
def test_threads_change_no_bit(set_threads, monkeypatch, openmp):
    if not openmp:
        monkeypatch.setattr(launch, "_openmp_parallel", lambda: None)
    edge_index = random_edges(3000, 3000, 40_000)
    edges = [part for side in (True, False) for part in group_edges(edge_index, 3000, 3000, side)]
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(3000, 3, 2, 4), (40_000, 2)]]
    results = []
    for threads in (1, 2, 5):
        set_threads(threads)
        results.append(with_gradients(attend(inputs[0], None, inputs[1], None, *edges, False), inputs))
    assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_loader_workers_after_the_parent_used_its_threads(set_threads):
    set_threads(2)
    conv = SpanTransformerConv(8, 4, 2, backend="fused").requires_grad_(False)
    graph = torch.randn(2000, 8), random_edges(2000, 2000, 20_000)
    expected = conv(*graph)
    loader = torch.utils.data.DataLoader(
        range(2),
        collate_fn=lambda _: conv(*graph),
        num_workers=1,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_close(list(loader), [expected] * 2)


def test_kernels_are_cached_and_bear_a_cache_that_is_unwritable_or_cut_short(tmp_path):
    shutil.copytree(Path(sgtgeo.__file__).parent, tmp_path / "sgtgeo", ignore=shutil.ignore_patterns("__pycache__"))
    # Files where the folders would go stop root too, whom permissions do not.
    (tmp_path / "sgtgeo/nn/kernels/__pycache__").touch()
    (tmp_path / "unwritable").touch()
    script = (
        "import sys, torch\n"
        "sys.modules['transformers'] = None\n"
        "from sgtgeo.nn import SpanTransformerConv\n"
        "from sgtgeo.nn.kernels import cpu\n"
        "SpanTransformerConv(2, 2, backend='fused')(torch.ones(2, 2), torch.tensor([[0], [1]]))\n"
        "print(cpu._forward_kernel(1, 2, 'float32', 'float32').cache_hits)"
    )

    def cache_hits(home):
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / home))
        return int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment))

    assert [cache_hits(home) for home in ("unwritable", "home", "home")] == [0, 0, 1]
    first, second = sorted((tmp_path / "home").rglob("*.nbi"))
    first.write_bytes(b"")
    [code] = second.parent.glob(f"{second.stem}*.nbc")
    code.write_bytes(code.read_bytes()[:100])
    assert [cache_hits("home"), cache_hits("home")] == [0, 1]
