"""Compares variants of the graph. The scorer is trained once, and each variant then in seconds, on its first pass.

python -m experiments.variants TRAIN DEV TEST --out DIR [--layer MODULE:NAME]... [--edges MODULE:NAME]...
python -m experiments.variants --corpus NAME... --data CORPORA --out DIR    # from the project's stored first passes
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from experiments.corpora import SPLITS, Corpus, find_corpus
from experiments.options import add_device_option, add_override_options, exit_on_mistake
from experiments.report import write_report
from experiments.revisions import REVISIONS
from experiments.run import run_all
from experiments.store import Store
from experiments.study import make_study
from experiments.variants import first_passes, stored, trial
from experiments.variants.arms import Arm, arms
from experiments.variants.table import Table
from sgtgeo import SgtgeoError
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import assigned
from sgtgeo.drafts import digest
from sgtgeo.settings import Settings, make_settings

_SEEDS = (0, 1, 2, 3, 4)
_ON_VECTORS = {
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
    options = _options(arguments)
    values = assigned(options.set)
    if fixed := {"graph", "refine"} & values.keys():
        raise SgtgeoError(f"--set {min(fixed)} would make the variants one. Leave it out.")
    settings, own = make_settings(values), Corpus(dict(zip(SPLITS, options.files, strict=False)), options.trees)
    if settings.node_features == "vectors":
        return _end_to_end(own, values, options)
    chosen = arms(settings, options.layer, options.edges, layers_only=options.layers_only)
    if unknown := set(options.only) - chosen.keys():
        raise SgtgeoError(f"--only {min(unknown)!r}: no such variant. There are: {', '.join(chosen)}.")
    chosen = {name: arm for name, arm in chosen.items() if name in options.only or arm.is_own or not options.only}
    quiet_libraries()
    if options.files:
        first_passes.make(own, "corpus", options.out, values, options.device)
        _compare(own, "corpus", options.out, chosen, settings, options)
    elif of_scorer := values.keys() - first_passes.OF_THE_GRAPH:
        raise SgtgeoError(f"--set {min(of_scorer)} would change the first pass, which is stored. Give TRAIN DEV TEST.")
    for name in options.corpus:
        corpus = find_corpus(options.data, name, trees=False, dictionary=False)
        _compare(corpus, name, options.first_passes, chosen, settings, options)
    print(Table(options.out).write_report().read_text("utf-8"), end="")
    return 0


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*", metavar="FILE", help="TRAIN, DEV and TEST: files or folders")
    parser.add_argument("--corpus", nargs="+", default=[], metavar="NAME", help="corpora whose first passes are stored")
    parser.add_argument("--data", type=Path, help="a folder with a folder for each of those")
    parser.add_argument("--first-passes", type=Path, default=first_passes.PUBLISHED, metavar="DIR", help="has those")
    parser.add_argument("--out", type=Path, required=True, help="for the results and the first passes")
    parser.add_argument("--layer", action="append", default=[], metavar="MODULE:NAME", help="add a variant: your layer")
    parser.add_argument("--edges", action="append", default=[], metavar="MODULE:NAME", help="add one: your edges too")
    parser.add_argument("--only", nargs="+", default=[], metavar="VARIANT", help="train only these, and your own")
    parser.add_argument(
        "--layers-only", action="store_true", help="the neighbours reach a span only through the layers"
    )
    parser.add_argument(
        "--learn-from", choices=SPLITS[:2], help="by default dev, or with few labels the folds of train"
    )
    parser.add_argument("--trees", type=Path, action="append", default=[], metavar="FILE", help="for candidates=trees")
    add_override_options(parser)
    add_device_option(parser)
    options = parser.parse_args(arguments)
    if (len(options.files), bool(options.corpus), bool(options.data)) not in ((3, False, False), (0, True, True)):
        parser.error("give either TRAIN DEV TEST, or --corpus and --data")
    return options


def _compare(
    corpus: Corpus, name: str, folder: Path, chosen: Mapping[str, Arm], settings: Settings, options: argparse.Namespace
) -> None:
    """Train and score those that the table lacks."""
    seeds = options.seeds or _SEEDS
    paths = {split: first_passes.path_of(folder, name, split) for split in SPLITS}
    if not paths["test"].exists():
        raise SgtgeoError(
            f"{paths['test']}: no such first pass. python -m experiments.variants.first_passes makes one."
        )
    origin = stored.header_of(paths["test"])["origin"]
    splits = options.learn_from or ("train" if origin["settings"]["small_data"] else "dev"), "test"
    if not paths[splits[0]].exists():
        raise SgtgeoError(
            f"{paths[splits[0]]}: no such first pass. Make it with --set folds=3, or pass --learn-from dev."
        )
    train, test = (stored.load(paths[split], corpus.read(split)) for split in splits)
    shared: list[object] = [[digest(paths[split]) for split in splits], corpus.digest(), list(seeds)]
    shared += [REVISIONS["scores"], settings.model_dump(include=first_passes.OF_THE_GRAPH)]
    key = hashlib.sha256(json.dumps([*shared, options.layers_only]).encode()).hexdigest()[:8]
    baselines = {
        "none": trial.fixed(train, test, settings, voted=False),
        "vote": trial.fixed(train, test, settings, voted=True),
    }
    table = Table(options.out)
    table.start(name, key, baselines)
    for title, arm in chosen.items():
        if arm.is_own or not table.has(name, title):
            print(f"{name}: {title}", file=sys.stderr)
            table.add(name, key, title, trial.trained(arm, train, test, settings, seeds), baselines)


def _end_to_end(corpus: Corpus, values: Mapping[str, Any], options: argparse.Namespace) -> int:
    """A graph on span vectors learns together with its scorer, so each variant is a whole training."""
    if options.corpus or options.layer or options.edges:
        raise SgtgeoError(
            "a graph on span vectors has no stored first pass, so --corpus, --layer and --edges do not apply."
        )
    study, store = make_study(_ON_VECTORS, "variants", "--set", values, options.seeds), Store(options.out)
    corpus.digest()
    with redirect_stdout(sys.stderr):
        failures = run_all(study.runs, lambda _: corpus, store, options.out / "models", device=options.device)
    print(write_report([study], store).read_text("utf-8"), end="")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
