"""Which format takes a file, and which shape takes each of its records."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.unread import count_unread_fields
from sgtgeo.formats.plumbing.decoding import GZIP
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.records import tokens
from sgtgeo.formats.records.record import Record, Shape
from sgtgeo.formats.registry import EXTENSIONS, FORMATS, Format
from sgtgeo.formats.tables.parquet import Cells

_SHAPES = list(dict.fromkeys(format.shape for format in FORMATS.values() if format.shape))


def detect(source: Source) -> Format:
    """The format that the user named; else one that the content is evidence of; else the extension's."""
    named, default = FORMATS.get(source.options.format or ""), EXTENSIONS.get(source.extension, FORMATS["text"])
    if (named or default).kind == "binary" and source.stream.peek(2).startswith(GZIP):
        raise source.error(None, f"{(named or default).name} can't be read through gzip. Unpack it first.")
    # A shape of record may be in any kind of file, and BioC in XML or in JSON.
    if named and (named.read or named.records) and named.name != "bioc":
        return named
    if default.kind == "binary" or (not named and default.name == "html"):
        return default
    candidates = [format for format in FORMATS.values() if format.records or not named]
    if named:
        default = named if named.records else default if default.records else FORMATS["jsonl"]
    doubted = None
    # Binary formats come first, since the others look at the bytes as text.
    for format in sorted(candidates, key=lambda format: format.kind != "binary"):
        if evidence := format.evidence(source):
            return format
        doubted = doubted or (format if evidence is None else None)
    if doubted and default.name == "text":
        outcome = f"read as plain text, though much like {doubted.name}; choose by --from {doubted.name} or --from text"
        source.count(None, "file", outcome)
    return default


def read_source(source: Source, format: Format) -> Iterator[Document]:
    if format.read:
        return format.read(source)
    assert format.records
    return read_records(source, format.records(source))


def read_records(source: Source, records: Iterable[Record]) -> Iterator[Document]:
    number = 1
    for shape, group in ((kind, part) for kind, whole in _groups(source, records) for part in kind.parts(whole)):
        with source.skipping():
            document = shape.read(group)
            document.id = _chosen_id(group[0], document)
            if source.options.tag_columns and not tokens.chosen_tag_keys(group[0]):
                _pass_over_tag_columns(group[0])
            count_unread_fields(source, group[0].line, document)
            document.id = document.id or f"{source.stem}-{number + source.skipped}"
            if source.column_types:
                document.meta = Cells(document, [record.original for record in group], source)
            number += 1
            yield document


def _groups(source: Source, records: Iterable[Record]) -> Iterator[tuple[Shape, list[Record]]]:
    """The records of each document, in the order of their first ones.

    Each record's shape is found on its own, since one without entities says little about the next.
    """
    named = None if source.options.format in (None, "csv") else FORMATS[str(source.options.format)].shape
    waiting: dict[object, tuple[Shape, list[Record]]] = {}
    last: tuple[Shape, list[Record]] | None = None
    has_tasks, size, kinds = False, 0, None
    shape = _SHAPES[0]
    for record in records:
        before, kinds = kinds, (*record.fields, *map(type, record.fields.values()))
        # Without lists or objects, a record's names and types settle its shape.
        if kinds != before or list in kinds or dict in kinds:
            shape = named or next((shape for shape in _SHAPES if shape.matches(record)), _SHAPES[0])
        if last and last[0] is shape and shape.continues and shape.continues(last[1], record):
            last[1].append(record)
            source.check_size(size := size + record.size, last[1][0].line)
            continue
        # Any later record may be of the same task, so from the first task on, all wait for the end.
        task = shape.task(record)
        has_tasks, size = has_tasks or task is not None, record.size
        if not has_tasks and waiting:
            yield waiting.popitem()[1]
        last = waiting.setdefault(object() if task is None else (shape, task), (shape, []))
        last[1].append(record)
        if not (has_tasks or shape.continues):
            yield waiting.popitem()[1]
    yield from waiting.values()


def _pass_over_tag_columns(record: Record) -> None:
    """A number may be meant for a file of columns that is read with this one."""
    for key in record.source.options.tag_columns:
        if isinstance(key, str) and record.key(key) not in record.fields and not record.source.options.text_only:
            raise record.missing(key, "--tag-column")
    record.source.count_labels(record.line, "record", "with no list of tags at --tag-column read without the flag")


def _chosen_id(record: Record, document: Document) -> str | None:
    """The id by ``--id-column``. One that it displaces becomes a field."""
    if (column := record.source.options.id_column) is None:
        return document.id
    fields = record.within(record.fields | document.meta)
    if (key := fields.key(column)) not in fields.fields and column.lower() != "id":
        raise fields.missing(column, "--id-column")
    if key.lower() != "id" and fields.id("id") is not None:
        document.meta = {"id": fields.id("id")} | document.meta
    return fields.id(key) or None
