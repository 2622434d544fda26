"""``write``: choose the format, and stream documents to a file, a folder or standard output."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import brat, conll_writer, html, jsonl, label_studio, mention_table, pubtator
from sgtgeo.formats.output import open_file, open_folder
from sgtgeo.formats.tally import Tally

_WRITERS = {
    "jsonl": jsonl.write,
    "conll": conll_writer.write,
    "pubtator": pubtator.write,
    "label-studio": label_studio.write,
    "csv": mention_table.write,
    "html": html.write,
}
WRITE_FORMATS = (*_WRITERS, "brat")
_EXTENSIONS = {
    **dict.fromkeys([".conll", ".iob", ".iob2", ".bio"], "conll"),
    **dict.fromkeys([".html", ".htm"], "html"),
    ".pubtator": "pubtator",
    ".csv": "csv",
}


def write(
    documents: Iterable[Document], out: str | os.PathLike[str] | None = None, *, format: str | None = None
) -> None:
    """Write documents as they come, in UTF-8. What the format can't hold is logged once, at the end.

    Args:
        out: A file, or a new folder for ``brat``, which appears whole or not at all. A name that ends in
            ``.gz`` is compressed. ``None`` or ``"-"`` is standard output.
        format: By default from the extension of ``out``, else ``jsonl``.

    Raises:
        SgtgeoError: An unknown format or a place that can't be written, before any document is taken.
    """
    path = None if out is None or os.fspath(out) in ("-", "/dev/stdout") else Path(out)
    name = output_format(path, format)
    tally = Tally()
    if name != "brat":
        with open_file(path) as sink:
            for piece in _WRITERS[name](_checked(documents), tally):
                sink(_encoded(piece, tally))
    elif path is None:
        raise SgtgeoError("brat is a folder of files. Name it with --out.")
    else:
        with open_folder(path) as folder:
            for file, content in brat.files(_checked(documents), tally):
                (folder / file).write_bytes(_encoded(content, tally))
    tally.report()


def output_format(path: Path | None, format: str | None) -> str:
    """The name in ``WRITE_FORMATS`` that ``format`` means, or else the path's extension."""
    if format is None:
        name = path.name.lower().removesuffix(".gz") if path else ""
        return _EXTENSIONS.get(Path(name).suffix, "jsonl")
    if (name := format.lower().replace("_", "-")) not in WRITE_FORMATS:
        raise SgtgeoError(f"can't write {format!r}. Give --to one of {', '.join(WRITE_FORMATS)}.")
    return name


def _checked(documents: Iterable[Document]) -> Iterator[Document]:
    for document in [documents] if isinstance(documents, Document) else documents:
        if not isinstance(document, Document):
            raise SgtgeoError(f"can't write a {type(document).__name__}. Give the documents first, then the path.")
        yield document


def _encoded(text: str, tally: Tally) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        text, count = re.subn("[\ud800-\udfff]", "\ufffd", text)
        tally.add("lone surrogate", "written as U+FFFD; jsonl can hold them", None, count)
        return text.encode()
