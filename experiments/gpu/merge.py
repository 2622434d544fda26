"""Adds the runs that experiments.gpu made to a results folder, and replaces none that it has.

python -m experiments.gpu.merge OUT... --results experiments/results
"""

import argparse
import csv
import gzip
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.gpu.journal import ARCHIVE
from experiments.options import exit_on_mistake
from experiments.store import Store
from sgtgeo import SgtgeoError


def merge(source: Store, target: Store) -> list[str]:
    """The runs that were added. One that the target has scored only on dev is completed.

    Raises:
        SgtgeoError: The two used different files for a corpus; nothing is added.
    """
    old, new = target.rows(), source.rows()
    files = {_inputs(row): row["data"] for row in old.values()}
    for run, row in new.items():
        if files.get(_inputs(row), row["data"]) != row["data"]:
            raise SgtgeoError(f"{run}: made from other files than the runs in {target.folder}. Choose other --results.")
    added = [run for run, row in new.items() if run not in old or (row["test_f1"] and not old[run]["test_f1"])]
    for run in added:
        with gzip.open(source.documents(run), "rt", newline="", encoding="utf-8") as file:
            target.put(new[run], list(csv.DictReader(file)))
    return added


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
