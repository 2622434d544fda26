"""Which reader takes a source: the one that the user named, else by the content, else by the extension."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from types import ModuleType

from sgtgeo.document import Document
from sgtgeo.formats import plain
from sgtgeo.formats.columns import conll, conll2012
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.records import (
    doccano,
    dygie,
    genia,
    json_stream,
    jsonl,
    label_studio,
    prodigy,
    spert,
    tagged_tokens,
)
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.standoff import bioc, bioc_xml, brat, pubtator
from sgtgeo.formats.tables import delimited, mention_table

# In the order of detection. Each module has `matches(record)` and `read(records)`.
RECORD_FORMATS: dict[str, ModuleType] = {
    "jsonl": jsonl,
    "genia": genia,
    "spert": spert,
    "dygie": dygie,
    "bioc": bioc,
    "label-studio": label_studio,
    "prodigy": prodigy,
    "doccano": doccano,
    "tokens": tagged_tokens,
}
_TEXT_FORMATS: dict[str, Callable[[Source], Iterator[Document]]] = {
    "text": plain.read,
    "lines": plain.read_lines,
    "conll": conll.read,
    "conll2012": conll2012.read,
    "pubtator": pubtator.read,
}
READ_FORMATS = (*RECORD_FORMATS, *_TEXT_FORMATS, "brat", "csv", "tsv")
EXTENSIONS = {
    **dict.fromkeys([".json", ".jsonl", ".jsonlines", ".ndjson"], "json"),
    **dict.fromkeys([".conll", ".iob", ".iob2", ".bio", ".bmes"], "conll"),
    ".pubtator": "pubtator",
    ".xml": "bioc",
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "text",
}


def read_source(source: Source, format: str) -> Iterator[Document]:
    if format in _TEXT_FORMATS:
        return _TEXT_FORMATS[format](source)
    if format == "brat":
        raise source.error(None, "brat needs NAME.txt and NAME.ann side by side. Give their folder.")
    if format in ("csv", "tsv"):
        return read_records(delimited.records(source), None)
    if format == "bioc" and not json_stream.matches(source):
        return bioc.read(bioc_xml.records(source))
    return read_records(json_stream.records(source), source.options.format)


def read_records(records: Iterable[Record], format: str | None) -> Iterator[Document]:
    """Each record is detected on its own, since one without entities says little about the next."""
    for module, group in groupby(records, lambda record: RECORD_FORMATS.get(format or "") or _module(record)):
        yield from module.read(group)


def _module(record: Record) -> ModuleType:
    candidates = (jsonl, mention_table, *RECORD_FORMATS.values())
    return next((module for module in candidates if module.matches(record)), jsonl)


def detect(source: Source, extension: str) -> str:
    """A format for ``read_source``; ``json`` leaves the choice to each record."""
    if source.options.format:
        return source.options.format
    is_table = extension == ".csv" and delimited.matches(source) and not conll.csv_delimiter(source)
    if is_table or mention_table.has_header(source):
        return "csv"
    checks = {
        "json": json_stream.matches,
        "bioc": bioc_xml.matches,
        "conll2012": conll2012.matches,
        "pubtator": pubtator.matches,
        "brat": brat.matches,
        "conll": conll.matches,
        "csv": delimited.matches,
    }
    return next((format for format, check in checks.items() if check(source)), EXTENSIONS.get(extension, "text"))
