import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_example_learns_from_its_edge_features(capsys):
    runpy.run_path(str(ROOT / "examples/node_classification.py"), run_name="__main__")
    with_edges, without = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert with_edges > 95
    assert without < 60


def test_the_code_in_the_docs_runs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/layer.md").read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names["out"].shape == (100, 128)
