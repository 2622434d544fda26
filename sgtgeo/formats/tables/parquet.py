"""Parquet, a batch of rows at a time, with ``jsonl``'s fields as columns."""

import json
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from io import SEEK_END, BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sgtgeo.document import Document
from sgtgeo.errors import first_line
from sgtgeo.formats.annotations.fitting import encodable
from sgtgeo.formats.plumbing.buckets import Url
from sgtgeo.formats.plumbing.extras import imported
from sgtgeo.formats.plumbing.output import open_file
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import passed_fields, to_json
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.tables.rows import row_records, with_names
from sgtgeo.schema import SOURCE_KEY, as_ranges, plain

_READ_ROWS, _WRITTEN_ROWS, _WRITTEN_CHARS = 256, 2048, 4 << 20
_BYTES_A_VALUE = 4
_SPLITS = ("sentences", "words")
_OWN = ("id", "text", "entities", SOURCE_KEY)
_FEATURES = b"huggingface"


class Cells(dict[str, Any]):
    """A document's other fields, which remember the rows that it came from, to be written as they were again."""

    def __init__(self, document: Document, rows: list[dict[str, Any]], source: Source) -> None:
        super().__init__(document.meta)
        self.types, self.features = source.column_types, source.learnt.get("features")
        self._id, self._as_read = document.id, document.meta
        columns = {key: [row[key] for row in rows] for key in rows[0] if key not in _OWN[1:]}
        # The sentences of one document may stand in several rows.
        self._cells = {key: own[0] if own.count(own[0]) == len(own) else own for key, own in columns.items()}

    def unchanged(self, document: Document) -> dict[str, Any]:
        """The stored cells of the columns that nobody has changed since they were read."""
        now, before = {**self, "id": document.id}, {**self._as_read, "id": self._id}
        cells = {key: cell for key, cell in self._cells.items() if now.get(key, ...) == before.get(key, ...)}
        return {key: cell for key, cell in cells.items() if key not in _SPLITS or (cell and not as_ranges(cell))}


def matches(source: Source) -> bool:
    return source.stream.peek(5).startswith(b"PAR1\x15")


def records(source: Source) -> Iterator[Record]:
    arrow = imported("pyarrow", "parquet")
    try:
        yield from _records(source)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise source.error(None, f"not a whole Parquet file ({first_line(error)}). Copy it again.") from None


def _records(source: Source) -> Iterator[Record]:
    # The index of a file is at its end.
    stream = source.stream if source.stream.seekable() else BytesIO(source.stream.read())
    limit = source.options.unpacked_limit(stream.seek(0, SEEK_END))
    file = imported("pyarrow.parquet", "parquet").ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    schema, features = file.schema_arrow, dict[str, Any]()
    source.column_types = dict(zip(schema.names, schema.types, strict=True))
    with suppress(LookupError, ValueError, TypeError):
        source.learnt["features"] = schema.metadata[_FEATURES]
        features = {} if source.options.tag_names else json.loads(schema.metadata[_FEATURES])["info"]["features"]
    first, unpacked = 1, 0
    for batch in file.iter_batches(_safe_rows(source, stream, file, limit), use_threads=False):
        if (unpacked := unpacked + sum(map(_unpacked_bytes, batch.columns))) > limit:
            raise source.options.too_packed(source.name)
        for number, stored in _in_python(source, batch, first):
            row = {key: cell for key, cell in stored.items() if cell is not None or key not in _SPLITS}
            for record in row_records(source, [(number, with_names(source, row, features) if features else row)]):
                yield replace(record, original=stored)
        first += len(batch)


def _safe_rows(source: Source, stream: Any, file: Any, limit: int) -> int:
    """How many rows can be unpacked at once within ``limit``. A value is stored once, however often it stands."""
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    size = sum(max(chunk.total_uncompressed_size, _BYTES_A_VALUE * chunk.num_values) for chunk in chunks)
    # One row of lists may be too much already, so their strings are measured without being unpacked.
    lists = [c.path for c in file.schema if c.max_repetition_level and c.physical_type == "BYTE_ARRAY"]
    if lists and size <= limit:
        packed = type(file)(stream, read_dictionary=lists, buffer_size=1 << 20, pre_buffer=False)
        size = sum(_unpacked_bytes(column) for batch in packed.iter_batches(columns=lists) for column in batch.columns)
    if size > limit:
        raise source.options.too_packed(source.name)
    return max(1, min(_READ_ROWS, limit // max([1, *(chunk.total_uncompressed_size for chunk in chunks)])))


def _unpacked_bytes(array: Any) -> int:
    if hasattr(array, "dictionary") and array.dictionary.type in ("string", "binary", "large_string", "large_binary"):
        return (
            imported("pyarrow.compute", "parquet").binary_length(array.dictionary).take(array.indices).sum().as_py()
            or 0
        )
    if hasattr(array, "values"):
        return _unpacked_bytes(array.values)
    return sum(map(_unpacked_bytes, array.flatten())) if hasattr(array, "flatten") else array.nbytes


def _in_python(source: Source, batch: Any, first: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """The rows, numbered from ``first``. One with a value that Python lacks, such as the year 0, is a bad record."""
    try:
        rows = batch.to_pylist()
    except (OverflowError, ValueError) as error:
        if len(batch) == 1:
            source.skip(
                source.error(first, f"a cell can't be read ({first_line(error)}). Correct it, or drop its column.")
            )
        else:
            for place in range(len(batch)):
                yield from _in_python(source, batch.slice(place, 1), first + place)
    else:
        yield from enumerate(rows, first)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[bytes]:
    """Rows wait in a temporary file, since a column's type is known only after its last value."""
    arrow, parquet = imported("pyarrow", "parquet"), imported("pyarrow.parquet", "parquet")
    number, text = arrow.int64(), arrow.string()
    mention = arrow.struct({"start": number, "end": number, "label": text, "text": text, "score": arrow.float64()})
    usual, types = {"id": text, "text": text, "entities": arrow.list_(mention)}, dict[str, Any]()
    metadata: dict[bytes, bytes] = {}
    with TemporaryFile() as spool, TemporaryFile() as output:
        count = 0
        for rows, declared in _batches(documents, metadata, tally):
            for key in {key: None for row in rows for key in row}:
                found = _type(arrow, [row.get(key) for row in rows], declared.get(key))
                types[key] = _common(arrow, types.get(key, usual[key] if key == "entities" else found), found)
            pickle.dump(rows, spool)
            count += 1
        types = types | {key: kind for key, kind in usual.items() if types.get(key, arrow.null()) == arrow.null()}
        for key, found in types.items():
            tally.add("column", "written as JSON text, for values of mixed types", repr(key), found is None)
        schema = arrow.schema({encodable(key, tally): text if found is None else found for key, found in types.items()})
        schema = schema.with_metadata(metadata) if metadata else schema
        spool.seek(0)
        with parquet.ParquetWriter(arrow.PythonFile(output, mode="w"), schema) as writer:
            for rows in (pickle.load(spool) for _ in range(count)):
                columns = [_column(arrow, [row.get(key) for row in rows], found) for key, found in types.items()]
                writer.write_table(arrow.Table.from_arrays(columns, schema=schema))
        output.seek(0)
        yield from iter(lambda: output.read(1 << 20), b"")


def give_one_schema(paths: Sequence[Path]) -> None:
    """Rewrite those of these files that lack a column or a field of the others. A reader of a folder would drop it."""
    arrow, parquet = imported("pyarrow", "parquet"), imported("pyarrow.parquet", "parquet")

    def stored(read: Any, path: Path) -> Any:
        if not isinstance(path, Url):
            return read(path)
        with path.store() as store:
            return read(path.key, filesystem=store)

    schemas, types = [stored(parquet.read_schema, path) for path in paths], dict[str, Any]()
    for field in chain.from_iterable(schemas):
        types[field.name] = _common(arrow, types.get(field.name, field.type), field.type)
    common = arrow.schema({key: arrow.string() if found is None else found for key, found in types.items()})
    for path in (path for path, schema in zip(paths, schemas, strict=True) if not schema.equals(common)):
        table, columns, content = stored(parquet.read_table, path), [], BytesIO()
        for field in common:
            column = table[field.name] if field.name in table.schema.names else arrow.nulls(len(table), field.type)
            columns.append(
                column if column.type == field.type else _column(arrow, column.to_pylist(), types[field.name])
            )
        parquet.write_table(arrow.Table.from_arrays(columns, schema=common), content)
        with open_file(path) as sink:
            sink(content.getvalue())


def _batches(
    documents: Iterable[Document], metadata: dict[bytes, bytes], tally: Tally
) -> Iterator[tuple[list[dict[str, Any]], dict[str, Any]]]:
    """Rows, and the types that their columns came with. ``metadata`` gains the names of their numbered tags."""
    rows, declared, size = list[dict[str, Any]](), dict[str, Any](), 0
    for document in documents:
        own = {"id": None} | replace(document, meta={}).to_dict()
        own, stored = json.loads(encodable(json.dumps(own, ensure_ascii=False), tally)), {}
        if isinstance(cells := document.meta, Cells):
            stored = cells.unchanged(document)
            declared |= {key: kind for key, kind in cells.types.items() if key not in _OWN[2:]}
            metadata |= {_FEATURES: cells.features} if cells.features else {}
        others = replace(document, meta={key: value for key, value in cells.items() if key not in stored})
        names = passed_fields(others, [*_OWN, *own], tally)
        rows.append(own | stored | dict(zip(names, others.meta.values(), strict=True)))
        size += len(document.text)
        if len(rows) == _WRITTEN_ROWS or size > _WRITTEN_CHARS:
            yield rows, declared
            rows, declared, size = [], {}, 0
    if rows:
        yield rows, declared


def _type(arrow: Any, values: list[Any], declared: Any) -> Any:
    """The Arrow type that holds these values, or ``None``."""
    for candidate in [declared] * (declared is not None) + [None]:
        with suppress(arrow.ArrowException, OverflowError, UnicodeError, TypeError):
            array = arrow.array(values, candidate)
            # A cast may round in silence, and Parquet has no struct without fields.
            if (candidate is None or plain(array.to_pylist()) == plain(values)) and "struct<>" not in str(array.type):
                return array.type
    return None


def _common(arrow: Any, one: Any, other: Any) -> Any:
    with suppress(arrow.ArrowException):
        if one is not None and other is not None:
            schemas = [arrow.schema({"column": kind}) for kind in (one, other)]
            return arrow.unify_schemas(schemas, promote_options="permissive").types[0]
    return None


def _column(arrow: Any, values: list[Any], kind: Any) -> Any:
    if kind is None:
        return arrow.array([None if value is None else to_json(plain(value)) for value in values], arrow.string())
    try:
        return arrow.array(values, kind)
    except arrow.ArrowException:
        # Whole numbers in a column that later rows made one of floats.
        return arrow.array(values).cast(kind, safe=False)
