"""The page at ``/``, on which one tries the model, and the route that it calls."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Asked
from sgtgeo.serving.http.service import Order, Service
from sgtgeo.view import fragment

_EXAMPLE = '{"text": "Ada left."}'
_LOWEST_THRESHOLD = 0.05


def routes(service: Service) -> APIRouter:
    router, thresholds = APIRouter(include_in_schema=False), set(service.lanes.facts.thresholds.values())
    # Decoding takes the surest spans first, so any higher threshold gives a part of these entities. That does not
    # hold if the types differ in theirs.
    has_slider = len(thresholds) == 1
    asked = Asked(attention=True, threshold=min(_LOWEST_THRESHOLD, *thresholds) if has_slider else None)
    script = _asset("sgtgeo.view", "view.js") + _asset(__package__, "page.js")
    html = Template(_asset(__package__, "page.html")).substitute(
        style=_asset("sgtgeo.view", "view.css"),
        script=script,
        lowest=asked.threshold or 0,
        threshold=min(thresholds),
        slider="" if has_slider else "hidden",
        token_field="" if service.token else "hidden",
    )
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; frame-ancestors 'none'; "
        f"form-action 'none'; script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    )

    def read(fields: dict[str, Any]) -> Order:
        if not isinstance(fields.get("text"), str):
            raise SgtgeoError(f"the body has no text. Send {_EXAMPLE}.")
        return Order([Document(fields["text"])], lambda tagged: _drawn(tagged[0]), asked)

    @router.get("/")
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    @router.post("/view")
    async def view(request: Request) -> Response:
        return await service.handle(request, _EXAMPLE, read)

    return router


def _drawn(document: Document) -> dict[str, Any]:
    """``mentions`` are in the order of the marks' ``data-mention``. Twins have the same ``name``."""
    names = {entity.key: number for number, group in enumerate(document.groups()) for entity in group}
    mentions = [{"label": e.label, "score": e.score, "name": names[e.key]} for e in document.entities]
    return {"html": fragment(document), "mentions": mentions}


def _asset(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")
