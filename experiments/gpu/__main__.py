"""Checks a GPU against the CPU, times the layer, training and tagging, and runs the studies that lack results.

python -m experiments.gpu --data CORPORA --encoder DIR --minutes N --out DIR [--device cpu]
"""

import argparse
import re
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from experiments.gpu import inputs
from experiments.gpu.journal import Journal
from experiments.gpu.task import Setup, count_cores
from experiments.options import add_device_option, exit_on_mistake
from experiments.processes import Ended, Job, Launcher
from experiments.run import current_commit
from sgtgeo import SgtgeoError

_PRELOAD = ("experiments.gpu.speed", "transformers.models.bert.modeling_bert", "transformers.pipelines")
# For starting Python, and for killing, writing and clearing up.
_SECONDS_IN_RESERVE = 10
# So that a measurement that hangs leaves time for the others.
_SECONDS_FOR_A_MEASUREMENT = 240
_MOST_AT_ONCE = 6
_SMALL_RUNS = 2


class _OutOfTime(BaseException):
    """Not an ``Exception``, so that no library's handler takes it."""


def _measurements(setup: Setup) -> Iterator[Job]:
    for backend in ("fused" if setup.small else "triton", "scatter"):
        yield setup.job(f"1 kernels, {backend}", "agreement:kernels", backend)
    yield setup.job("1 model", "agreement:model")
    for variant in ("sparse", "same", "full"):
        yield setup.job(f"2 layer, {variant}", "layer:compare", variant)
    for system, function in (("sgtgeo", "speed:tagger"), ("token classifier", "speed:classifier")):
        for size in ("MiniLM", "base"):
            yield setup.job(f"3 {system}, {size}", function, size)


def _run_steps(setup: Setup, journal: Journal, options: argparse.Namespace) -> None:
    launcher, facts = Launcher(_PRELOAD, journal.log), {"commit": options.commit or current_commit()}

    def perform(job: Job) -> tuple[list[Any], Ended]:
        journal.begin(job.name, **facts)
        results = []
        with closing(launcher.run([job], limit=_SECONDS_FOR_A_MEASUREMENT)) as events:
            for _, event in events:
                results.append(event)
                if isinstance(event, dict):
                    journal.add(job.name, event)
        return results[:-1], results[-1]

    probe = setup.job("0 machine", "task:describe")
    found, ended = perform(probe)
    if ended.cause:
        # A library that touches CUDA when it is imported leaves forked processes unable to use it.
        launcher = replace(launcher, method="spawn")
        found, ended = perform(probe)
    journal.end(probe.name, ended)
    if ended.cause:
        raise SgtgeoError(f"nothing runs on {setup.device}. See {journal.log}, or give --device cpu.")
    facts["machine"] = found[0]["machine"]

    for job in _measurements(setup):
        if options.only.search(job.name) and not journal.is_done(job.name):
            journal.end(job.name, perform(job)[1])

    planning = setup.job("4 studies", "studies:plan", journal.store, options.studies)
    if not options.only.search(planning.name):
        return
    found, ended = perform(planning)
    runs = [pair for pair in found if isinstance(pair, tuple)]
    if setup.small:
        runs = runs[: max(_SMALL_RUNS - len(journal.store.rows()), 0)]
    at_once = options.at_once or min(max(count_cores() // 2, 2), _MOST_AT_ONCE)
    journal.add(planning.name, {"to_do": len(runs), "at_once": at_once})
    shared = journal.store, options.models.resolve(), facts["commit"], at_once
    waiting = defaultdict(list)
    for run, _ in runs:
        waiting[run.model].append(run)
    corpora = {run.model: corpus for run, corpus in runs}
    jobs = [setup.job(model, "studies:work", list(waiting[model]), corpora[model], *shared) for model in waiting]
    with closing(launcher.run(jobs, at_once)) as events:
        for job, event in events:
            if not isinstance(event, Ended):
                journal.end_run(waiting[job.name].pop(0).id, None)
            elif waiting[job.name]:
                journal.end_run(waiting[job.name][0].id, event.cause)
    journal.end(planning.name, ended)


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Leaves its block at that reading of ``time.monotonic``, or when a scheduler says to stop."""

    def stop(*_: Any) -> None:
        raise _OutOfTime

    previous = {number: signal.signal(number, stop) for number in (signal.SIGALRM, signal.SIGTERM)}
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3))
        yield
    except _OutOfTime:
        # The server that jobs are forked from may still be importing, and would hold a pipe on our output open.
        for child in psutil.Process().children():
            child.terminate()
        print("out of time. The same command goes on from here", flush=True)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="CORPORA", help="has a folder for each corpus")
    parser.add_argument("--encoder", type=Path, required=True, metavar="DIR", help=f"a copy of {inputs.ENCODER}")
    parser.add_argument("--minutes", type=float, required=True, metavar="N", help="it ends within this time")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results; it goes on from them")
    parser.add_argument("--models", type=Path, default=Path("runs"), metavar="DIR", help="for the studies' models")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="tasks, such as '^[12]' or base")
    parser.add_argument("--studies", type=Path, nargs="+", default=[], metavar="FILE", help="for step 4, in order")
    parser.add_argument("--at-once", type=int, metavar="N", help="runs that share the device in step 4")
    parser.add_argument("--commit", metavar="TEXT", help="what to record as the commit where there is no git")
    add_device_option(parser)
    parser.set_defaults(device="cuda")
    options = parser.parse_args(arguments)
    if not 0 < options.minutes < 1e6 or (options.at_once is not None and options.at_once < 1):
        parser.error("--minutes and --at-once must be positive")
    return options


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    """The status is 1 if anything failed. Running out of time is no failure."""
    started, options = time.monotonic(), _parse(arguments)
    if not (options.data / "bc5cdr").is_dir():
        raise SgtgeoError(f"{options.data}: it has no folder bc5cdr. Check --data.")
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        scratch = Path(temporary)
        setup = Setup(scratch / "corpora", scratch, options.device)
        private = {setup.data: "CORPORA", scratch: "SCRATCH", options.encoder: "ENCODER", options.models: "MODELS"}
        private |= {Path(__file__).parents[2]: ".", Path(sys.prefix): "PYTHON"}
        journal = Journal(options.out, scratch, "cpu" if setup.small else "cuda", private)
        with _until(started + 60 * options.minutes - _SECONDS_IN_RESERVE):
            inputs.stand_in(options.encoder, scratch / "cache")
            if setup.small:
                inputs.unpack(options.data / "bc5cdr", scratch / "whole/bc5cdr")
                inputs.cut(scratch / "whole", setup.data)
            else:
                inputs.unpack(options.data, setup.data)
            _run_steps(setup, journal, options)
        journal.export_runs()
    return int(journal.failed)


if __name__ == "__main__":
    sys.exit(main())
