"""The way of every request that runs the model: access, admission, JSON, tagging, answer."""

import asyncio
import json
import logging
from collections.abc import Callable, Coroutine, Sequence, Sized
from functools import partial
from typing import Any, ClassVar, TypeVar

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException as StarletteException
from starlette.requests import ClientDisconnect

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Failure, Options, Result, with_entities
from sgtgeo.serving.http.access import check_access
from sgtgeo.serving.http.admission import Admission
from sgtgeo.serving.http.limits import Limits
from sgtgeo.serving.http.scheduler import Results, Scheduler

logger = logging.getLogger(__name__)

_QUICK_BYTES = 8_000

T = TypeVar("T")
Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class Body(BaseModel):
    example: ClassVar[str]


class Service:
    """``version`` names the model, for clients that keep its results."""

    def __init__(self, scheduler: Scheduler, limits: Limits, token: str | None, version: str) -> None:
        self.scheduler, self.token, self.version = scheduler, token, version
        self._limits, self.admission = limits, Admission(limits)

    def check_count(self, records: Sized, noun: str) -> None:
        if len(records) > self._limits.max_documents:
            raise HTTPException(
                413,
                f"{len(records):,} {noun} are over the limit of {self._limits.max_documents:,}. "
                "Send fewer at a time, or raise --max-documents.",
            )

    async def tag(self, request: Request, documents: Sequence[Document], options: Options) -> Results:
        """Gives up when the client does, so that retries after timeouts do not pile up."""
        tagging = asyncio.create_task(self.scheduler.tag(documents, options))
        leaving = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([tagging, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not tagging.done():
                raise ClientDisconnect
            return tagging.result()
        finally:
            tagging.cancel()
            leaving.cancel()


class GuardedRoute(APIRoute):
    """If its function takes a ``body``, it checks access and limits before FastAPI reads, and refuses in one line."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        return partial(self.respond, handler=handler) if "body" in self.endpoint.__annotations__ else handler

    async def respond(self, request: Request, handler: Handler) -> Response:
        service, example = request.app.state.service, self.endpoint.__annotations__["body"].example
        try:
            check_access(request, service.token)
            async with service.admission.admitted(request) as body:
                return await handler(_Received(request, body, example))
        except StarletteException:
            raise
        except RequestValidationError as error:
            first = error.errors()[0]
            place = ", ".join(f"record {p + 1}" if isinstance(p, int) else repr(p[:60]) for p in first["loc"][1:])
            raise _refusal(f"{place or 'the body'}: {first['msg'].lower()}. Send {example}.") from None
        except SgtgeoError as error:
            raise _refusal(str(error)) from None
        except RecursionError:
            raise HTTPException(400, "the JSON is nested too deep. Flatten it.") from None
        except ClientDisconnect:
            return Response(status_code=400)
        # uvicorn would log the exception's message, which may quote the request.
        except Exception as error:
            raise _fault(Failure.of(error)) from None


class _Received(Request):
    """A request whose body has been read, and is JSON whatever its ``Content-Type`` says."""

    def __init__(self, request: Request, body: bytes, example: str) -> None:
        super().__init__({**request.scope, "headers": [(b"content-type", b"application/json")]}, request.receive)
        try:
            self._bytes, self._value = body, json.loads(body)
        except UnicodeDecodeError as error:
            raise HTTPException(400, f"byte {error.start} of the body is not UTF-8. Send JSON in UTF-8.") from None
        except ValueError as error:
            raise HTTPException(400, f"the body is not JSON: {error}. Send {example}.") from None

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> Any:
        return self._value


def tagged(name: str, document: Document, result: Result | None) -> Document:
    """The document with its entities. Raises 422, 500 or 503."""
    if result is None:
        raise HTTPException(503, "the model's process has ended. Try again.", {"Retry-After": "10"})
    if isinstance(result, Failure):
        raise _fault(result) if result.trace else _refusal(f"{name}: {result.message}")
    return with_entities(document, result)


def all_tagged(documents: Sequence[Document], results: Results) -> list[Document]:
    return [tagged(f"record {number}", *pair) for number, pair in enumerate(zip(documents, results, strict=True), 1)]


async def aside(request: Request, work: Callable[[], T]) -> T:
    """In a thread for a large request, which would hold up the others. For a small one that costs more than it does."""
    return await asyncio.to_thread(work) if len(await request.body()) > _QUICK_BYTES else work()


async def answer(request: Request, make: Callable[[], object]) -> Response:
    """In ASCII, since a text may hold a lone surrogate."""
    body = await aside(request, lambda: json.dumps(make(), separators=(",", ":")))
    return Response(body, media_type="application/json")


def _refusal(message: str) -> HTTPException:
    return HTTPException(422, message.encode(errors="backslashreplace").decode())


def _fault(failure: Failure) -> HTTPException:
    logger.error("a request failed: %s", " ".join(failure.trace.split()))
    return HTTPException(500, "the server failed on this request. Its log says where.")
