"""Work on the host, done ahead in other processes so that a GPU does not stand idle. Importing this needs no torch."""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import TYPE_CHECKING

from sgtgeo.pool import Item, Result, Worker, WorkerLost, imap

if TYPE_CHECKING:
    import torch

_MOST_WORKERS = 15


def worker_count(device: torch.device) -> int:
    """None for a CPU, whose cores the model needs; and none where they can't be forked.

    Any other way to start them would run the user's script again.
    """
    import torch

    if device.type == "cpu" or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    cores = torch.get_num_threads()
    # torchrun leaves each of its processes one thread, whatever the machine.
    if "LOCAL_WORLD_SIZE" in os.environ:
        cores = max(len(os.sched_getaffinity(0)) // int(os.environ["LOCAL_WORLD_SIZE"]), 1)
    return min(cores - 1, _MOST_WORKERS)


def ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result, None, None]:
    """``map``, in up to ``workers`` forked processes, which read two items ahead each and must not touch a GPU."""

    def work(share: Iterator[Item]) -> Iterator[Result]:
        import torch

        torch.set_num_threads(1)
        return map(function, share)

    items = iter(items)
    first = list(islice(items, 2 * workers))
    # Not torch's DataLoader, in whose workers batches go to /dev/shm. In a container that fills up, and it hangs.
    with ExitStack() as stack:
        # A process takes as long to start as an item or two take.
        pool = [stack.enter_context(closing(Worker(work, "fork"))) for _ in range(len(first) // 2)]
        try:
            yield from imap(pool, chain(first, items)) if pool else map(function, chain(first, items))
        except WorkerLost as error:
            raise WorkerLost(f"{error} OMP_NUM_THREADS=1 does without.") from None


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
