"""``write``: choose the format, and stream documents to a file, a folder or standard output."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import html
from sgtgeo.formats.columns import conll_writer
from sgtgeo.formats.plumbing.output import destination, open_file, open_folder
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records import jsonl, label_studio
from sgtgeo.formats.standoff import brat, pubtator
from sgtgeo.formats.tables import mention_table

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
    ".json": "json",
}
# Extensions that promise something else: --to may overrule the first kind, but not the second.
_OTHER_TEXT = re.compile(r"\.(tsv|tab|xml|xmi|bioc|ann|txt|md|conllu|bmes|ya?ml|toml|sql|xhtml)")
_NEVER_TEXT = re.compile(
    r"\.(xls[xm]?|ods|docx?|odt|rtf|pdf|parquet|arrow|feather|spacy|pkl|pickle|np[yz]|pt|safetensors|h5|db|sqlite"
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
            written; all before any document is taken.

    Example:
        >>> write([Document("Nobody came.", id="a"), Document("Ada left.", id="b", labelled=False)])
        {"id": "a", "text": "Nobody came.", "entities": []}
        {"id": "b", "text": "Ada left.", "entities": null}
    """
    path = destination(out)
    name = output_format(path, format)
    tally = Tally()
    if name != "brat":
        writer = jsonl.write_array if name == "json" else _WRITERS[name]
        with open_file(path) as sink:
            for piece in writer(_checked(documents), tally):
                sink(_encoded(piece, tally))
    elif path is None:
        raise SgtgeoError("brat is a folder of files. Name it with --out.")
    else:
        with open_folder(path, replace=replace_folder and path.is_dir() and brat.is_corpus(path)) as folder:
            for file, content in brat.files(_checked(documents), tally):
                (folder / file).write_bytes(_encoded(content, tally))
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
    if format is None:
        return _EXTENSIONS.get(extension, "jsonl")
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
