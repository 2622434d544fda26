"""The measurements as tables and a plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

_MEASURES = {
    "train_ms": "Forward + backward, ms",
    "forward_ms": "Forward, ms",
    "peak_mib": "Peak memory, MiB",
}
_FAMILIES = ("GENIA repeated", "random", "power law")


def write_tables(rows: pd.DataFrame, path: Path) -> None:
    """A table for each measure, and one for the parts of the fused layer."""
    layers = list(rows.layer.unique())
    ours = rows[rows.layer == layers[0]].set_index("graph")
    sections = [
        "# Layer benchmark",
        f"{'; '.join(rows.machine.unique())}. 128 channels in 4 heads, float32. `compiled` is "
        "`TransformerConv` under `torch.compile`. A dash was estimated not to fit. "
        "[The method](../../docs/layer.md#speed-and-memory).",
    ]
    for column, title in _MEASURES.items():
        table = rows.pivot(index="graph", columns="layer", values=column).reindex(ours.index, columns=layers)
        for rival in table.columns.intersection(["TransformerConv", "compiled"]):
            table[f"{rival} / {layers[0]}"] = table[rival] / table[layers[0]]
        sections += [f"## {title}", _markdown(table)]
    parts = {
        "nodes": ours.nodes,
        "edges": ours.edges,
        "edges a node": ours.edges / ours.nodes,
        "forward + backward, ns an edge": 1e6 * ours.train_ms / ours.edges,
        "projections, %": 100 * ours.projections_ms / ours.train_ms,
        "forward kernel, GB/s": ours.kernel_gb_s,
        "plain read, GB/s": ours.memory_gb_s,
    }
    sections += [
        f"## Parts of the {layers[0]} layer",
        "The kernel's rate counts a row each time it is read, so it passes the memory's where caches serve.",
        _markdown(pd.DataFrame(parts)),
    ]
    path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")


def _markdown(table: pd.DataFrame) -> str:
    def cell(value: float) -> str:
        return "–" if pd.isna(value) else f"{value:,.{0 if value >= 100 else 1}f}"

    lines = [["graph", *table.columns], ["---", *["---:"] * table.shape[1]]]
    lines += [[name, *map(cell, values)] for name, values in table.iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_plot(rows: pd.DataFrame, path: Path) -> None:
    """Time and memory against edges, a column for each family of graphs."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(
        2, len(_FAMILIES), sharex=True, sharey="row", subplot_kw={"xscale": "log", "yscale": "log"}
    )
    for family, (upper, lower) in zip(_FAMILIES, panels.T, strict=True):
        for layer in rows.layer.unique():
            points = rows[(rows.layer == layer) & rows.graph.str.startswith(family)]
            upper.plot(points.edges, points.train_ms, "o-", label=layer)
            lower.plot(points.edges, points.peak_mib, "o-")
        upper.set_title(family)
        lower.set_xlabel("edges")
    panels[0, 0].set_ylabel(_MEASURES["train_ms"])
    panels[1, 0].set_ylabel(_MEASURES["peak_mib"])
    figure.legend(loc="outside lower center", ncols=rows.layer.nunique())
    figure.suptitle(rows.machine.iloc[0])
    figure.savefig(path, dpi=90)
