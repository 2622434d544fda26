"""``sgtgeo serve``."""

import os
from typing import Annotated, Any

import typer

from sgtgeo.cli.libraries import require, set_up_process
from sgtgeo.cli.options import Assignments, Device, Model, Names, Patterns, assigned
from sgtgeo.serving.http.limits import Limits
from sgtgeo.serving.spec import ModelSpec


def _limit(name: str, help: str) -> Any:
    return typer.Option(name, metavar="N", help=help, rich_help_panel="Limits")


def serve(
    model: Model,
    host: Annotated[
        str, typer.Option("--host", metavar="H", help="Any address but loopback needs a token in SGTGEO_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", metavar="P", min=0, max=65535, help="0 is any free port.")] = 8000,
    device: Device = None,
    assignments: Assignments = None,
    names: Names = None,
    patterns: Patterns = None,
    max_request_bytes: Annotated[
        int, _limit("--max-request-bytes", "Refuse a larger body.")
    ] = Limits.max_request_bytes,
    max_documents: Annotated[int, _limit("--max-documents", "Refuse a request with more.")] = Limits.max_documents,
    max_waiting_bytes: Annotated[
        int, _limit("--max-waiting-bytes", "Answer 503 while this much is waiting.")
    ] = Limits.max_waiting_bytes,
    max_upload_seconds: Annotated[
        float, _limit("--max-upload-seconds", "Give up on a body that takes longer.")
    ] = Limits.max_upload_seconds,
) -> None:
    """Serve the model over HTTP: POST /tag, a page to try it on, and a Label Studio back end."""
    require("serve", "sgtgeo serve", "fastapi", "uvicorn")
    from sgtgeo.serving.http import server

    limits = Limits(
        max_request_bytes=max_request_bytes,
        max_documents=max_documents,
        max_waiting_bytes=max_waiting_bytes,
        max_upload_seconds=max_upload_seconds,
    )
    spec = ModelSpec.of(
        model, device=device, settings=assigned(assignments), names=names, patterns=patterns, set_up=set_up_process
    )
    server.serve(spec, host, port, os.environ.get("SGTGEO_TOKEN", "").strip() or None, limits)
