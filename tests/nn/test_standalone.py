import subprocess
import sys

PROGRAM = """
import sys
sys.modules.update(dict.fromkeys("numba llvmlite triton transformers regex pydantic yasbd stopwords".split()))
import torch
from torch_geometric.nn import TransformerConv
from sgtgeo.nn import SpanGraphTransformer, SpanTransformerConv

x, edge_index = torch.randn(9, 8), torch.randint(9, (2, 30))
conv, reference = SpanTransformerConv(8, 4, heads=2), TransformerConv(8, 4, heads=2, root_weight=False)
conv.load_state_dict(reference.state_dict(), strict=False)
torch.testing.assert_close(conv(x, edge_index), reference(x, edge_index))
SpanGraphTransformer(8, num_layers=2, heads=2)(x, edge_index, torch.randint(3, (30, 3))).sum().backward()
try:
    SpanTransformerConv(8, 4, backend="fused")
except ImportError as error:
    print(error)
"""


def test_the_layers_need_only_torch_and_pyg():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert "needs numba" in run.stdout, run.stderr
