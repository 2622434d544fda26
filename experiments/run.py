"""Runs studies, skipping what is finished and going on after a failure.

python -m experiments.run STUDY.toml... --data CORPORA [--dry-run] [--shard I/N]
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from experiments.corpora import Corpus, find_corpus
from experiments.needs import missing
from experiments.options import add_device_option, add_study_options, exit_on_mistake, read_studies
from experiments.processes import Job, Launcher
from experiments.store import Store
from experiments.study import Run
from sgtgeo import SgtgeoError
from sgtgeo.cli.terminal import visible


def distinct(runs: Iterable[Run]) -> list[Run]:
    """Each run once, scored on test if any study asks for that."""
    found: dict[str, Run] = {}
    for run in runs:
        first = found.setdefault(run.id, run)
        found[run.id] = replace(first, score_test=first.score_test or run.score_test)
    return list(found.values())


def corpus_of(run: Run, data: Path) -> Corpus:
    return find_corpus(data, run.corpus, trees=run.gold_trees, dictionary=run.supervision == "distant")


def run_all(
    runs: Iterable[Run],
    locate: Callable[[Run], Corpus],
    store: Store,
    models: Path,
    dry_run: bool = False,
    device: str | None = None,
) -> int:
    """Print a line for each run as it ends, and return the number that failed."""
    failures, commit = 0, current_commit()
    for run in runs:
        name, cause = f"{run.id}  {run.arm}", None
        try:
            corpus = locate(run)
            if store.finished(run, corpus.digest()):
                state = "finished"
            elif dry_run:
                state, cause = "to do", missing(run, corpus)
            else:
                print(f"starting  {visible(name)}", file=sys.stderr, flush=True)
                job = Job(run.id, "experiments.worker:work", (run, corpus, store, models, commit, device))
                [(_, ended)] = Launcher().run([job])
                state, cause = "done", ended.cause
        except SgtgeoError as error:
            cause = str(error)
        if cause:
            state, name = "failed", f"{name}: {cause}"
            failures += 1
            if not dry_run:
                store.fail(run.id, cause)
        print(f"{state:<8}  {visible(name)}", flush=True)
    return failures


def current_commit() -> str:
    """Empty outside a git repository."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=Path(__file__).parents[1], capture_output=True, text=True)
        return done.stdout.strip()

    try:
        return git("rev-parse", "--short", "HEAD") + ("-dirty" if git("status", "--porcelain", "--", "*.py") else "")
    except OSError:
        return ""


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_study_options(parser)
    parser.add_argument("--data", type=Path, required=True, help="has a folder for each corpus")
    parser.add_argument("--models", type=Path, default=Path("runs"), help="for models and checkpoints (default: runs)")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="matched against 'RUN  ARM'")
    parser.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="every N-th run, from the I-th")
    parser.add_argument("--dry-run", action="store_true", help="check what the runs need, and list them")
    add_device_option(parser)
    options = parser.parse_args(arguments)

    wanted = (run for study in read_studies(options) for run in study.runs)
    runs = distinct(run for run in wanted if options.only.search(f"{run.id}  {run.arm}"))
    if not runs:
        raise SgtgeoError("--only matches no run. --dry-run lists them.")

    # Finished runs count too, so that a shard is the same whenever it starts.
    index, count = options.shard
    locate, store = partial(corpus_of, data=options.data), Store(options.results)
    return 1 if run_all(runs[index - 1 :: count], locate, store, options.models, options.dry_run, options.device) else 0


if __name__ == "__main__":
    sys.exit(main())
