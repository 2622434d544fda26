"""Writes report.md, and its plots, from runs.csv.

python -m experiments.report STUDY.toml...
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from experiments.arms import gather
from experiments.curve import curves, draw_curves
from experiments.figure import draw
from experiments.options import add_study_options, exit_on_mistake, read_studies
from experiments.store import Store
from experiments.study import Study
from experiments.tables import study_tables

_HEAD = """# Studies

Written by `python -m experiments.report` from `runs.csv`. Scores are exact-match micro F1, as mean ± standard deviation
over seeds. A difference is from the first row, or over the row that its column names, with a paired bootstrap interval
over documents. Under each table stand its preset, encoder, candidates, context, machine and precision. Seeds whose
learning rates differ, or whose batches differ by over a fifth, are in different rows.
Costs are not averaged across machines: where a table has
several, a number in brackets says which. Edges are those that the graph layers ran on in tagging, after any pruning.
Tagging includes loading the model."""
_OF_OUTDATED = (
    "A row that is out of date was made with other settings or code than today's, "
    "and is compared only with others that are."
)


def write_report(studies: Iterable[Study], store: Store) -> Path:
    parts = [_HEAD]
    store.folder.mkdir(parents=True, exist_ok=True)
    for study in studies:
        arms = gather(study, store)
        parts.append(study_tables(study, arms))
        if any(arm.outdated for of_corpus in arms.values() for arm in of_corpus.values()):
            parts.append(_OF_OUTDATED)
        for corpus, of_corpus in arms.items():
            pair = [next(iter(of_corpus.values())), *(arm for arm in of_corpus.values() if arm.name == study.baseline)]
            if len(pair) == 2 and all(arm.rows and not arm.outdated for arm in pair):
                name = f"{study.name}-{corpus}.png"
                draw(pair, corpus, store.folder / name)
                parts.append(f"![{corpus}: F1 by document length, and recall by repeats]({quote(name)})")
            if lines := curves(study, corpus, of_corpus):
                name = f"{study.name}-{corpus}-by-size.png"
                draw_curves(lines, corpus, store.folder / name)
                parts.append(f"![{corpus}: F1 by the number of labelled documents]({quote(name)})")
    path = store.folder / "report.md"
    path.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")
    return path


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_study_options(parser)
    options = parser.parse_args(arguments)
    print(write_report(read_studies(options), Store(options.results)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
