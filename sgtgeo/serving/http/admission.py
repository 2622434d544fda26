"""Admission control: a body's size, the time that it takes to arrive, and the room for it."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request

from sgtgeo.serving.http.limits import Limits

_SMALL_BYTES = 64_000


class Admission:
    """Small and large requests each have ``max_waiting_bytes`` of room, so that neither kind shuts the other out."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held: Counter[bool] = Counter()

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[bytes]:
        """The request's body, which takes up room until the block ends. Raises 408, 413, 415 or 503."""
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "the body is compressed. Send plain JSON.")
        seconds, body, claim = self._limits.max_upload_seconds, bytearray(), 0
        try:
            claim = self._claim(announced := int(request.headers.get("content-length", 0)), claim)
            try:
                async with asyncio.timeout(seconds):
                    async for piece in request.stream():
                        body += piece
                        if len(body) > announced:
                            claim = self._claim(len(body), claim)
            except TimeoutError:
                message = f"the body took over {seconds:g} seconds to arrive, which is --max-upload-seconds."
                raise HTTPException(408, message, {"Connection": "close"}) from None
            yield bytes(body)
        finally:
            self._held[claim > _SMALL_BYTES] -= claim

    def _claim(self, size: int, before: int) -> int:
        """Exchange the claim ``before`` for one that covers ``size``. If this raises, the old one stands."""
        if size > self._limits.max_request_bytes:
            raise HTTPException(
                413,
                f"the body is over {self._limits.max_request_bytes:,} bytes. "
                "Send fewer documents at a time, or raise --max-request-bytes.",
            )
        # That a small request counts in full also bounds their number.
        claim, is_large, was_large = max(size, _SMALL_BYTES), size > _SMALL_BYTES, before > _SMALL_BYTES
        others = self._held[is_large] - (before if is_large == was_large else 0)
        if others and others + claim > self._limits.max_waiting_bytes:
            raise HTTPException(503, "too many requests are waiting. Try again shortly.", {"Retry-After": "1"})
        self._held[was_large] -= before
        self._held[is_large] += claim
        return claim
