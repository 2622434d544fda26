"""The way of every request that runs the model: access, intake, documents, tagging, answer."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Asked, Failure, Result, with_entities
from sgtgeo.serving.http.access import check_access
from sgtgeo.serving.http.intake import Intake, parse_object
from sgtgeo.serving.http.lanes import Lanes, Unavailable
from sgtgeo.serving.http.limits import Limits

logger = logging.getLogger(__name__)

# Less than this is parsed and answered sooner than a thread could take it over.
_INLINE_BYTES = 64_000


@dataclass(frozen=True)
class Order:
    """What a route makes of a body: the documents to tag, and how to answer once they are."""

    documents: Sequence[Document]
    answer: Callable[[list[Document]], object]
    asked: Asked = Asked()  # noqa: RUF009 (it is immutable)


class Service:
    """``version`` names the model, for clients that keep its results."""

    def __init__(self, lanes: Lanes, limits: Limits, token: str | None, version: str) -> None:
        self.lanes, self.token, self.version = lanes, token, version
        self._limits, self._intake = limits, Intake(limits)

    async def handle(self, request: Request, example: str, read: Callable[[dict[str, Any]], Order]) -> Response:
        """Answer a request whose body looks like ``example``. An ``SgtgeoError`` from ``read`` becomes a 422."""
        try:
            check_access(request, self.token)
            async with self._intake.admitted(request) as body:

                async def run(step: Callable[[], Any]) -> Any:
                    return step() if len(body) < _INLINE_BYTES else await asyncio.to_thread(step)

                order = await run(lambda: read(parse_object(body, example)))
                results = await self._tag(request, order)
                return Response(await run(lambda: _answer(order, results)), media_type="application/json")
        except HTTPException:
            raise
        except SgtgeoError as error:
            # A message may quote a lone surrogate, which has no UTF-8 form.
            raise HTTPException(422, str(error).encode(errors="backslashreplace").decode()) from None
        except RecursionError:
            raise HTTPException(400, "the JSON is nested too deep. Flatten it.") from None
        except ClientDisconnect:
            return Response(status_code=400)
        except Unavailable:
            raise HTTPException(503, "the model's process has ended. Try again.", {"Retry-After": "10"}) from None
        # uvicorn would log the exception's message, which may quote the request.
        except Exception as error:
            raise _fault(Failure.of(error)) from None

    def listed(self, fields: dict[str, Any], key: str, example: str) -> list[Any]:
        """The list of a body's records, within ``max_documents``."""
        if not isinstance(records := fields.get(key), list):
            raise SgtgeoError(f"the body has no list {key!r}. Send {example}.")
        if len(records) > self._limits.max_documents:
            raise HTTPException(
                413,
                f"{len(records):,} {key} are over the limit of {self._limits.max_documents:,}. "
                "Send fewer at a time, or raise --max-documents.",
            )
        return records

    async def _tag(self, request: Request, order: Order) -> list[Result]:
        """Gives up when the client does, so that retries after timeouts do not pile up."""
        tagging = asyncio.create_task(self.lanes.tag(order.documents, order.asked))
        leaving = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([tagging, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not tagging.done():
                raise ClientDisconnect
            return tagging.result()
        finally:
            tagging.cancel()
            leaving.cancel()


def _answer(order: Order, results: list[Result]) -> str:
    tagged = []
    for number, (document, result) in enumerate(zip(order.documents, results, strict=True), 1):
        if isinstance(result, Failure):
            raise _fault(result) if result.trace else SgtgeoError(f"record {number}: {result.message}")
        tagged.append(with_entities(document, result))
    return json.dumps(order.answer(tagged), separators=(",", ":"))


def _fault(failure: Failure) -> HTTPException:
    logger.error("a request failed: %s", " ".join(failure.trace.split()))
    return HTTPException(500, "the server failed on this request. Its log says where.")
