"""The routes of a Label Studio ML back end.

They follow ``label_studio_ml/api.py`` of HumanSignal/label-studio-ml-backend, and what ``label_studio/ml/`` of
HumanSignal/label-studio sends and reads. ``/health`` and ``/`` are among the server's own.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import ParseError, fromstring
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.batches import Failure, Options
from sgtgeo.serving.http.access import check_access
from sgtgeo.serving.http.service import Body, GuardedRoute, Handler, Service, answer, tagged

logger = logging.getLogger(__name__)

_SECONDS_OF_SILENCE = 20
# Where Label Studio keeps the lines of an imported text file, whatever the project calls its field.
_UNNAMED_FIELD = "$undefined$"


@dataclass(frozen=True)
class Target:
    """Where marks go in a project: a ``<Text>``, its field, and for each type its ``<Labels>`` and its label."""

    text_name: str
    field: str
    labels: dict[str, tuple[str, str]]


class Setup(Body):
    example = '{"schema": "<View>...</View>"}'
    interface: str = Field(alias="schema")


class Tasks(Body):
    example = '{"tasks": [{"data": {"text": "Ada left."}}], "label_config": "<View>...</View>"}'
    tasks: list[Any]
    label_config: str


class _KeptAliveRoute(GuardedRoute):
    """Label Studio gives up after 100 seconds of silence, so a slow answer begins with spaces, which JSON allows."""

    async def respond(self, request: Request, handler: Handler) -> Response:
        work = asyncio.create_task(super().respond(request, handler))

        async def pieces() -> AsyncIterator[bytes | memoryview]:
            while not work.done():
                yield b" "
                await asyncio.wait([work], timeout=_SECONDS_OF_SILENCE)
            try:
                yield work.result().body
            except HTTPException as error:
                yield json.dumps({"detail": error.detail}).encode()

        await asyncio.wait([work], timeout=_SECONDS_OF_SILENCE)
        return work.result() if work.done() else _Stream(pieces(), media_type="application/json")


class _Stream(StreamingResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Without ``receive``, from which the route still reads."""
        await self.stream_response(send)


def routes(service: Service) -> APIRouter:
    router, types = APIRouter(tags=["Label Studio"], route_class=_KeptAliveRoute), service.scheduler.info.labels
    reported: set[str] = set()

    @router.post("/setup")
    async def setup(body: Setup) -> dict[str, str]:
        """Check that a project's labelling interface can show the model's marks, and name the model's version."""
        # Label Studio calls this before each prediction.
        if absent := set(types) - find_target(body.interface, types).labels.keys() - reported:
            reported.update(absent)
            logger.warning(
                "a Label Studio project has no label for, and gets no marks of: %s", ", ".join(sorted(absent))
            )
        return {"model_version": service.version}

    @router.post("/predict")
    async def predict(body: Tasks, request: Request) -> Response:
        """One prediction for each task, or in its place an `error`, which Label Studio logs and passes over."""
        service.check_count(body.tasks, "tasks")
        target = find_target(body.label_config, types)
        texts = [_text(task, target.field) for task in body.tasks]
        documents = [Document(text or "") for text in texts]
        results = await service.tag(request, documents, Options())

        def predictions() -> Iterator[dict[str, Any]]:
            for number, (text, document, result) in enumerate(zip(texts, documents, results, strict=True), 1):
                try:
                    found = result if text is not None else Failure(f"no text in data.{target.field}.")
                    yield _prediction(tagged(f"task {number}", document, found), target, service.version)
                except HTTPException as error:
                    yield {"error": error.detail}

        return await answer(request, lambda: {"results": list(predictions())})

    @router.post("/webhook")
    async def webhook() -> dict[str, str]:
        """Label Studio reports its events here, with no token. They are not read: the server does not train."""
        return {"status": "ignored"}

    @router.get("/metrics")
    async def metrics(request: Request) -> dict[str, str]:
        """Empty, as in Label Studio's own back end."""
        check_access(request, service.token)
        return {}

    return router


def find_target(configuration: str, types: Sequence[str]) -> Target:
    """The ``<Text>`` of a labelling interface whose labels cover the most of ``types``."""
    try:
        view = fromstring(configuration)
    except (ParseError, ValueError) as error:
        raise SgtgeoError(f"the labelling interface is not plain XML: {error}. Correct it.") from None
    texts = [
        text
        for text in view.iter("Text")
        if text.get("value", "").startswith("$") and text.get("valueType", "text").lower() == "text"
    ]
    if not texts:
        raise SgtgeoError('the labelling interface has no <Text value="$field"> whose field holds the text. Add one.')
    best = max((_target(view, text, types) for text in texts), key=lambda target: len(target.labels))
    if not best.labels:
        raise SgtgeoError(
            f"no <Label> of the text is one of the model's types: {', '.join(types)}. "
            'Rename the labels, or add predicted_values="TYPE" to them.'
        )
    return best


def _target(view: Element, text: Element, types: Sequence[str]) -> Target:
    places: dict[str, tuple[str, str]] = {}
    for control in view.iter("Labels"):
        if text.get("name", "") in map(str.strip, control.get("toName", "").split(",")):
            for label in control.iter("Label"):
                place = control.get("name", ""), label.get("alias") or label.get("value", "")
                for name in (label.get("value", ""), place[1], *label.get("predicted_values", "").split(",")):
                    places.setdefault(name.strip(), place)
    folded = {name.casefold(): place for name, place in places.items()}
    labels = {name: found for name in types if (found := places.get(name) or folded.get(name.casefold()))}
    return Target(text.get("name", ""), text.get("value", "")[1:], labels)


def _text(task: object, field: str) -> str | None:
    data = task.get("data") if isinstance(task, dict) else None
    value = data
    for key in [field] if isinstance(data, dict) and field in data else field.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None and isinstance(data, dict):
        value = data.get(_UNNAMED_FIELD)
    # A cell of an imported table may hold only a number.
    return str(value) if type(value) in (str, int, float) else None


def _prediction(document: Document, target: Target, version: str) -> dict[str, Any]:
    """Its score is that of its least sure mark, so that sorting by score puts doubtful tasks first."""
    entities = [entity for entity in document.entities if entity.label in target.labels]
    regions = [
        {
            "id": f"e{number}",
            "from_name": target.labels[entity.label][0],
            "to_name": target.text_name,
            "type": "labels",
            "score": entity.score,
            "value": {
                "start": entity.start,
                "end": entity.end,
                "text": entity.text,
                "labels": [target.labels[entity.label][1]],
            },
        }
        for number, entity in enumerate(entities)
    ]
    score = min((entity.score for entity in entities if entity.score is not None), default=None)
    return {"model_version": version, "score": score, "result": regions}
