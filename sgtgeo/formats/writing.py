"""``write``: choose the format, and stream documents to a file, a folder or standard output."""

import os
from collections.abc import Iterable
from pathlib import Path

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import jsonl
from sgtgeo.formats.output import open_file
from sgtgeo.formats.tally import Tally

WRITE_FORMATS = ("jsonl",)


def write(
    documents: Iterable[Document], out: str | os.PathLike[str] | None = None, *, format: str | None = None
) -> None:
    """Write documents."""
    if format not in (None, *WRITE_FORMATS):
        raise SgtgeoError(f"can't write {format!r}. Give --to one of {', '.join(WRITE_FORMATS)}.")
    tally = Tally()
    with open_file(None if out is None or str(out) == "-" else Path(out)) as sink:
        for piece in jsonl.write(documents, tally):
            sink(piece.encode())
    tally.report()
