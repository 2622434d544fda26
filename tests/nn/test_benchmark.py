import pytest
import torch
from torch.testing import assert_close

from sgtgeo.nn import SpanTransformerConv

pd = pytest.importorskip("pandas")
pytest.importorskip("matplotlib")

from experiments.benchmarks.layer import __main__ as command  # noqa: E402
from experiments.benchmarks.layer import graphs, layers, measure  # noqa: E402


def test_the_dense_baseline_computes_the_same_layer():
    conv, dense = SpanTransformerConv(128, 32, 4), layers.DenseAttention()
    projections = [part.state_dict() for part in (conv.lin_query, conv.lin_key, conv.lin_value)]
    dense.projection.load_state_dict({name: torch.cat([part[name] for part in projections]) for name in projections[0]})
    graph = graphs.Graph(torch.tensor([[0, 1, 0, 4, 2, 3, 4], [0, 0, 1, 2, 3, 3, 4]]), torch.tensor([0, 0, 1, 1, 1]))
    x, bias = torch.randn(5, 128), torch.randn(7)
    assert_close(dense(x, graph, bias), conv(x, graph.edge_index, bias))


def test_peak_memory_is_the_most_held_at_once():
    def job():
        return [torch.empty(size, dtype=torch.uint8).numel() for size in (4096, 8192, 1024)]

    assert measure._peak_bytes(job, torch.device("cpu")) == 8192


def test_runs_in_parts_add_up_and_leave_out_what_does_not_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "_SIZES", {"small": 200, "large": 4000})
    monkeypatch.setattr(measure, "_SECONDS_IN_TURN", 1e-9)
    monkeypatch.setattr(measure, "_BEYOND_CACHES", 1024)
    monkeypatch.setattr(torch, "compile", lambda module, **_: module)
    monkeypatch.chdir(tmp_path)
    for graph in ("random, small", "power law, large", "random, small"):
        command.main(["--only", graph, "--gib", "0.004"])
    rows = pd.read_csv(tmp_path / "runs/results/layer-cpu.csv")
    assert rows.groupby("graph").size().to_dict() == {"random, small": 5, "power law, large": 1}
    assert "| power law, large | 400 | 4,000 | 10.0 |" in (tmp_path / "runs/results/layer-cpu.md").read_text("utf-8")
    assert (tmp_path / "runs/results/layer-cpu.png").read_bytes().startswith(b"\x89PNG")
