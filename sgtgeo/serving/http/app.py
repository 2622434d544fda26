"""The routes ``/tag`` and ``/health``, their OpenAPI description, and the application that holds all routes."""

from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

from sgtgeo import __version__
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.http import label_studio, page
from sgtgeo.serving.http.service import Order, Service

_EXAMPLE = '{"documents": [{"text": "Ada left."}]}'
_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "The server has no token, and the request is not from localhost.",
    408: "The body took too long to arrive.",
    413: "The body is too large, or has too many documents.",
    415: "The body is compressed.",
    422: "The body has the wrong shape, or a document can't be tagged.",
    503: "The server is overloaded. Try again after the seconds in Retry-After.",
}


def build_app(service: Service) -> FastAPI:
    # FastAPI's pages of documentation load their scripts from the network, and its telemetry logs quote requests.
    app = FastAPI(title="sgtgeo", version=__version__, docs_url=None, redoc_url=None, telemetry={"logs": False})

    def read(fields: dict[str, Any]) -> Order:
        records = service.listed(fields, "documents", _EXAMPLE)
        if unknown := fields.keys() - {"documents"}:
            raise SgtgeoError(f"the body has the unknown field {min(unknown)[:60]!r}. Send only 'documents'.")
        documents = [_document(number, record) for number, record in enumerate(records, 1)]
        return Order(documents, lambda tagged: {"documents": [document.to_dict() for document in tagged]})

    @app.post("/tag", openapi_extra=_tag_description())
    async def tag(request: Request) -> Response:
        """Find the entities of each document. Its other fields come back with it."""
        return await service.handle(request, _EXAMPLE, read)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 once the model is loaded. It needs no token."""
        if service.lanes.is_broken:
            raise HTTPException(503, "the model could not be loaded again. The server's log says why.")
        return {"status": "UP"}

    app.include_router(page.routes(service))
    app.include_router(label_studio.routes(service))
    return app


def _document(number: int, record: object) -> Document:
    try:
        # As in `predict`, annotations are not read, so faulty ones do no harm.
        return Document.from_dict(record | {"entities": None} if isinstance(record, dict) else {})
    except SgtgeoError as error:
        raise SgtgeoError(f"record {number}: {error}") from None


def _tag_description() -> dict[str, Any]:
    def shape(required: list[str], **properties: Any) -> dict[str, Any]:
        typed = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
        return {"type": "object", "required": required, "properties": typed}

    def list_of(item: dict[str, Any]) -> dict[str, Any]:
        return {"type": "array", "items": item}

    def content(schema: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    ranges = list_of(list_of({"type": "integer"}) | {"minItems": 2, "maxItems": 2})
    given = {"id": "string", "text": "string", "sentences": ranges, "words": ranges}
    found = {"start": "integer", "end": "integer", "label": "string", "text": "string", "score": "number"}
    entities = list_of(shape(list(found), **found) | {"description": "Offsets count code points; end is exclusive."})
    tagged = shape(["text", "entities"], **given, entities=entities)
    refusal = content(shape(["detail"], detail="string"))
    return {
        "requestBody": {"required": True} | content(shape(["documents"], documents=list_of(shape(["text"], **given)))),
        "responses": {"200": content(shape(["documents"], documents=list_of(tagged)))}
        | {str(status): {"description": meaning} | refusal for status, meaning in _REFUSALS.items()},
    }
