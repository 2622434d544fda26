"""A study's finished runs, gathered over their seeds."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.store import Store
from experiments.study import Study
from sgtgeo import SgtgeoError


@dataclass(frozen=True)
class Arm:
    """One arm on one corpus.

    Attributes:
        planned: How many seeds the study asks for.
        split: ``test``, or ``dev`` in a study that only chooses.
        rows: Those of ``runs.csv``, one for each finished seed.
        documents: For each of those seeds, the counts of the split's documents.
        failures: The cause for each unfinished seed that has failed.
        outdated: No seed is finished, and ``rows`` were made with other settings or code than today's.
    """

    name: str
    planned: int
    split: str
    rows: list[dict[str, str]]
    documents: list[pd.DataFrame]
    failures: dict[int, str] = field(default_factory=dict)
    outdated: bool = False

    def values(self, column: str, machine: str | None = None) -> pd.Series:
        """Of the seeds that have one, and that ran on ``machine`` if it is given."""
        rows = [row for row in self.rows if row[column] and machine in (None, row["machine"])]
        return pd.Series([float(row[column]) for row in rows], dtype=float)

    def counts(self, group: str = "") -> NDArray[np.int64]:
        """``[seeds, documents, 3]``: gold, predicted and correct, in all or in a group of repeats."""
        columns = [f"{kind}_{group}" if group else kind for kind in ("gold", "predicted", "correct")]
        return np.stack([table[columns].to_numpy() for table in self.documents])


def gather(study: Study, store: Store) -> dict[str, dict[str, Arm]]:
    """The arms by corpus and name, in the study's order."""
    arms: dict[str, dict[str, Arm]] = {}
    causes, everything = store.failures(), store.rows()
    digests: dict[tuple[str, str, bool], str] = {}
    for corpus, name in dict.fromkeys((run.corpus, run.arm) for run in study.runs):
        runs = [run for run in study.runs if (run.corpus, run.arm) == (corpus, name)]
        split = "test" if runs[0].score_test else "dev"
        rows = [row for run in runs if (row := store.finished(run))]
        stored = [row for run in runs if (row := everything.get(run.id)) and row[f"{split}_f1"]]
        outdated, rows = bool(stored) and not rows, rows or stored
        for row in rows:
            if digests.setdefault((corpus, runs[0].supervision, runs[0].gold_trees), row["data"]) != row["data"]:
                raise SgtgeoError(f"{study.name}: its runs on {corpus} were made from different files. Run it again.")
        tables = [pd.read_csv(store.documents(row["run"])) for row in rows]
        documents = [table[table["split"] == split] for table in tables]
        failures = {run.seed: causes[run.id] for run in runs if run.id in causes and not store.finished(run)}
        arms.setdefault(corpus, {})[name] = Arm(name, len(runs), split, rows, documents, failures, outdated)
    for corpus, of_corpus in arms.items():
        golds = {(arm.split, *table["gold"]) for arm in of_corpus.values() for table in arm.documents}
        if len(golds) > len({split for split, *_ in golds}):
            raise SgtgeoError(f"{study.name}: its runs on {corpus} were scored on different documents. Run it again.")
    return arms
