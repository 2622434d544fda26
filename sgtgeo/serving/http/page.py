"""The page at ``/``, on which one tries the model, and the route that it calls."""

from base64 import b64encode
from hashlib import sha256
from string import Template
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from sgtgeo.document import Document
from sgtgeo.serving.batches import Options
from sgtgeo.serving.http.service import Body, GuardedRoute, Service, all_tagged, answer
from sgtgeo.text.spelling import name_of
from sgtgeo.view import fragment
from sgtgeo.view.layout import asset

_LOWEST_THRESHOLD = 0.05


class _Text(Body):
    example = '{"text": "Ada left."}'
    text: str


def routes(service: Service) -> APIRouter:
    router = APIRouter(include_in_schema=False, route_class=GuardedRoute)
    thresholds = set(service.scheduler.info.thresholds.values())
    # Decoding takes the surest spans first, so any higher threshold gives a part of these entities. That does not
    # hold if the types differ in theirs.
    has_slider = len(thresholds) == 1
    options = Options(attention=True, threshold=min(_LOWEST_THRESHOLD, *thresholds) if has_slider else None)
    script = asset("view.js") + asset("page.js", __package__)
    html = Template(asset("page.html", __package__)).substitute(
        style=asset("view.css"),
        script=script,
        lowest=options.threshold or 0,
        threshold=min(thresholds),
        slider="" if has_slider else "hidden",
        token_field="" if service.token else "hidden",
    )
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; frame-ancestors 'none'; "
        f"form-action 'none'; script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    )

    @router.get("/")
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    @router.post("/view")
    async def view(body: _Text, request: Request) -> Response:
        documents = [Document(body.text)]
        results = await service.tag(request, documents, options)
        return await answer(request, lambda: _drawn(*all_tagged(documents, results)))

    return router


def _drawn(document: Document) -> dict[str, Any]:
    """``mentions`` are in the order of the marks' ``data-mention``. Twins, of any type, have the same ``name``."""
    mentions = [{"label": e.label, "score": e.score, "name": name_of(e.text)} for e in document.entities]
    return {"html": fragment(document), "mentions": mentions}
