"""Runs studies, skipping what is finished and going on after a failure.

python -m experiments.run STUDY.toml... --data CORPORA [--dry-run] [--shard I/N]
"""

import argparse
import multiprocessing
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from experiments.corpora import Corpus, find_corpus
from experiments.options import add_study_options, exit_on_mistake, read_studies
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


def run_all(
    runs: Iterable[Run], locate: Callable[[Run], Corpus], store: Store, models: Path, dry_run: bool = False
) -> int:
    """Print a line for each run as it ends, and return the number that failed."""
    failures, commit = 0, _commit()
    for run in runs:
        name = f"{run.id}  {run.arm}"
        try:
            corpus = locate(run)
            if store.finished(run, corpus.digest()):
                state = "finished"
            elif dry_run:
                state = "to do"
            else:
                print(f"starting  {visible(name)}", file=sys.stderr, flush=True)
                _in_own_process(run, corpus, store, models, commit)
                state = "done"
        except SgtgeoError as error:
            state, name = "failed", f"{name}: {error}"
            failures += 1
        print(f"{state:<8}  {visible(name)}", flush=True)
    return failures


def _in_own_process(*arguments: object) -> None:
    """So that its peak memory is its own, and so that a crash or the kernel's killing it ends only this run."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["experiments.worker"])
    process = context.Process(target=_work, args=arguments)
    process.start()
    try:
        process.join()
    finally:
        process.terminate()
    if process.exitcode:
        raise SgtgeoError(f"its process ended with status {process.exitcode}.")


def _work(run: Run, corpus: Corpus, store: Store, models: Path, commit: str) -> None:
    # Imported here, so that a dry run does not wait for torch.
    from experiments.worker import work

    # An exit and not a plain death, so that a peer's own process is ended too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    work(run, corpus, store, models, commit)


def _end_with_the_parent() -> None:
    """A run that outlived a killed script would share its checkpoint with the same run started again."""
    multiprocessing.parent_process().join()
    signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)


def _commit() -> str:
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
    parser.add_argument("--dry-run", action="store_true", help="check the settings and files, and list the runs")
    options = parser.parse_args(arguments)

    wanted = (run for study in read_studies(options) for run in study.runs)
    runs = distinct(run for run in wanted if options.only.search(f"{run.id}  {run.arm}"))
    if not runs:
        raise SgtgeoError("--only matches no run. --dry-run lists them.")

    def locate(run: Run) -> Corpus:
        return find_corpus(options.data, run.corpus, trees=run.gold_trees, dictionary=run.supervision == "distant")

    # Finished runs count too, so that a shard is the same whenever it starts.
    index, count = options.shard
    return (
        1 if run_all(runs[index - 1 :: count], locate, Store(options.results), options.models, options.dry_run) else 0
    )


if __name__ == "__main__":
    sys.exit(main())
