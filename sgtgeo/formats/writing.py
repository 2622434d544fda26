"""``write``: choose the format, and stream documents to a file, a folder or standard output."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from sgtgeo.corpus.labelled import is_by_people
from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.annotations.fitting import encodable, fitted
from sgtgeo.formats.plumbing.output import destination, is_stream, open_file, open_folder
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.reading import has_unread_labels, how_read, labelled_by_people
from sgtgeo.formats.records import jsonl
from sgtgeo.formats.registry import EXTENSIONS, FORMATS, WRITE_FORMATS
from sgtgeo.formats.standoff import brat

# Extensions that promise something else: --to may overrule the first kind, but not the second.
_OTHER_TEXT = re.compile(r"\.(tsv|tab|xml|xmi|bioc|ann|txt|md|conllu|bmes|ya?ml|toml|sql|xhtml)")
_NEVER_TEXT = re.compile(
    r"\.(xls[xm]?|ods|docx?|odt|rtf|pdf|arrow|feather|pkl|pickle|np[yz]|pt|safetensors|h5|db|sqlite"
    r"|zip|tar|tgz|bz2|xz|zst|7z|png|jpe?g|svg)"
)


def write(
    documents: Iterable[Document],
    out: str | os.PathLike[str] | None = None,
    *,
    format: str | None = None,
    replace_folder: bool = False,
) -> None:
    """Write documents as they come, in UTF-8. What the format can't hold is logged once, at the end.

    Args:
        out: A file, or a new folder for ``brat``, which appears whole or not at all. An existing file
            is replaced. A name that ends in ``.gz`` is compressed. ``None`` or ``"-"`` is standard output.
        format: By default from the extension of ``out``; ``jsonl`` if it has no known one.
        replace_folder: Replace a folder that holds a brat corpus and nothing else.

    Raises:
        SgtgeoError: An unknown format, an extension of a format that is not written, or a place that can't be
            written; all before any document is taken. Or ``out`` has labels that ``text_only`` passed over,
            or that were read and would give way to a model's output for the same text.

    Example:
        >>> write([Document("Nobody came.", [], id="a"), Document("Ada left.", id="b")])
        {"id": "a", "text": "Nobody came.", "entities": []}
        {"id": "b", "text": "Ada left.", "entities": null}
    """
    path = destination(out)
    name = output_format(path, format)
    tally = Tally()
    kind = FORMATS["jsonl" if name == "json" else name]
    writer: Any = jsonl.write_array if name == "json" else kind.write
    pieces = writer((fitted(document, name, tally) for document in _checked(documents, path)), tally)
    if kind.kind != "folder":
        with open_file(path) as sink:
            for piece in pieces:
                sink(piece if isinstance(piece, bytes) else encodable(piece, tally).encode())
    elif path is None:
        raise SgtgeoError(f"{name} is a folder of files. Name it with --out.")
    else:
        with open_folder(path, replace=replace_folder and path.is_dir() and brat.is_corpus(path)) as folder:
            for file, content in pieces:
                (folder / file).write_bytes(encodable(content, tally).encode())
    tally.report()


def output_format(path: Path | None, format: str | None) -> str:
    """The name in ``WRITE_FORMATS`` that ``format`` or else the extension means; ``json`` for one JSON array."""
    extension = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
    if _NEVER_TEXT.fullmatch(extension):
        raise SgtgeoError(f"{path}: sgtgeo does not write {extension} files. End the name in .jsonl, .csv or .html.")
    if format is None and _OTHER_TEXT.fullmatch(extension):
        raise SgtgeoError(
            f"{path}: {extension} names no format that sgtgeo writes. End the name in .jsonl, .csv or .conll, "
            f"or give --to one of {', '.join(WRITE_FORMATS)}."
        )
    default = EXTENSIONS.get(extension, FORMATS["jsonl"])
    if (name := (format or default.name).lower().replace("_", "-")) not in WRITE_FORMATS:
        raise SgtgeoError(f"can't write {format!r}. Give --to one of {', '.join(WRITE_FORMATS)}.")
    if default.kind == "binary" and name != default.name:
        raise SgtgeoError(f"{path}: {extension} is for {default.name}, not {name}. End the name in .jsonl or .csv.")
    if FORMATS[name].kind == "binary":
        if path and path.suffix.lower() == ".gz":
            raise SgtgeoError(f"{path}: {name} is compressed already. Leave .gz out of the name.")
        if destination(path) is None and sys.stdout.isatty():
            raise SgtgeoError(f"{name} is not text. Name a file with --out.")
        # With no document, so that a missing library stops the work before it starts.
        list(FORMATS[name].write([], Tally()))  # type: ignore[misc]
    return "json" if extension == ".json" and format is None else name


def _checked(documents: Iterable[Document], path: Path | None) -> Iterator[Document]:
    has_labels, guessed, kept = False, set[bytes](), set[bytes]()
    # Asked late, since a stream may call `read` only when its first document is taken.
    given = cache(lambda: how_read(path, text_only=False) if path and not is_stream(path) else None)
    for document in [documents] if isinstance(documents, Document) else documents:
        if not isinstance(document, Document):
            raise SgtgeoError(f"can't write a {type(document).__name__}. Give the documents first, then the path.")
        has_labels = has_labels or is_by_people(document)
        if document.labelled and given():
            (kept if is_by_people(document) else guessed).add(text_key(document.text))
        yield document
    if path and not has_labels and not is_stream(path) and has_unread_labels(path):
        raise SgtgeoError(f"{path}: it was read without its labels, which this would wipe. Write to another name.")
    if not (path and (lost := guessed - kept) and (options := given())):
        return
    if any(text_key(document.text) in lost for document in labelled_by_people(path, options, [])):
        raise SgtgeoError(f"{path}: this would replace people's labels with a model's output. Write to another name.")
