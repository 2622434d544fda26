"""A loaded model that tags batches, in this process or in one of its own."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

from sgtgeo.document import Document, bare
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Asked, Failure, Result, tag_batch
from sgtgeo.serving.recipe import Recipe

# Batches under way for each worker, so that a slow one leaves the others something to do.
_AHEAD = 4
# A terminal and systemd signal every process of a command. The parent decides what is finished first.
_STOPS = (signal.SIGINT, signal.SIGTERM)


class Facts(NamedTuple):
    """What a process without the model needs to know of it."""

    labels: tuple[str, ...]
    thresholds: dict[str, float]
    on_gpu: bool


class WorkerLost(SgtgeoError):
    """A worker's process has ended."""


class LocalWorker:
    """The model in this process. It is worker ``number`` of ``among`` that share the machine."""

    def __init__(self, recipe: Recipe, number: int = 0, among: int = 1) -> None:
        self._tagger = recipe.load(number, among)
        self.facts = Facts(self._tagger.labels, self._tagger.thresholds, recipe.uses_gpu())

    def tag(self, documents: Sequence[Document], asked: Asked) -> list[Result]:
        return tag_batch(self._tagger, documents, asked)

    def close(self) -> None:
        pass


class ProcessWorker:
    """A ``LocalWorker`` in another process, which starts loading at once. One thread at a time may call ``tag``."""

    def __init__(self, recipe: Recipe, number: int = 0, among: int = 1) -> None:
        # CUDA and OpenMP do not survive a fork.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, recipe, number, among))
        with _stops_held_back():
            self._process.start()
        theirs.close()

    @cached_property
    def facts(self) -> Facts:
        """Waits until the model is loaded, and raises what kept it from loading."""
        answer = self._answer()
        if isinstance(answer, Failure):
            raise answer.error()
        return answer

    def tag(self, documents: Sequence[Document], asked: Asked) -> list[Result]:
        _ = self.facts
        with suppress(OSError):
            self._pipe.send((list(map(bare, documents)), asked))
        return self._answer()

    def close(self) -> None:
        """End the process at once. A ``tag`` that is under way raises ``WorkerLost``."""
        self._process.kill()
        self._process.join()

    def _answer(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerLost("a worker process was killed, perhaps for lack of memory.") from None


Worker = LocalWorker | ProcessWorker


@contextmanager
def started(recipe: Recipe, count: int) -> Iterator[list[Worker]]:
    """``count`` workers. A single one needs no other process."""
    with ExitStack() as stack:
        workers: list[Worker] = []
        for number in range(count):
            workers.append(ProcessWorker(recipe, number, count) if count > 1 else LocalWorker(recipe))
            stack.callback(workers[-1].close)
        yield workers


def tag_in_order(
    workers: Sequence[Worker], batches: Iterable[list[Document]], asked: Asked
) -> Iterator[tuple[list[Document], list[Result]]]:
    """Each batch with its results, from whichever worker was free."""
    if len(workers) == 1:
        yield from ((batch, workers[0].tag(batch, asked)) for batch in batches)
        return
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def tag(batch: list[Document]) -> tuple[list[Document], list[Result]]:
        worker = idle.get()
        try:
            return batch, worker.tag(batch, asked)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    pending: deque[Future[tuple[list[Document], list[Result]]]] = deque()
    try:
        for batch in batches:
            pending.append(threads.submit(tag, batch))
            while pending and (pending[0].done() or len(pending) >= _AHEAD * len(workers)):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _stops_held_back() -> Iterator[None]:
    """A new process inherits this, which covers the time until it can ignore the signals itself."""
    with ExitStack() as stack:
        if os.name == "posix":
            # Starting this helper, as the first new process does, would let the signals through again.
            resource_tracker.ensure_running()
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS))
        yield


def _work(pipe: Connection, recipe: Recipe, number: int, among: int) -> None:
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        try:
            worker = LocalWorker(recipe, number, among)
        except Exception as error:
            pipe.send(Failure.of(error))
            return
        pipe.send(worker.facts)
        while True:
            pipe.send(worker.tag(*pipe.recv()))


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
