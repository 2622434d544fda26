"""Work on the host, done ahead in other processes so that a GPU does not stand idle."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import torch

from sgtgeo.errors import SgtgeoError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 15
# Set only in a worker.
_function: Callable[[Any], Any]


def worker_count(device: torch.device) -> int:
    """None for a CPU, whose cores the model needs; and none where they can't be forked.

    Any other way to start them would run the user's script again.
    """
    if device.type == "cpu" or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    cores = torch.get_num_threads()
    # torchrun leaves each of its processes one thread, whatever the machine.
    if "LOCAL_WORLD_SIZE" in os.environ:
        cores = max(len(os.sched_getaffinity(0)) // int(os.environ["LOCAL_WORLD_SIZE"]), 1)
    return min(cores - 1, _MOST_WORKERS)


def ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result, None, None]:
    """``map``, in up to ``workers`` forked processes, which read two items ahead each and must not touch a GPU."""
    items = iter(items)
    first = list(islice(items, 2 * workers))
    # A process takes as long to start as an item or two take.
    workers = len(first) // 2
    if not workers:
        yield from map(function, first)
        yield from map(function, items)
        return
    # Not torch's DataLoader, in whose workers batches go to /dev/shm. In a container that fills up, and it hangs.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (function,))
    try:
        pending = deque(pool.submit(_call, item) for item in first)
        while pending:
            result = pending.popleft().result()
            pending.extend(pool.submit(_call, item) for item in islice(items, 1))
            yield result
    except BrokenExecutor:
        raise SgtgeoError(
            "a worker process was killed, perhaps for lack of memory. OMP_NUM_THREADS=1 does without."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)


def by_token_count(items: Iterable[tuple[Item, int]], max_tokens: int) -> Iterator[list[Item]]:
    """Consecutive items in batches of at most ``max_tokens``; a larger item is a batch of its own."""
    batch: list[Item] = []
    filled = 0
    for item, tokens in items:
        if batch and filled + tokens > max_tokens:
            yield batch
            batch, filled = [], 0
        batch.append(item)
        filled += tokens
    if batch:
        yield batch
