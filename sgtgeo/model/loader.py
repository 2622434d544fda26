"""Work on the host, done ahead in other processes so that a GPU does not stand idle."""

import multiprocessing
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from sgtgeo.errors import SgtgeoError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8


def worker_count(device: torch.device) -> int:
    """None for a CPU, whose cores the model needs; and none where they can't be forked.

    Any other way to start them would run the user's script again.
    """
    if device.type == "cpu" or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    return min(torch.get_num_threads() - 1, _MOST_WORKERS)


def ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result, None, None]:
    """``map``, in up to ``workers`` forked processes, which read two items ahead each and must not touch a GPU."""
    items = iter(items)
    first = list(islice(items, 2 * workers))
    # A process takes as long to start as an item or two take.
    workers = len(first) // 2
    if not workers:
        yield from map(function, chain(first, items))
        return
    loader = DataLoader(
        _Calls(function),
        sampler=chain(first, items),
        batch_size=None,
        collate_fn=lambda result: result,
        num_workers=workers,
        multiprocessing_context="fork",
        # Its own, so that the number of workers does not move the caller's random state.
        generator=torch.Generator(),
    )
    for result in loader:
        if isinstance(result, SgtgeoError):
            raise result
        yield result


class _Calls(Dataset):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __getitem__(self, item: Any) -> Any:
        try:
            return self._function(item)
        # The loader would put a traceback into its message.
        except SgtgeoError as error:
            return error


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
