"""Trains each graph variant on your corpus, and prints their table, with the fixed vote as a control.

python -m experiments.variants TRAIN DEV TEST --out DIR [--set KEY=VALUE]... [--seeds N...]
"""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from experiments.corpora import SPLITS, Corpus
from experiments.options import add_device_option, add_override_options, exit_on_mistake
from experiments.report import write_report
from experiments.run import run_all
from experiments.store import Store
from experiments.study import make_study
from sgtgeo import SgtgeoError
from sgtgeo.cli.options import assigned

_STUDY = {
    "title": "Graph variants",
    "baseline": "none",
    "corpora": {"corpus": {}},
    "arms": {
        **{graph: {"graph": graph} for graph in ("sparse", "same", "nested", "full", "none")},
        "vote": {"graph": "none", "system": "sgtgeo_vote"},
    },
}


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for split in SPLITS:
        parser.add_argument(split, type=Path, help="a file or folder")
    parser.add_argument("--out", type=Path, required=True, help="for the results and the models")
    parser.add_argument("--trees", type=Path, action="append", default=[], metavar="FILE", help="for candidates=trees")
    add_override_options(parser)
    add_device_option(parser)
    options = parser.parse_args(arguments)

    overrides = assigned(options.set)
    if fixed := {"graph", "refine"} & overrides.keys():
        raise SgtgeoError(f"--set {min(fixed)} would make the variants one. Leave it out.")
    study = make_study(_STUDY, "variants", "--set", overrides, options.seeds)
    corpus, store = Corpus({split: getattr(options, split) for split in SPLITS}, options.trees), Store(options.out)
    corpus.digest()
    with redirect_stdout(sys.stderr):
        failures = run_all(study.runs, lambda _: corpus, store, options.out / "models", device=options.device)
    print(write_report([study], store).read_text("utf-8"), end="")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
