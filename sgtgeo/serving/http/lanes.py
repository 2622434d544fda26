"""From requests to batches, so that those that wait together are tagged together and a long one delays no other."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sgtgeo.document import Document
from sgtgeo.serving.batches import Asked, Failure, Result, weight
from sgtgeo.serving.workers import Worker, WorkerLost

logger = logging.getLogger(__name__)

# A short request waits for two batches at most, so they are no larger than the hardware needs.
_CPU_BATCH_CHARACTERS, _GPU_BATCH_CHARACTERS = 20_000, 64_000
LONG_DOCUMENT_CHARACTERS = 50_000


class Unavailable(Exception):
    """The model's process has ended, and a new one could not be started or ended too."""


@dataclass(eq=False)
class _Request:
    documents: Sequence[Document]
    asked: Asked
    answer: asyncio.Future[list[Result]]
    taken: int = 0
    results: list[Result] = field(default_factory=list)


class Lane:
    """One worker and the requests that wait for it. A batch takes a document from each of them in turn."""

    def __init__(self, start: Callable[[], Worker], batch_characters: int, worker: Worker | None = None) -> None:
        """``start`` makes a worker when there is none, or when it has been lost."""
        self._start, self._batch_characters, self._worker = start, batch_characters, worker
        self._waiting: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._running: asyncio.Task[None] | None = None
        self._is_closed = False
        self.is_broken = False

    async def tag(self, documents: Sequence[Document], asked: Asked) -> list[Result]:
        """A result for each document. Cancelling this drops those that are not yet in a batch."""
        if not documents:
            return []
        request = _Request(documents, asked, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return await request.answer

    def close(self) -> None:
        self._is_closed = True
        if self._worker:
            self._worker.close()
        self._thread.shutdown()

    async def _run(self) -> None:
        while batch := self._next_batch():
            owners, documents = zip(*batch, strict=True)
            try:
                call = self._thread.submit(self._tag, documents, owners[0].asked)
                results = await asyncio.wrap_future(call)
            except Exception as error:
                failure = Failure.of(error)
                logger.error("the model is not available: %s", failure.trace or failure.message)
                self.is_broken = not isinstance(error, WorkerLost)
                for owner in owners:
                    if not owner.answer.done():
                        owner.answer.set_exception(Unavailable())
                continue
            self.is_broken = False
            for owner, result in zip(owners, results, strict=True):
                owner.results.append(result)
                if len(owner.results) == len(owner.documents) and not owner.answer.done():
                    owner.answer.set_result(owner.results)

    def _next_batch(self) -> list[tuple[_Request, Document]]:
        batch: list[tuple[_Request, Document]] = []
        passed_over, filled = [], 0
        while self._waiting and filled < self._batch_characters:
            request = self._waiting.popleft()
            if request.answer.done():
                continue
            if batch and request.asked != batch[0][0].asked:
                passed_over.append(request)
                continue
            batch.append((request, request.documents[request.taken]))
            filled += weight(batch[-1][1])
            request.taken += 1
            if request.taken < len(request.documents):
                self._waiting.append(request)
        self._waiting.extendleft(reversed(passed_over))
        return batch

    def _tag(self, documents: Sequence[Document], asked: Asked) -> list[Result]:
        """Twice if need be, since the worker may have been lost while it was idle."""
        try:
            return self._try(documents, asked)
        except WorkerLost as error:
            if self._is_closed:
                raise
            logger.warning("%s Starting another.", error)
            return self._try(documents, asked)

    def _try(self, documents: Sequence[Document], asked: Asked) -> list[Result]:
        self._worker = self._worker or self._start()
        try:
            return self._worker.tag(documents, asked)
        except Exception:
            self._worker.close()
            self._worker = None
            raise


class Lanes:
    """A document is tagged in one piece, so long ones get a worker of their own. It starts with the first of them."""

    def __init__(self, start: Callable[[], Worker]) -> None:
        """Returns once the model is loaded."""
        first = start()
        try:
            self.facts = first.facts
        except BaseException:
            first.close()
            raise
        characters = _GPU_BATCH_CHARACTERS if self.facts.on_gpu else _CPU_BATCH_CHARACTERS
        self._short, self._long = Lane(start, characters, first), Lane(start, 1)

    @property
    def is_broken(self) -> bool:
        """Whether the model could not be loaded again for short documents. Nothing else makes a server useless."""
        return self._short.is_broken

    async def tag(self, documents: Sequence[Document], asked: Asked) -> list[Result]:
        """A result for each document, in order.

        Raises:
            Unavailable: See there.
        """
        lanes = [self._long if len(document.text) > LONG_DOCUMENT_CHARACTERS else self._short for document in documents]
        shares = {
            lane: asyncio.create_task(
                lane.tag([d for d, its in zip(documents, lanes, strict=True) if its is lane], asked)
            )
            for lane in set(lanes)
        }
        try:
            results = dict(zip(shares, map(iter, await asyncio.gather(*shares.values())), strict=True))
        finally:
            for share in shares.values():
                share.cancel()
        return [next(results[lane]) for lane in lanes]

    def close(self) -> None:
        self._short.close()
        self._long.close()
