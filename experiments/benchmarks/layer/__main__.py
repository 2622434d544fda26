"""Times each back end of the layer, TransformerConv and dense attention, and writes tables and a plot.

python -m experiments.benchmarks.layer [CORPORA] [--device cuda] [--only REGEX]
"""

import argparse
import re
import sys
from pathlib import Path

import pandas as pd
import torch

from experiments.benchmarks.layer.graphs import catalogue
from experiments.benchmarks.layer.layers import contenders
from experiments.benchmarks.layer.measure import measure
from experiments.benchmarks.layer.report import write_plot, write_tables
from experiments.machine import describe
from experiments.store import OWN_RESULTS


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="?", type=Path, help="holds genia/ and bc5cdr/; else no real graphs")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--only", default="", metavar="REGEX", help="graphs to measure; other rows are kept")
    parser.add_argument("--gib", type=float, default=8, help="leave out what needs more memory (default: 8)")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="for its tokenizer")
    parser.add_argument("--out", type=Path, default=OWN_RESULTS, help=f"a folder (default: {OWN_RESULTS})")
    options = parser.parse_args(arguments)

    graphs = dict(catalogue(options.corpora, options.encoder))
    chosen = [name for name in graphs if re.search(options.only, name)]
    if not chosen:
        parser.error(f"--only matches none of: {'; '.join(graphs)}")
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / f"layer-{options.device.type}.csv"
    tables = dict(list(pd.read_csv(path).groupby("graph", sort=False))) if path.exists() else {}
    layers = contenders(options.device)
    for name in chosen:
        print(name, file=sys.stderr)
        rows = measure(graphs[name](), layers, options.device, options.gib * 2**30)
        if rows:
            tables[name] = pd.DataFrame({"graph": name, **row, "machine": describe(options.device)} for row in rows)
            pd.concat(tables.values()).round(3).to_csv(path, index=False)
    if not tables:
        parser.error("nothing fits in memory. Raise --gib.")
    write_tables(pd.read_csv(path), path.with_suffix(".md"))
    write_plot(pd.read_csv(path), path.with_suffix(".png"))


if __name__ == "__main__":
    main()
