import runpy
import subprocess
import sys
from pathlib import Path

import numba
import pytest
import torch
from torch.testing import assert_close

from sgtgeo.nn import SpanTransformerConv
from sgtgeo.nn.kernels import cpu, launch
from sgtgeo.nn.kernels.ops import attend, group_edges
from tests.nn.graphs import assert_same_as_scatter, random_edges, with_gradients


@pytest.mark.parametrize(("heads", "channels"), [(1, 1), (3, 7), (1, 50), (12, 64)])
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


def test_another_process_finds_a_kernel_in_the_cache():
    arguments = 2, 4, "float32", "float32"
    cpu._forward_kernel(*arguments)
    script = f"from sgtgeo.nn.kernels import cpu; print(cpu._forward_kernel{arguments}.cache_hits)"
    assert int(subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[3])) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache's folder as Linux does")
def test_a_cache_may_be_unwritable_or_cut_short(tmp_path, monkeypatch):
    (tmp_path / "kernel.py").write_text("def kernel(words):\n    words[0] = 1\n")
    # Files where the folders would go stop root too, whom permissions do not.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "unwritable").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def cache_hits(home):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / home))
        return launch.compile_kernel(
            runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["kernel"]
        ).cache_hits

    assert [cache_hits(home) for home in ("unwritable", "home", "home")] == [0, 0, 1]
    for pattern, kept in (("*.nbi", 0), ("*.nbc", 100)):
        [file] = (tmp_path / "home").rglob(pattern)
        file.write_bytes(file.read_bytes()[:kept])
        assert [cache_hits("home"), cache_hits("home")] == [0, 1]
