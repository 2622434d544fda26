"""The routes ``/tag`` and ``/health``, and the application that holds all routes."""

from typing import Any, Literal

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel

from sgtgeo import __version__
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Options
from sgtgeo.serving.http import label_studio, page
from sgtgeo.serving.http.service import Body, GuardedRoute, Service, all_tagged, answer, aside


class Record(BaseModel, extra="allow"):
    """Other fields, such as `id`, come back as they were. `sentences` and `words` may give [start, end] pairs."""

    text: str


class Records(Body, extra="forbid"):
    example = '{"documents": [{"text": "Ada left."}]}'
    documents: list[Record]


class Entity(BaseModel):
    """Offsets count code points, and `end` is exclusive."""

    start: int
    end: int
    label: str
    text: str
    score: float
    group: int


class TaggedRecord(Record):
    entities: list[Entity]
    label_source: Literal["model"]


class TaggedRecords(BaseModel):
    documents: list[TaggedRecord]


class Refusal(BaseModel):
    detail: str


def build_app(service: Service) -> FastAPI:
    refusals: Any = {"4XX": {"model": Refusal}, "5XX": {"model": Refusal}}
    # FastAPI's pages of documentation load their scripts from the network, and its telemetry logs quote requests.
    app = FastAPI(
        title="sgtgeo",
        version=__version__,
        responses=refusals,
        docs_url=None,
        redoc_url=None,
        telemetry={"logs": False},
    )
    app.state.service, app.router.route_class = service, GuardedRoute

    @app.post("/tag", response_model=TaggedRecords)
    async def tag(body: Records, request: Request) -> Response:
        """Find the entities of each document."""
        service.check_count(body.documents, "documents")
        documents = await aside(request, lambda: [_document(*pair) for pair in enumerate(body.documents, 1)])
        results = await service.tag(request, documents, Options())
        return await answer(request, lambda: {"documents": [d.to_dict() for d in all_tagged(documents, results)]})

    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 while short documents can be tagged, whatever became of the long ones' worker. It needs no token."""
        if service.scheduler.is_broken:
            raise HTTPException(503, "the model could not be loaded again. The server's log says why.")
        return {"status": "UP"}

    app.include_router(page.routes(service))
    app.include_router(label_studio.routes(service))
    return app


def _document(number: int, record: Record) -> Document:
    try:
        # As in `predict`, annotations are not read, so faulty ones do no harm.
        return Document.from_dict({**(record.model_extra or {}), "text": record.text, "entities": None})
    except SgtgeoError as error:
        raise SgtgeoError(f"record {number}: {error}") from None
