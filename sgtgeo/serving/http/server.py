"""Listening, and stopping."""

import asyncio
import json
import logging
import signal
import socket
import zlib
from contextlib import closing
from functools import partial

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.http.access import is_loopback
from sgtgeo.serving.http.app import build_app
from sgtgeo.serving.http.limits import Limits
from sgtgeo.serving.http.scheduler import Scheduler
from sgtgeo.serving.http.service import Service
from sgtgeo.serving.replicas import ProcessReplica
from sgtgeo.serving.spec import ModelSpec

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 10
# A process may usually have 1,024 open files, and a new replica needs some.
_MOST_CONNECTIONS = 900


class _Connection(H11Protocol):
    """uvicorn closes a connection that is silent after an answer, but not one that never ends a request's headers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._active_at, self._unsent = self.loop.time(), 0
        if (excess := len(self.connections) - _MOST_CONNECTIONS) > 0:
            idle = [c for c in self.connections if isinstance(c, _Connection) and not (c._is_busy() or c._unsent)]
            for connection in sorted(idle, key=lambda c: c._active_at)[:excess]:
                connection.transport.abort()
        self._watch()

    def on_response_complete(self) -> None:
        self._active_at, self._unsent = self.loop.time(), self.transport.get_write_buffer_size()
        super().on_response_complete()

    def _is_busy(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _watch(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        if self._is_busy() or unsent != self._unsent:
            self._active_at, self._unsent = self.loop.time(), unsent
        # A client that reads slowly takes its answer in bursts.
        if self.loop.time() - self._active_at >= _IDLE_SECONDS * (6 if unsent else 1):
            self.transport.abort()
        elif self in self.connections:
            self.loop.call_later(_IDLE_SECONDS / 4, self._watch)


def serve(spec: ModelSpec, host: str, port: int, token: str | None, limits: Limits) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests that were accepted. Port 0 is any free one."""
    if token is not None and not (token.isascii() and token.isprintable()):
        raise SgtgeoError("SGTGEO_TOKEN has characters that a header can't carry. Use printable ASCII.")
    with _listen(host, port, token) as listener, closing(Scheduler(partial(ProcessReplica, spec))) as scheduler:
        server = make_server(Service(scheduler, limits, token, _version(spec)))
        address, port = listener.getsockname()[:2]
        # uvicorn raises the signal again once it has finished. A stop that was asked for is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        logger.info("serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        server.run([listener])


def make_server(service: Service) -> uvicorn.Server:
    # A burst of connections can use up the files until the idle ones are closed, and each would log a traceback.
    logging.getLogger("asyncio").addFilter(lambda record: "out of system resource" not in str(record.msg))
    # An access log would show what a client puts in the query string.
    config = uvicorn.Config(
        build_app(service), http=_Connection, access_log=False, log_config=None, log_level="warning", ws="none"
    )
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


def _version(spec: ModelSpec) -> str:
    changes = [f"{name}={value}" for name, value in sorted(spec.settings.items())]
    if spec.names:
        changes.append(f"names={zlib.crc32(json.dumps(spec.names).encode()):08x}")
    return " ".join([f"sgtgeo-{spec.fingerprint[:12]}", *changes])
