"""Who may call: whoever has the token, or without one, programs on this machine."""

import hmac
from base64 import b64decode
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request


def is_loopback(host: str | None) -> bool:
    """Whether an address, or the name ``localhost``, can only mean this machine."""
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def check_access(request: Request, token: str | None) -> None:
    """Raises 401 or 403."""
    if token is not None:
        if not hmac.compare_digest(offered := _offered(request.headers.get("authorization", "")), token.encode()):
            cause = "the token is wrong" if offered else "this needs the server's token"
            message = f"{cause}. Send the header 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return
    # Any web page that the user opens can send to loopback, also under its own name by pointing that name here.
    host, origin = request.headers.get("host", "localhost"), request.headers.get("origin")
    with suppress(ValueError):
        if is_loopback(urlsplit(f"//{host}").hostname) and (origin is None or urlsplit(origin).netloc == host):
            return
    raise HTTPException(403, "without a token, only localhost and its own page are served. Set SGTGEO_TOKEN.")


def _offered(authorization: str) -> bytes:
    """A bearer token, or the password of basic authentication, which is all that Label Studio can send."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
