"""Dynamic batching: requests that wait together are tagged together, and a long document delays no short one."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sgtgeo.document import Document
from sgtgeo.serving.batches import PROBE, Failure, Options, Result, cost
from sgtgeo.serving.replicas import Replica

logger = logging.getLogger(__name__)

# A short request waits for two batches at most, so they are no larger than the hardware needs.
_CPU_BATCH_CHARACTERS, _GPU_BATCH_CHARACTERS = 20_000, 64_000
LONG_DOCUMENT_CHARACTERS = 50_000

Results = list[Result | None]
"""``None`` where the replica was lost, and a new one could not be started or was lost too."""


@dataclass(eq=False)
class _Request:
    documents: Sequence[Document]
    options: Options
    answer: asyncio.Future[Results]
    taken: int = 0
    results: Results = field(default_factory=list)


class _Batcher:
    """One replica and the requests that wait for it. A batch takes a document from each of them in turn."""

    def __init__(self, start: Callable[[], Replica], batch_characters: int, replica: Replica | None = None) -> None:
        """``start`` makes a replica when there is none, or when it has been lost."""
        self._start, self._batch_characters, self._replica = start, batch_characters, replica
        self._waiting: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._running: asyncio.Task[None] | None = None
        self.is_broken = False

    async def tag(self, documents: Sequence[Document], options: Options) -> Results:
        if not documents:
            return []
        request = _Request(documents, options, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return await request.answer

    def drop_replica(self) -> None:
        if self._replica:
            self._replica.close()
        self._replica = None

    async def _run(self) -> None:
        while batch := self._next_batch():
            for (request, _), result in zip(batch, await self._tag(batch), strict=True):
                request.results.append(result)
            for request, _ in batch:
                missing = len(request.documents) - len(request.results)
                if (self.is_broken or not missing) and not request.answer.done():
                    request.answer.set_result(request.results + [None] * missing)

    def _next_batch(self) -> list[tuple[_Request, Document]]:
        batch: list[tuple[_Request, Document]] = []
        passed_over, filled = [], 0
        while self._waiting and filled < self._batch_characters:
            request = self._waiting.popleft()
            if request.answer.done():
                continue
            if batch and request.options != batch[0][0].options:
                passed_over.append(request)
                continue
            batch.append((request, request.documents[request.taken]))
            filled += cost(batch[-1][1])
            request.taken += 1
            if request.taken < len(request.documents):
                self._waiting.append(request)
        self._waiting.extendleft(reversed(passed_over))
        return batch

    async def _tag(self, batch: list[tuple[_Request, Document]]) -> Sequence[Result | None]:
        """Twice if need be, since the replica may have been lost while it was idle."""
        request, documents = batch[0][0], [document for _, document in batch]
        for _ in range(2):
            try:
                if (replica := self._replica) is None:
                    replica = self._replica = self._start()
                    await self._in_thread(replica, [PROBE], Options())
                self.is_broken = False
            except Exception as error:
                logger.error("the model is not available: %s", _without_text(error))
                self.is_broken = True
                self.drop_replica()
                break
            if all(owner.answer.done() for owner, _ in batch):
                break
            call = self._in_thread(replica, documents, request.options)
            # A long document is a batch by itself, and may take far longer than a new replica does.
            if is_long(documents[0]):
                either: list[asyncio.Future[Any]] = [call, request.answer]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if call.cancel():
                    self.drop_replica()
                    break
            try:
                return await call
            except Exception as error:
                logger.warning("%s Starting another.", _without_text(error))
                self.drop_replica()
        return [None] * len(batch)

    def _in_thread(self, replica: Replica, batch: list[Document], options: Options) -> asyncio.Future[list[Result]]:
        return asyncio.wrap_future(self._thread.submit(replica.tag, batch, options))


class Scheduler:
    """A document is tagged in one piece, so long ones get a replica of their own. It starts with the first of them."""

    def __init__(self, start: Callable[[], Replica]) -> None:
        """Returns once the model is loaded."""
        first = start()
        self.info = first.info
        characters = _GPU_BATCH_CHARACTERS if self.info.on_gpu else _CPU_BATCH_CHARACTERS
        self._short, self._long = _Batcher(start, characters, first), _Batcher(start, 1)

    @property
    def is_broken(self) -> bool:
        """Whether the model could not be loaded again for short documents. Nothing else makes a server useless."""
        return self._short.is_broken

    async def tag(self, documents: Sequence[Document], options: Options) -> Results:
        """A result for each document, in order. Cancelling this drops those that wait, and stops a long one."""
        if not any(map(is_long, documents)):
            return await self._short.tag(documents, options)
        shares = await asyncio.gather(
            self._short.tag([document for document in documents if not is_long(document)], options),
            self._long.tag(list(filter(is_long, documents)), options),
        )
        short, long = map(iter, shares)
        return [next(long if is_long(document) else short) for document in documents]

    def close(self) -> None:
        self._short.drop_replica()
        self._long.drop_replica()


def is_long(document: Document) -> bool:
    return len(document.text) > LONG_DOCUMENT_CHARACTERS


def _without_text(error: Exception) -> str:
    return (failure := Failure.of(error)).trace or failure.message
