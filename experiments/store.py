"""A results folder: ``runs.csv``, each run's counts for each document under ``documents/``, and ``failures.csv``."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from experiments.study import Run
from sgtgeo import SgtgeoError
from sgtgeo.formats.plumbing.output import open_file

PUBLISHED = Path(__file__).parent / "results"
OWN_RESULTS = Path("runs/results")
# Columns may be added. None is ever renamed or given another meaning.
COLUMNS = (
    *("run", "corpus", "system", "encoder", "preset", "graph", "context", "candidates", "supervision", "seed"),
    *("dev_precision", "dev_recall", "dev_f1", "dev_ece", "test_precision", "test_recall", "test_f1", "test_ece"),
    *("epochs", "train_seconds", "peak_gib", "words_a_second", "nodes", "edges"),
    *("precision", "machine", "commit", "data", "settings", "batch_tokens", "revision", "edges_a_word"),
    *("learning_rate", "encoder_learning_rate"),
)
# What a run had that was made before there was such a setting.
_EARLIER_VALUES = {"splitting": "coarse"}


class Store:
    """Several processes may write at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._table, self._failures = folder / "runs.csv", folder / "failures.csv"

    def rows(self) -> dict[str, dict[str, str]]:
        """The rows by their ``run``. A column that the file lacks is empty."""
        if not self._table.exists():
            return {}
        with self._table.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file, restval="")
            if not {"run", "settings"} <= set(reader.fieldnames or ()):
                raise SgtgeoError(f"{self._table}: not a table of runs, for it lacks `run` or `settings`.")
            return {row["run"]: dict.fromkeys(COLUMNS, "") | row for row in reader}

    def finished(self, run: Run, data: str | None = None) -> dict[str, str] | None:
        """Its row, if that has the scores and was made with today's settings and code, and the files ``data``."""
        row = self.rows().get(run.id)
        if row is None or not row["test_f1" if run.score_test else "dev_f1"] or data not in (None, row["data"]):
            return None
        then = _EARLIER_VALUES | json.loads(row["settings"])
        is_current = all(name in then and then[name] == value for name, value in run.settings.items())
        return row if is_current and row["revision"] == run.revision and self.documents(run.id).exists() else None

    def documents(self, run: str) -> Path:
        return self.folder / "documents" / f"{run}.csv.gz"

    def put(self, row: Mapping[str, Any], documents: Sequence[Mapping[str, Any]]) -> None:
        """Add a run, or replace its earlier result."""
        self.documents(row["run"]).parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            rows = {**self.rows(), row["run"]: row}
            columns = dict.fromkeys([*COLUMNS, *(name for other in rows.values() for name in other)])
            _write(self.documents(row["run"]), list(documents[0]), documents)
            _write(self._table, list(columns), (rows[run] for run in sorted(rows)))
            self._set_failures({run: cause for run, cause in self.failures().items() if run != row["run"]})

    def failures(self) -> dict[str, str]:
        """The cause for each run whose last attempt failed."""
        if not self._failures.exists():
            return {}
        with self._failures.open(newline="", encoding="utf-8-sig") as file:
            return {row["run"]: row["cause"] for row in csv.DictReader(file)}

    def fail(self, run: str, cause: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            self._set_failures(self.failures() | {run: cause})

    def _set_failures(self, causes: Mapping[str, str]) -> None:
        if causes:
            _write(self._failures, ["run", "cause"], ({"run": run, "cause": causes[run]} for run in sorted(causes)))
        else:
            self._failures.unlink(missing_ok=True)


def _write(path: Path, columns: list[str], rows: Iterable[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    with open_file(path) as sink:
        sink(text.getvalue().encode())
