"""Adds the runs that experiments.gpu made to a results folder, and replaces none that it has.

python -m experiments.gpu.merge OUT... --results experiments/results
"""

import argparse
import csv
import gzip
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.gpu.journal import ARCHIVE
from experiments.options import exit_on_mistake
from experiments.revisions import revision_of
from experiments.store import Store
from sgtgeo import SgtgeoError


def merge(source: Store, target: Store) -> list[str]:
    """The runs that were added. They replace those that are out of date, or were scored only on dev.

    Raises:
        SgtgeoError: The two used different files for a corpus; nothing is added.
    """
    old, new = target.rows(), source.rows()
    files = {_inputs(row): row["data"] for row in old.values()}
    for run, row in new.items():
        if files.get(_inputs(row), row["data"]) != row["data"]:
            raise SgtgeoError(f"{run}: made from other files than the runs in {target.folder}. Choose other --results.")
    added = [run for run, row in new.items() if run not in old or _supersedes(row, old[run])]
    for run in added:
        with gzip.open(source.documents(run), "rt", newline="", encoding="utf-8") as file:
            target.put(new[run], list(csv.DictReader(file)))
    return added


def _supersedes(row: dict[str, str], earlier: dict[str, str]) -> bool:
    # A row does not say whether its run had a draw.
    current = (revision_of(row["system"], json.loads(row["settings"]), has_draw) for has_draw in (False, True))
    if row["revision"] not in current:
        return False
    differs = any(row[column] != earlier[column] for column in ("revision", "settings"))
    return differs or bool(row["test_f1"] and not earlier["test_f1"])


def _inputs(row: dict[str, str]) -> tuple[str, str, bool]:
    """Runs that agree in these have read the same files."""
    return row["corpus"], row["supervision"], row["candidates"] == "gold trees"


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("outs", type=Path, nargs="+", metavar="OUT", help="the --out of experiments.gpu")
    parser.add_argument("--results", type=Path, required=True, help="the folder of runs.csv")
    options = parser.parse_args(arguments)
    for out in options.outs:
        if not (out / ARCHIVE).is_file():
            raise SgtgeoError(f"{out}: it has no {ARCHIVE}. Give the --out of a command that reached its studies.")
        with TemporaryDirectory() as folder:
            shutil.unpack_archive(out / ARCHIVE, folder)
            for run in merge(Store(Path(folder)), Store(options.results)):
                print(f"added  {run}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
