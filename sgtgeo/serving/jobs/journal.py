"""What a job has found so far, a line for each batch.

It holds no documents. A job that goes on reads those again and writes its output anew, so that any format can be
resumed, and gets the bytes of an unbroken run.
"""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from sgtgeo.document import Document, Entity
from sgtgeo.entities.messages import discreet
from sgtgeo.serving.batches import Failure, Result

_FIELDS = [field.name for field in fields(Entity) if field.name not in ("text", "fragments")]


class Journal:
    """A line is a checksum, the number of documents, and their results in JSON."""

    def __init__(self, path: Path, *, quotes: bool = True) -> None:
        """Without ``quotes``, a failure's message is stored with nothing of its document."""
        self._quotes = quotes
        self._path = path
        self.unmatched: list[Document] = []

    def replay(self, documents: Iterator[Document]) -> Iterator[tuple[list[Document], list[Result]]]:
        """The finished batches of ``documents``, with their results.

        The journal is cut off at a line that is torn, or that was written for other texts. The documents that were
        taken to find that out are left in ``unmatched``.
        """
        if not self._path.exists():
            return
        with self._path.open("rb+") as file:
            whole = 0
            for line in file:
                checksum, _, body = line.partition(b" ")
                count, _, results = body.partition(b" ")
                batch = list(islice(documents, int(count) if count.isdigit() and len(count) < 10 else 0))
                if checksum != _checksum(body, batch):
                    self.unmatched = batch
                    break
                yield batch, list(map(_result, json.loads(results)))
                whole += len(line)
            file.truncate(whole)

    def add(self, batch: Sequence[Document], results: Sequence[Result]) -> None:
        """On return the batch is on the disk."""
        if not self._quotes:
            results = [Failure(discreet(r.message)) if isinstance(r, Failure) else r for r in results]
        body = f"{len(batch)} {json.dumps(list(map(_stored, results)), separators=(',', ':'))}\n".encode()
        with self._path.open("ab") as file:
            file.write(_checksum(body, batch) + b" " + body)
            file.flush()
            os.fsync(file.fileno())


def _checksum(body: bytes, batch: Sequence[Document]) -> bytes:
    texts = "\0".join(document.text for document in batch).encode(errors="surrogatepass")
    return b"%08x" % zlib.crc32(body, zlib.crc32(texts))


def _stored(result: Result) -> Any:
    return result.message if isinstance(result, Failure) else list(map(attrgetter(*_FIELDS), result))


def _result(stored: Any) -> Result:
    if isinstance(stored, str):
        return Failure(stored)
    entities = (Entity(**dict(zip(_FIELDS, values, strict=True))) for values in stored)
    return [replace(entity, attention=tuple((a, b, w) for a, b, w in entity.attention)) for entity in entities]
