"""A study as Markdown."""

import html

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from experiments.arms import Arm
from experiments.store import COLUMNS
from experiments.study import Study
from experiments.tables import study_tables


def table(*runs, title="Title", corpus="corpus", arm="arm", epochs=""):
    rows = [
        dict.fromkeys(COLUMNS, "")
        | {"machine": machine, "precision": precision, "train_seconds": time, "dev_f1": f1, "epochs": epochs}
        for machine, precision, time, f1 in runs
    ]
    arms = {corpus: {arm: Arm(arm, 3, "dev", rows, [])}}
    return study_tables(Study("study", title, None, None, []), arms).splitlines()


def test_scores_are_averaged_across_machines_and_times_are_not():
    lines = table(("slow", "fp32", "600", "80"), ("fast", "bf16", "60", "81"), ("fast", "bf16", "180", "82"))
    assert "| arm | 3 of 3 | 81.00 ± 1.00 | 2.0 (1); 10.0 (2) |" in lines
    assert lines[-2:] == ["- fast; bf16 (1)", "- slow; fp32 (2)"]


def test_the_epochs_stand_beside_the_time_that_they_took():
    assert "| arm | 1 of 3 | 81.00 | 8 | 1.0 |" in table(("fast", "bf16", "60", "81"), epochs="8")


def compared(baseline, **correct):
    """The cells of arms that each get so many of the ten mentions of every document right, or have not run."""
    row = dict.fromkeys(COLUMNS, "") | {"machine": "fast"}
    arms = {}
    for name, count in correct.items():
        documents = [] if count is None else [pd.DataFrame({"gold": [10] * 3, "predicted": 10, "correct": count})]
        arms[name] = Arm(name, 1, "dev", [row] * len(documents), documents)
    lines = study_tables(Study("study", "Title", None, baseline, []), {"corpus": arms}).splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[3:-1]] for line in lines if line.startswith("|"))
    return dict(zip(headings, zip(*rows, strict=True), strict=True))


def test_arms_are_compared_with_the_first_and_with_the_baseline():
    assert compared("none", sparse=9, same=8, full=None, none=5) == {
        "Difference [95%]": ("", "-10.00 [-10.00, -10.00]", "", "-40.00 [-40.00, -40.00]"),
        "Over “none” [95%]": ("+40.00 [+40.00, +40.00]", "+30.00 [+30.00, +30.00]", "", ""),
    }


@pytest.mark.parametrize("baseline", [None, "sparse", "not_run", "only_on_another_corpus"])
def test_a_baseline_that_adds_nothing_has_no_column(baseline):
    assert list(compared(baseline, sparse=9, same=8, not_run=None)) == ["Difference [95%]"]


def test_the_baseline_s_name_stays_text_in_its_heading():
    *_, heading = compared("*a* | <b>", **{"first": 9, "*a* | <b>": 8})
    assert MarkdownIt().renderInline(heading) == "Over “*a* | &lt;b&gt;” [95%]"


def test_the_footer_names_each_model_s_contexts():
    runs = [("default", "none"), ("default", "both"), ("default", "none"), ("paper", "both"), ("", "")]
    rows = [dict.fromkeys(COLUMNS, "") | {"preset": p, "context": c, "encoder": "e", "machine": "m"} for p, c in runs]
    text = study_tables(Study("study", "Title", None, None, []), {"corpus": {"arm": Arm("arm", 5, "dev", rows, [])}})
    assert text.splitlines()[-4:] == ["- default; e; context: both, none", "- e", "- paper; e; context: both", "- m"]


def test_different_commits_are_shown():
    def last_line(*commits):
        rows = [dict.fromkeys(COLUMNS, "") | {"machine": "m", "commit": commit} for commit in commits]
        arms = {"corpus": {"arm": Arm("arm", 2, "dev", rows, [])}}
        return study_tables(Study("study", "Title", None, None, []), arms).splitlines()[-1]

    assert last_line("a", "a") == "- m"
    assert last_line("a", "b") == "- Made at different commits: a, b"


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
