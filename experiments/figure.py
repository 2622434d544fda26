"""The two plots of the paper's Figure 3."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from experiments.arms import Arm
from sgtgeo.metrics.bootstrap import mean_f1
from sgtgeo.metrics.groups import GROUP_ORDER

_LENGTH_GROUPS = 5


def f1_by_length(arm: Arm) -> dict[str, float]:
    """In equally large groups of documents."""
    words = arm.documents[0]["words"].to_numpy()
    groups = pd.qcut(words, _LENGTH_GROUPS, labels=False, duplicates="drop") if np.ptp(words) else 0 * words
    return {
        f"{words[groups == group].min()}–{words[groups == group].max()}": _f1(arm.counts()[:, groups == group])
        for group in np.unique(groups)
    }


def recall_by_repeats(arm: Arm) -> dict[str, float]:
    """Not F1: a model that repeats a wrong mention moves it to another group, so the arms' groups would differ."""
    totals = {group: arm.counts(group).sum(axis=(0, 1)) for group in GROUP_ORDER["by_repeats"]}
    return {group: float(100 * correct / gold) for group, (gold, _, correct) in totals.items() if gold}


def draw(arms: Sequence[Arm], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    plots = [
        ("(a) Words in the document", "F1", f1_by_length),
        ("(b) Mentions of the entity in the document", "Recall", recall_by_repeats),
    ]
    for axes, (label, measure, breakdown) in zip(figure.subplots(1, 2), plots, strict=True):
        for arm, marker in zip(arms, "os", strict=True):
            scores = breakdown(arm)
            axes.plot(list(scores), list(scores.values()), marker=marker, label=arm.name.replace("$", r"\$"))
        axes.set(xlabel=label, ylabel=measure)
        axes.grid(alpha=0.3)
    axes.legend()
    figure.suptitle(title)
    figure.savefig(path, dpi=110)


def _f1(counts: NDArray[np.int64]) -> float:
    """The mean over the seeds of ``[seeds, documents, 3]``, in points."""
    return 100 * float(mean_f1(counts.sum(axis=1)))
