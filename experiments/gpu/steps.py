"""The order of the tasks, and how they share the time."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from experiments.gpu.journal import Journal
from experiments.gpu.task import Setup, Training, count_cores
from experiments.processes import Ended, Job, Launcher
from experiments.run import current_commit
from sgtgeo import SgtgeoError

_PRELOAD = ("experiments.gpu.speed", "transformers.models.bert.modeling_bert", "transformers.pipelines")
_STUDIES = "4 studies"
_FIRST_PASSES = (
    *("bc5cdr", "genia", "conll2003", "anatem", "redocred", "materials"),
    *("crossner-ai", "crossner-politics", "crossner-science"),
)
_SHARE_OF_MEASUREMENTS = 1 / 3
# So that a measurement that hangs leaves time for the others.
_SECONDS_FOR_A_MEASUREMENT = 240
_MOST_AT_ONCE = 6


def _first_pass_task(corpus: str) -> str:
    return f"{_STUDIES}, first pass of {corpus}"


def _measurements(setup: Setup) -> Iterator[Job]:
    for backend in ("fused" if setup.small else "triton", "scatter"):
        yield setup.job(f"1 kernels, {backend}", "agreement:kernels", backend)
    yield setup.job("1 model", "agreement:model")
    for variant in ("sparse", "same", "full"):
        yield setup.job(f"2 layer, {variant}", "layer:compare", variant)
    for system, function in (("sgtgeo", "speed:tagger"), ("token classifier", "speed:classifier")):
        for size in ("MiniLM", "base"):
            yield setup.job(f"3 {system}, {size}", function, size)


class Steps:
    """Gives each task a process, and the journal its results."""

    def __init__(self, setup: Setup, journal: Journal, options: argparse.Namespace) -> None:
        self._setup, self._journal, self._options = setup, journal, options
        self._launcher, self._facts = Launcher(_PRELOAD, journal.log), {"commit": options.commit or current_commit()}

    def run(self, deadline: float) -> None:
        """Measurements go first, but within their share of the time. Those that are left follow the studies."""
        self._probe()
        wanted = [job for job in _measurements(self._setup) if self._options.only.search(job.name)]
        if self._options.only.search(_STUDIES) or self._first_passes():
            until = time.monotonic() + _SHARE_OF_MEASUREMENTS * (deadline - time.monotonic())
            # One that failed or was cut short before might take the share of every job.
            self._measure([job for job in wanted if not self._journal.state(job.name)], until)
            self._study()
        self._measure([job for job in wanted if self._journal.is_open(job.name)], float("inf"))

    def _perform(self, job: Job, limit: float = _SECONDS_FOR_A_MEASUREMENT) -> tuple[list[Any], Ended]:
        self._journal.begin(job.name, **self._facts)
        results = []
        with closing(self._launcher.run([job], limit=limit)) as events:
            for _, event in events:
                results.append(event)
                if isinstance(event, dict):
                    self._journal.add(job.name, event)
        return results[:-1], results[-1]

    def _probe(self) -> None:
        probe = self._setup.job("0 machine", "task:describe")
        found, ended = self._perform(probe)
        if ended.cause:
            # A library that touches CUDA when it is imported leaves forked processes unable to use it.
            self._launcher = replace(self._launcher, method="spawn")
            found, ended = self._perform(probe)
        self._journal.end(probe.name, ended)
        if ended.cause:
            raise SgtgeoError(f"nothing runs on {self._setup.device}. See {self._journal.log}, or give --device cpu.")
        self._facts["machine"] = found[0]["machine"]

    def _measure(self, jobs: list[Job], until: float) -> None:
        """One that is still running at that reading of ``time.monotonic`` is left unfinished."""
        for job in jobs:
            if (left := until - time.monotonic()) <= 0:
                return
            _, ended = self._perform(job, min(left, _SECONDS_FOR_A_MEASUREMENT))
            if not (ended.cause and time.monotonic() >= until):
                self._journal.end(job.name, ended)

    def _first_passes(self) -> list[str]:
        """The corpora whose first passes are wanted, and not yet made."""
        tasks = {} if self._options.studies else {_first_pass_task(name): name for name in _FIRST_PASSES}
        return [name for task, name in tasks.items() if self._options.only.search(task) and self._journal.is_open(task)]

    def _study(self) -> None:
        setup, journal, options = self._setup, self._journal, self._options
        with_runs = bool(options.only.search(_STUDIES))
        arguments = journal.store, options.studies, with_runs, self._first_passes()
        found, ended = self._perform(setup.job(_STUDIES, "studies:plan", *arguments))
        entries = [entry for entry in found if isinstance(entry, Training)]
        at_once = options.at_once or min(max(count_cores() // 2, 2), _MOST_AT_ONCE)
        journal.add(_STUDIES, {"to_do": len(entries), "at_once": at_once})
        waiting = {entry.name: [run.id for run in entry.runs] for entry in entries}

        def start(entry: Training) -> Job:
            if entry.runs:
                shared = journal.store, options.models.resolve(), self._facts["commit"], at_once
                return setup.job(entry.name, "studies:work", entry.runs, entry.corpus, *shared)
            journal.begin(task := _first_pass_task(entry.name), **self._facts)
            return setup.job(task, "studies:first_pass", entry.name, entry.corpus, journal.first_passes, at_once)

        with closing(self._launcher.run(map(start, entries), at_once)) as events:
            for job, event in events:
                if job.name not in waiting:
                    journal.export()
                    journal.end(job.name, event)
                elif not isinstance(event, Ended):
                    journal.end_run(waiting[job.name].pop(0), None)
                elif waiting[job.name]:
                    journal.end_run(waiting[job.name][0], event.cause)
        journal.end(_STUDIES, ended)
