"""A study's finished runs, gathered over their seeds."""

import json
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.store import Store
from experiments.study import Study
from sgtgeo import SgtgeoError

_RATES = ("learning_rate", "encoder_learning_rate")
# With few labels the batch follows the length of the augmented text, which differs a little from seed to seed.
_BATCH_TOLERANCE = 0.2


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


def schedule_of(row: dict[str, str]) -> tuple[str, str]:
    """The batch and the two learning rates that sgtgeo used. They are empty for any other system.

    A row from before those columns has among its settings the ones that were stated.
    """
    settings = json.loads(row["settings"] or "{}")
    batch, *rates = (row[name] or settings.get(name) for name in ("batch_tokens", *_RATES))
    return (str(batch), ", ".join(f"{float(rate):.3g}" for rate in rates if rate)) if batch else ("", "")


def _by_schedule(rows: list[dict[str, str]]) -> list[list[dict[str, str]]]:
    """Each group has the same rates, and about the same batch."""

    def is_alike(*pair: dict[str, str]) -> bool:
        (batch, rates), (other_batch, other_rates) = map(schedule_of, pair)
        return rates == other_rates and math.isclose(int(batch or 0), int(other_batch or 0), rel_tol=_BATCH_TOLERANCE)

    groups: list[list[dict[str, str]]] = []
    for row in rows:
        if group := next((group for group in groups if is_alike(group[0], row)), None):
            group.append(row)
        else:
            groups.append([row])
    return groups


def gather(study: Study, store: Store) -> dict[str, dict[str, Arm]]:
    """The arms by corpus and name, in the study's order.

    Seeds that had a very different batch or other rates than an arm's first are an arm of their own, with a number.
    """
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
        failures = {run.seed: causes[run.id] for run in runs if run.id in causes and not store.finished(run)}
        for number, alike in enumerate(_by_schedule(rows) or [[]], 1):
            tables = [pd.read_csv(store.documents(row["run"])) for row in alike]
            documents = [table[table["split"] == split] for table in tables]
            title, own_failures = (name, failures) if number == 1 else (f"{name}, schedule {number}", {})
            arms.setdefault(corpus, {})[title] = Arm(title, len(runs), split, alike, documents, own_failures, outdated)
    for corpus, of_corpus in arms.items():
        golds = {(arm.split, *table["gold"]) for arm in of_corpus.values() for table in arm.documents}
        if len(golds) > len({split for split, *_ in golds}):
            raise SgtgeoError(f"{study.name}: its runs on {corpus} were scored on different documents. Run it again.")
    return arms
