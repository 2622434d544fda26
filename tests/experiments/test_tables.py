"""A study as Markdown."""

import html

import pytest
from markdown_it import MarkdownIt

from experiments.arms import Arm
from experiments.store import COLUMNS
from experiments.study import Study
from experiments.tables import study_tables


def table(*runs, title="Title", corpus="corpus", arm="arm"):
    rows = [
        dict.fromkeys(COLUMNS, "") | {"machine": machine, "precision": precision, "train_seconds": time, "dev_f1": f1}
        for machine, precision, time, f1 in runs
    ]
    arms = {corpus: {arm: Arm(arm, 3, "dev", rows, [])}}
    return study_tables(Study("study", title, None, None, []), arms).splitlines()


def test_scores_are_averaged_across_machines_and_times_are_not():
    lines = table(("slow", "fp32", "600", "80"), ("fast", "bf16", "60", "81"), ("fast", "bf16", "180", "82"))
    assert "| arm | 3 of 3 | 81.00 ± 1.00 | 2.0 (1); 10.0 (2) |" in lines
    assert lines[-2:] == ["- fast; bf16 (1)", "- slow; fp32 (2)"]


def test_a_single_machine_has_no_number():
    lines = table(("fast", "bf16", "60", "81"))
    assert "| arm | 1 of 3 | 81.00 | 1.0 |" in lines
    assert lines[-1] == "- fast; bf16"


@pytest.mark.parametrize(
    "name", ["__a__ b_c", "~~a~~", "&lt;", "a | <b> *c* `d`", "[a](b)", "a\\", "a #", "a\n# b", "a: (b); http://c"]
)
def test_names_render_as_themselves(name):
    lines = table(("fast", "bf16", "60", "81"), title=name, corpus=name, arm=name)
    page = MarkdownIt().enable(["table", "strikethrough"]).render("\n".join(lines))
    assert all(f"<{tag}>{html.escape(name)}</{tag}>" in page for tag in ("h2", "th", "td"))
