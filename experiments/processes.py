"""A process for each job, so that its peak memory is its own and its crash ends nothing else."""

import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing.connection import wait
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.pool import Worker, WorkerLost

_NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
_SECONDS_TO_EXIT = 60


@dataclass(frozen=True)
class Job:
    """``function`` is ``module:name``, so that only the job's process imports it. It may yield results."""

    name: str
    function: str
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Ended:
    """``cause`` is one line, or ``None`` after success."""

    cause: str | None
    seconds: float


@dataclass(frozen=True)
class Launcher:
    """How jobs are started.

    Attributes:
        preload: Modules that are imported once for all jobs. The first launcher of a program decides.
        log: The file that takes what the jobs print.
        method: A start method of ``multiprocessing``.
    """

    preload: Sequence[str] = ("experiments.worker",)
    log: Path | None = None
    method: str = "forkserver"

    def run(
        self, jobs: Iterable[Job], at_once: int = 1, limit: float = float("inf")
    ) -> Generator[tuple[Job, Any], None, None]:
        """Each result as it arrives, and an ``Ended`` for each job. One that takes over ``limit`` seconds is killed.

        Closing the generator kills what is running, and so does the death of this process.
        """
        # torch's usual test for CUDA, made by any import, would leave the server's children unable to use it.
        os.environ[_NVML_CHECK] = "1"
        multiprocessing.set_forkserver_preload(list(self.preload))
        waiting = iter(jobs)
        running: dict[Worker, tuple[Job, float]] = {}
        try:
            while True:
                for job in islice(waiting, at_once - len(running)):
                    running[Worker(partial(_work, job, self.log), self.method)] = job, time.monotonic()
                if not running:
                    return
                wait([worker.pipe for worker in running], timeout=1)
                for worker, (job, started) in list(running.items()):
                    try:
                        while worker.pipe.poll():
                            yield job, worker.receive()
                        if time.monotonic() - started <= limit:
                            continue
                        cause: str | None = f"it was stopped after {limit:.0f} seconds."
                    except SgtgeoError as error:
                        cause = _cause(worker, error)
                    _kill(worker)
                    del running[worker]
                    yield job, Ended(cause, round(time.monotonic() - started, 1))
        finally:
            for worker in running:
                _kill(worker)


def _cause(worker: Worker, error: SgtgeoError) -> str | None:
    worker.process.join(_SECONDS_TO_EXIT)
    if not isinstance(error, WorkerLost):
        return str(error)
    if (status := worker.process.exitcode) == -signal.SIGKILL:
        return "its process was killed, as happens when memory runs out."
    return f"its process ended with status {status}." if status else None


def _kill(worker: Worker) -> None:
    """With any process that it started."""
    worker.close()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.process.pid, signal.SIGKILL)


def _work(job: Job, log: Path | None, _: Iterator[Any]) -> Iterator[Any]:
    # So that nothing outlives a killed script, to share a checkpoint with the same run started again.
    os.setpgid(0, 0)
    # The job gets the defaults of any other program.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [stop])
    os.environ.pop(_NVML_CHECK, None)
    multiprocessing.set_start_method(None, force=True)
    if log is not None:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
    try:
        yield from resolve_name(job.function)(*job.arguments) or ()
    # Of the plain class, so that the loss of the job's own worker is not taken for the job's.
    except SgtgeoError as error:
        raise SgtgeoError(str(error)) from None
    except Exception as error:
        traceback.print_exc()
        raise SgtgeoError(f"{type(error).__name__}: {first_line(error)}.") from None
