"""A study as Markdown tables."""

import tomllib
from collections import defaultdict
from pathlib import Path

import pandas as pd

from experiments.arms import Arm, schedule_of
from experiments.study import Study
from sgtgeo.metrics.bootstrap import paired_bootstrap
from sgtgeo.view.markdown import literal

_PAPER = tomllib.loads((Path(__file__).parent / "studies/paper_figures.toml").read_text("utf-8"))
# What depends on the machine: each heading, with its column of runs.csv, its unit and its format.
_COSTS = {
    "Training, min": ("train_seconds", 60, ".1f"),
    "Peak GiB": ("peak_gib", 1, ".1f"),
    "Tagging, words/s": ("words_a_second", 1, ",.0f"),
}
# They are shown only where a table has several.
_SCHEDULE = ("Batch, tokens", "Learning rates")


def study_tables(study: Study, arms: dict[str, dict[str, Arm]]) -> str:
    """A table for each corpus. Differences are from the first arm, and from the study's baseline."""
    parts = [f"## {literal(study.title)}"]
    for corpus, of_corpus in arms.items():
        if not any(arm.rows for arm in of_corpus.values()):
            parts += [f"{literal(corpus)}: not run.", *_failures(of_corpus)]
            continue
        references = _references(of_corpus, study.baseline)
        paper = _PAPER.get(f"table{study.table}", {}).get(corpus, {})
        rows = [row for arm in of_corpus.values() for row in arm.rows]
        machines = sorted({row["machine"] for row in rows})
        table = pd.DataFrame(_row(arm, references, paper.get(name), machines) for name, arm in of_corpus.items())
        for heading in _SCHEDULE:
            if table[heading].nunique() < 2:
                del table[heading]
        table = table.dropna(axis=1, how="all").fillna("")
        headings = [literal(corpus), *table.columns[1:]]
        lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *table.to_numpy().tolist()]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        parts += [_footer(rows, machines), *_failures(of_corpus)]
    return "\n\n".join(parts)


def _failures(arms: dict[str, Arm]) -> list[str]:
    return [
        literal(f"Failed: {name}, seed {seed}: {cause}")
        for name, arm in arms.items()
        for seed, cause in arm.failures.items()
    ]


def _references(arms: dict[str, Arm], baseline: str | None) -> dict[str, Arm]:
    """The arms that the others are compared with, by the heading of their column."""
    first = next(iter(arms.values()))
    references = {"Difference [95%]": first}
    if baseline in arms and baseline != first.name:
        references[f"Over “{literal(baseline)}” [95%]"] = arms[baseline]
    return references


def _footer(rows: list[dict[str, str]], machines: list[str]) -> str:
    contexts = defaultdict(set)
    for row in rows:
        contexts["; ".join(filter(None, map(row.get, ("preset", "encoder", "candidates"))))].add(row["context"])
    lines = []
    for model in sorted(filter(None, contexts)):
        named = ", ".join(sorted(filter(None, contexts[model])))
        lines.append(f"{model}; context: {named}" if named else model)
    for machine in machines:
        precisions = sorted({row["precision"] for row in rows if row["machine"] == machine and row["precision"]})
        lines.append("; ".join([machine, *precisions]) + _mark(machine, machines))
    if len(commits := sorted({row["commit"] or "unknown" for row in rows})) > 1:
        lines.append(f"Made at different commits: {', '.join(commits)}")
    return "\n".join(f"- {literal(line)}" for line in lines)


def _mark(machine: str, machines: list[str]) -> str:
    return f" ({machines.index(machine) + 1})" if len(machines) > 1 else ""


def _row(arm: Arm, references: dict[str, Arm], paper: float | None, machines: list[str]) -> dict[str, str | None]:
    seeds = f"{len(arm.rows)} of {arm.planned}" + (", out of date" if arm.outdated else "")
    row = {"": literal(arm.name), "Seeds": seeds, "Dev F1": _spread(arm.values("dev_f1"))}
    for heading, column in {"Test P": "test_precision", "Test R": "test_recall", "Test F1": "test_f1"}.items():
        row[heading] = _spread(arm.values(column)) if arm.split == "test" else None
    row["Paper"] = None if paper is None else f"{paper:.2f}"
    row |= {heading: _difference(arm, reference) for heading, reference in references.items()}
    row["ECE"] = _mean(arm.values(f"{arm.split}_ece"), ".3f")
    row["Epochs"] = _mean(arm.values("epochs"), "g")
    schedule = schedule_of(arm.rows[0]) if arm.rows else ("", "")
    row |= {heading: value or None for heading, value in zip(_SCHEDULE, schedule, strict=True)}
    for heading, (column, unit, spec) in _COSTS.items():
        means = {machine: _mean(arm.values(column, machine) / unit, spec) for machine in machines}
        row[heading] = "; ".join(mean + _mark(machine, machines) for machine, mean in means.items() if mean) or None
    row["Edges a word"] = _mean(arm.values("edges_a_word"), ",.1f")
    return row


def _difference(arm: Arm, reference: Arm) -> str | None:
    if arm is reference or not (arm.rows and reference.rows):
        return None
    if (arm.split, arm.outdated) != (reference.split, reference.outdated):
        return None
    value, low, high = (100 * part for part in paired_bootstrap(arm.counts(), reference.counts()))
    return f"{value:+.2f} [{low:+.2f}, {high:+.2f}]"


def _mean(values: pd.Series, spec: str) -> str | None:
    return None if values.empty else format(values.mean(), spec)


def _spread(values: pd.Series) -> str | None:
    """The mean, with the standard deviation if there are several."""
    if values.empty:
        return None
    return f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")
