"""Worker processes: the one pool that the loader, jobs, the server and the experiments share.

``ProcessPoolExecutor`` does not serve them. It can't stop one running task, and hangs if a process is killed while it
sends a result.
"""

import atexit
import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

from sgtgeo.errors import SgtgeoError

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[[Iterator[Any]], Iterable[Any]]

# A terminal, systemd and Slurm signal every process of a command. The parent decides what is finished first.
_STOPS = (signal.SIGINT, signal.SIGTERM)


class WorkerLost(SgtgeoError):
    """A worker can do no more work."""


class Worker:
    """A process that runs ``work`` on the items that it is sent. It ignores Ctrl-C, and ends with its parent.

    Args:
        work: Takes an iterator of the items, and yields results. An exception ends the process.
        method: A start method of ``multiprocessing``. Only with ``fork`` need ``work`` not be pickled.
    """

    def __init__(self, work: Work, method: str) -> None:
        context: Any = multiprocessing.get_context(method)
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_run, args=(work, theirs))
        with _stops_held_back(method):
            self.process.start()
        theirs.close()
        atexit.register(self.close)

    def __call__(self, item: Any) -> Any:
        with suppress(OSError):
            self.pipe.send(item)
        return self.receive()

    def receive(self) -> Any:
        """The next result. Raises what ``work`` raised, or ``WorkerLost`` once the process has ended."""
        try:
            result, error = self.pipe.recv()
        except (EOFError, OSError):
            raise WorkerLost("a worker process was killed, perhaps for lack of memory.") from None
        if error:
            raise error
        return result

    def close(self) -> None:
        """End the process at once, also while another thread waits for it."""
        atexit.unregister(self.close)
        self.process.kill()
        self.process.join()


def imap(workers: Sequence[Callable[[Item], Result]], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Each item's result, in order, from whichever worker is free. It reads two items ahead for each worker."""
    idle: SimpleQueue[Callable[[Item], Result]] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def call(item: Item) -> Result:
        worker = idle.get()
        try:
            return worker(item)
        finally:
            idle.put(worker)

    items, threads = iter(items), ThreadPoolExecutor(len(workers))
    try:
        pending = deque(threads.submit(call, item) for item in islice(items, 2 * len(workers)))
        while pending:
            result = pending.popleft().result()
            pending.extend(threads.submit(call, item) for item in islice(items, 1))
            yield result
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _stops_held_back(method: str) -> Iterator[None]:
    """A spawned process inherits this, which covers the time until it can ignore the signals itself."""
    with ExitStack() as stack:
        if method == "spawn" and os.name == "posix":
            # Starting this helper, as the first new process does, would let the signals through again.
            resource_tracker.ensure_running()
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS))
        yield


def _run(work: Work, pipe: Connection) -> None:
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    try:
        for result in work(iter(pipe.recv, object())):
            pipe.send((result, None))
    except Exception as error:
        if not isinstance(error, SgtgeoError):
            error.add_note("In a worker process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        with suppress(ConnectionError):
            pipe.send((None, error))


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        # A worker that has made a process group of its own takes that along.
        if os.name == "posix" and os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(1)
