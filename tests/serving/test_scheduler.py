"""Which documents share a batch, and who waits for whom."""

import asyncio

import pytest

from sgtgeo import Document
from sgtgeo.serving.batches import Options
from sgtgeo.serving.http.scheduler import LONG_DOCUMENT_CHARACTERS, Scheduler
from tests.serving.client import Held
from tests.tiny import corpus


@pytest.fixture
def held(replica):
    return Held(replica)


@pytest.fixture
def behind(held):
    """Makes requests while the replica is busy with ``first``, and returns their tasks once it is free to go on."""
    scheduler = Scheduler(lambda: held)

    async def behind(first, *requests, options=()):
        def start(texts, options=Options()):  # noqa: B008
            return asyncio.create_task(scheduler.tag(list(map(Document, texts)), options))

        tasks = [start(first)]
        await asyncio.to_thread(held.holding.wait)
        tasks += map(start, requests, options) if options else map(start, requests)
        for _ in range(5):
            await asyncio.sleep(0)
        return tasks

    yield behind
    scheduler.close()


def test_requests_that_wait_together_share_a_batch_and_get_their_own_results(held, behind, tagger):
    texts = [document.text for document in corpus(5)]

    async def scenario():
        tasks = await behind(["HOLD"], texts[:3], texts[3:4], [], texts[4:])
        held.go.set()
        return await asyncio.gather(*tasks[1:])

    results = [[entity.key for entity in found] for request in asyncio.run(scenario()) for found in request]
    assert results == [[entity.key for entity in document.entities] for document in tagger.predict(texts)]
    assert held.batches[1:] == [[texts[index] for index in (0, 3, 4, 1, 2)]]


def test_a_request_of_many_documents_lets_a_short_one_into_the_next_batch(held, behind):
    async def scenario():
        tasks = await behind(["HOLD", *[" " * 5_000] * 40], ["Anja left."])
        held.go.set()
        await asyncio.gather(*tasks)

    asyncio.run(scenario())
    assert "Anja left." in held.batches[1]
    assert len(held.batches) > 5


def test_a_long_document_holds_up_no_short_one(held, behind):
    async def scenario():
        long, short = await behind(["Dov left.", "HOLD" + " " * LONG_DOCUMENT_CHARACTERS, "Pell left."], ["Anja left."])
        assert [entity.text for entity in (await short)[0]] == ["Anja"]
        assert not long.done()
        held.go.set()
        first, _, last = await long
        assert (first[0].text, last[0].text) == ("Dov", "Pell")

    asyncio.run(scenario())


def test_other_options_get_another_batch_and_a_cancelled_request_none(held, behind):
    async def scenario():
        options = [Options(), Options(attention=True), Options(), Options()]
        *tasks, cancelled = await behind(["HOLD"], ["a"], ["b"], ["c"], ["d"], options=options)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        held.go.set()
        await asyncio.gather(*tasks)

    asyncio.run(scenario())
    assert held.batches[1:] == [["a", "c"], ["b"]]
