"""A process for each job, so that its peak memory is its own and its crash ends nothing else."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Connection, wait
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sgtgeo.errors import SgtgeoError, first_line

_NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"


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
        running: list[_Running] = []
        try:
            while True:
                for job in islice(waiting, at_once - len(running)):
                    running.append(_Running(job, self))
                if not running:
                    return
                pipes = [one.pipe for one in running if not one.pipe.closed]
                wait([*pipes, *(one.process.sentinel for one in running)], timeout=1)
                for one in list(running):
                    ended, seconds = not one.process.is_alive(), time.monotonic() - one.started
                    yield from ((one.job, result) for result in one.results())
                    if ended or seconds > limit:
                        cause = one.cause() if ended else f"it was stopped after {limit:.0f} seconds."
                        one.kill()
                        running.remove(one)
                        yield one.job, Ended(cause, round(seconds, 1))
        finally:
            for one in running:
                one.kill()


class _Running:
    def __init__(self, job: Job, launcher: Launcher) -> None:
        context: Any = multiprocessing.get_context(launcher.method)
        self.job = job
        self.pipe, far_end = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(job, far_end, launcher.log))
        self.process.start()
        far_end.close()
        self.started = time.monotonic()
        self._error: str | None = None

    def results(self) -> Iterator[Any]:
        try:
            while not self.pipe.closed and self.pipe.poll():
                result, self._error = self.pipe.recv()
                if self._error is None:
                    yield result
        except (EOFError, OSError):
            self.pipe.close()

    def cause(self) -> str | None:
        status = self.process.exitcode
        if status == -signal.SIGKILL:
            return self._error or "its process was killed, as happens when memory runs out."
        return self._error or (f"its process ended with status {status}." if status else None)

    def kill(self) -> None:
        """With its loader's workers and any other process that it started."""
        self.process.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.pipe.close()


def _work(job: Job, pipe: Connection, log: Path | None) -> None:
    os.setpgid(0, 0)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    # The job gets the defaults of any other program.
    os.environ.pop(_NVML_CHECK, None)
    multiprocessing.set_start_method(None, force=True)
    if log is not None:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
    try:
        for result in resolve_name(job.function)(*job.arguments) or ():
            pipe.send((result, None))
    except SgtgeoError as error:
        pipe.send((None, str(error)))
    except Exception as error:
        traceback.print_exc()
        pipe.send((None, f"{type(error).__name__}: {first_line(error)}."))


def _end_with_the_parent() -> None:
    """A run that outlived a killed script would share its checkpoint with the same run started again."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)
