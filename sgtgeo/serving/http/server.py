"""Listening, and stopping."""

import json
import logging
import signal
import socket
import zlib
from contextlib import closing
from functools import partial

import uvicorn

from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.http.access import is_loopback
from sgtgeo.serving.http.app import build_app
from sgtgeo.serving.http.lanes import Lanes
from sgtgeo.serving.http.limits import Limits
from sgtgeo.serving.http.service import Service
from sgtgeo.serving.recipe import Recipe
from sgtgeo.serving.workers import ProcessWorker

logger = logging.getLogger(__name__)


def serve(recipe: Recipe, host: str, port: int, token: str | None, limits: Limits) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests that were accepted. Port 0 is any free one."""
    if token is not None and not (token.isascii() and token.isprintable()):
        raise SgtgeoError("SGTGEO_TOKEN has characters that a header can't carry. Use printable ASCII.")
    with _listen(host, port, token) as listener, closing(Lanes(partial(ProcessWorker, recipe))) as lanes:
        server = make_server(Service(lanes, limits, token, _version(recipe)))
        address, port = listener.getsockname()[:2]
        # uvicorn raises the signal again once it has finished. A stop that was asked for is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        logger.info("serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        server.run([listener])


def make_server(service: Service) -> uvicorn.Server:
    # An access log would show what a client puts in the query string.
    config = uvicorn.Config(build_app(service), access_log=False, log_config=None, log_level="warning", ws="none")
    return uvicorn.Server(config)


def _listen(host: str, port: int, token: str | None) -> socket.socket:
    """Before the model loads, so that a mistake shows at once. Early clients wait until it has."""
    try:
        # Where a name has both kinds of address, more clients reach IPv4.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        if token is None and not is_loopback(str(address[0])):
            raise SgtgeoError(
                f"--host {host}: other machines could call. Set a token in SGTGEO_TOKEN, or leave it out."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise SgtgeoError(f"can't listen on {host}:{port}: {cause}. Choose another --host or --port.") from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _version(recipe: Recipe) -> str:
    changes = [f"{name}={value}" for name, value in sorted(recipe.settings.items())]
    if recipe.names:
        changes.append(f"names={zlib.crc32(json.dumps(recipe.names).encode()):08x}")
    return " ".join([f"sgtgeo-{recipe.fingerprint[:12]}", *changes])
