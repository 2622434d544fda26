"""The variants' results: ``variants.csv``, and the tables and the plot that are made of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.variants.arms import OURS
from experiments.variants.trial import Result
from sgtgeo import SgtgeoError
from sgtgeo.drafts import replacing
from sgtgeo.metrics.bootstrap import mean_f1, paired_bootstrap
from sgtgeo.view.markdown import literal

DEFAULT = "ours, with its fallback"
_COLUMNS = ["corpus", "variant", "key", "seeds", "held_out_f1", "test_f1", "deviation", "gain", "low", "high"]
_COSTS = ["seconds", "mebibytes", "edges_a_proposal"]


class Table:
    """A row for each corpus and variant. Its ``key`` stands for the first pass, settings, seeds and code."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / "variants.csv"
        rows = (
            pd.read_csv(self._path, dtype={"key": str}, keep_default_na=False)
            if self._path.exists()
            else pd.DataFrame()
        )
        self._rows: dict[tuple[str, str], Any] = {
            (row["corpus"], row["variant"]): row for row in rows.to_dict("records")
        }

    def has(self, corpus: str, variant: str) -> bool:
        return (corpus, variant) in self._rows

    def start(self, corpus: str, key: str, baselines: Mapping[str, Result]) -> None:
        """Rows of another ``key`` can't be compared with the new ones, so they are refused."""
        if any(row["corpus"] == corpus and row["key"] != key for row in self._rows.values()):
            raise SgtgeoError(
                f"{self._path}: its rows are of other settings, seeds or code. Delete it, or choose another --out."
            )
        for name, result in baselines.items():
            self.add(corpus, key, name, result, baselines)

    def add(self, corpus: str, key: str, variant: str, result: Result, baselines: Mapping[str, Result]) -> None:
        """Its gain is over the baseline that is better on the test set."""
        best = max(baselines.values(), key=lambda own: float(mean_f1(own.counts.sum(axis=1))))
        f1 = np.array([mean_f1(counts.sum(axis=0)[None]) for counts in result.counts])
        scores = 100 * np.array(
            [result.held_out.mean(), f1.mean(), f1.std(), *paired_bootstrap(result.counts, best.counts)]
        )
        values = [
            corpus,
            variant,
            key,
            len(f1),
            *scores.round(2),
            *(round(getattr(result, name), 1) for name in _COSTS),
        ]
        self._rows[corpus, variant] = dict(zip(_COLUMNS + _COSTS, values, strict=True))
        with replacing(self._path) as draft:
            pd.DataFrame(self._rows.values()).to_csv(draft, index=False)
        if variant == OURS:
            self.add(corpus, key, DEFAULT, _with_fallback(result, baselines), baselines)

    def write_report(self) -> Path:
        rows, path = pd.DataFrame(self._rows.values()), self._path.with_suffix(".md")
        gains = rows.pivot_table("gain", "variant", "corpus", sort=False)
        lines = ["# Graph variants", "", "The gain is in test F1, over the better of `none` and `vote`.", ""]
        if gains.shape[1] > 1:
            lines += [_row("Variant", *gains.columns, "Mean"), "|---|" + "--:|" * (gains.shape[1] + 1)]
            lines += [
                _row(str(name), *(f"{gain:+.2f}".replace("+nan", "") for gain in (*own, own.mean(skipna=False))))
                for name, own in gains.iterrows()
            ]
            lines.append("")
        for corpus, own in rows.groupby("corpus", sort=False):
            lines += [f"## {literal(str(corpus))}", ""]
            lines += [
                _row(
                    "Variant",
                    "Held-out F1",
                    "Test F1",
                    "Gain, 95% interval",
                    "Seconds a seed",
                    "MiB",
                    "Edges a proposal",
                ),
                "|---|" + "--:|" * 6,
            ]
            for row in own.to_dict("records"):
                test = f"{row['test_f1']:.2f}" + (f" ± {row['deviation']:.2f}" if row["seeds"] > 1 else "")
                gain = f"{row['gain']:+.2f} [{row['low']:+.2f}, {row['high']:+.2f}]"
                lines.append(
                    _row(
                        row["variant"],
                        f"{row['held_out_f1']:.2f}",
                        test,
                        gain,
                        *(str(row[name] or "") for name in _COSTS),
                    )
                )
            lines.append("")
        _plot(rows, self._path.with_suffix(".png"))
        path.write_text("\n".join([*lines, "![The gains, with their intervals](variants.png)", ""]), encoding="utf-8")
        return path


def _with_fallback(result: Result, baselines: Mapping[str, Result]) -> Result:
    """For each seed, what training would take: whichever scores highest by cross-validation."""
    others = [(baselines[name].held_out[0], baselines[name].counts[0]) for name in ("vote", "none")]
    chosen = [max([own, *others], key=lambda pair: pair[0]) for own in zip(result.held_out, result.counts, strict=True)]
    return result._replace(
        held_out=np.array([f1 for f1, _ in chosen]), counts=np.stack([counts for _, counts in chosen])
    )


def _row(name: str, *cells: str) -> str:
    return f"| {' | '.join([literal(name), *cells])} |"


def _plot(rows: pd.DataFrame, path: Path) -> None:
    variants, corpora = list(dict.fromkeys(rows["variant"])), list(rows.groupby("corpus", sort=False))
    columns, lines = min(len(corpora), 3), -(-len(corpora) // 3)
    figure = Figure(figsize=(2 + 3 * columns, lines * (1 + 0.2 * len(variants))), layout="constrained")
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).flatten()
    for axes, (corpus, own) in zip(panels, corpora, strict=False):
        places = [variants.index(name) for name in own["variant"]]
        axes.hlines(places, own["low"], own["high"])
        axes.plot(own["gain"], places, "o")
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.set_title(str(corpus), parse_math=False)
    for axes in panels[len(corpora) :]:
        axes.set_axis_off()
    panels[0].set_yticks(range(len(variants)), variants, parse_math=False)
    panels[0].invert_yaxis()
    figure.supxlabel("Test F1 over the better of none and vote, with 95% intervals")
    figure.savefig(path, dpi=90)
