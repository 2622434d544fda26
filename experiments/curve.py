"""The plot of F1 against the number of labelled documents."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from experiments.arms import Arm
from experiments.study import Study

# For each line, the F1 by the number of documents, which is infinite for all of them.
Curves = dict[str, dict[float, float]]

_FEWEST_POINTS = 3


def curves(study: Study, corpus: str, arms: Mapping[str, Arm]) -> Curves:
    """A line for each system, and kind of labels, that has one current arm for each of three or more sizes."""
    lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for name, run in {run.arm: run for run in study.runs if run.corpus == corpus}.items():
        arm, draw = arms[name], run.draw
        if arm.rows and not arm.outdated:
            parts = [run.system.replace("_", " "), *([] if run.supervision == "full" else [run.supervision])]
            label = ", ".join([*parts, *(["with bare text"] if draw and draw.bare_text else [])])
            lines[label].append((draw.documents if draw else math.inf, arm.values(f"{arm.split}_f1").mean()))
    return {label: dict(sorted(own)) for label, own in lines.items() if len(dict(own)) == len(own) >= _FEWEST_POINTS}


def draw_curves(lines: Curves, title: str, path: Path) -> None:
    """The sizes are evenly spaced."""
    sizes = sorted({size for line in lines.values() for size in line})
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, line in lines.items():
        axes.plot([sizes.index(size) for size in line], list(line.values()), marker="o", label=label)
    axes.set_xticks(range(len(sizes)), ["all" if math.isinf(size) else f"{size:,}" for size in sizes])
    axes.set(xlabel="Labelled documents", ylabel="F1", title=title)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)
