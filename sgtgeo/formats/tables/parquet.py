"""Parquet, a batch of rows at a time, with ``jsonl``'s fields as columns."""

import json
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sgtgeo.document import Document
from sgtgeo.errors import first_line
from sgtgeo.formats.annotations.fitting import encodable
from sgtgeo.formats.plumbing.extras import imported
from sgtgeo.formats.plumbing.output import open_file
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import passed_fields, to_json
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.tables.rows import row_records, with_names
from sgtgeo.schema import plain

_READ_ROWS, _WRITTEN_ROWS, _WRITTEN_CHARS = 256, 2048, 4 << 20
_SPLITS = ("sentences", "words")
_OWN = ("id", "text", "entities")


class Cells(dict[str, Any]):
    """A row's other fields, which remember the Arrow type of each column, to be written as that again."""

    def __init__(self, values: dict[str, Any], types: dict[str, Any]) -> None:
        super().__init__(values)
        self.types = types


def matches(source: Source) -> bool:
    return source.stream.peek(5).startswith(b"PAR1\x15")


def records(source: Source) -> Iterator[Record]:
    return row_records(source, _rows(source))


def _rows(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    arrow, parquet = imported("pyarrow", "parquet"), imported("pyarrow.parquet", "parquet")
    # The index of a file is at its end.
    stream = source.stream if source.stream.seekable() else BytesIO(source.stream.read())
    try:
        file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        schema, features = file.schema_arrow, dict[str, Any]()
        source.column_types = dict(zip(schema.names, schema.types, strict=True))
        with suppress(LookupError, ValueError, TypeError):
            features = (
                {} if source.options.tag_names else json.loads(schema.metadata[b"huggingface"])["info"]["features"]
            )
        first = 1
        for batch in file.iter_batches(_READ_ROWS, use_threads=False):
            for number, row in _in_python(source, batch, first):
                row = {key: cell for key, cell in row.items() if cell is not None or key not in _SPLITS}
                yield number, with_names(row, features) if features else row
            first += len(batch)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise source.error(None, f"not a whole Parquet file ({first_line(error)}). Copy it again.") from None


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
    types: dict[str, Any] = {"id": text, "text": text, "entities": arrow.list_(mention)}
    with TemporaryFile() as spool, TemporaryFile() as output:
        count = 0
        for rows, declared in _batches(documents, tally):
            for key in {key: None for row in rows for key in row}:
                found = _type(arrow, [row.get(key) for row in rows], declared.get(key))
                types[key] = _common(arrow, types.get(key, found), found)
            pickle.dump(rows, spool)
            count += 1
        for key, found in types.items():
            tally.add("column", "written as JSON text, for values of mixed types", repr(key), found is None)
        schema = arrow.schema({encodable(key, tally): text if found is None else found for key, found in types.items()})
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
    schemas, types = list(map(parquet.read_schema, paths)), dict[str, Any]()
    for field in chain.from_iterable(schemas):
        types[field.name] = _common(arrow, types.get(field.name, field.type), field.type)
    common = arrow.schema({key: arrow.string() if found is None else found for key, found in types.items()})
    for path in (path for path, schema in zip(paths, schemas, strict=True) if not schema.equals(common)):
        table, columns, content = parquet.read_table(path), [], BytesIO()
        for field in common:
            column = table[field.name] if field.name in table.schema.names else arrow.nulls(len(table), field.type)
            columns.append(
                column if column.type == field.type else _column(arrow, column.to_pylist(), types[field.name])
            )
        parquet.write_table(arrow.Table.from_arrays(columns, schema=common), content)
        with open_file(path) as sink:
            sink(content.getvalue())


def _batches(documents: Iterable[Document], tally: Tally) -> Iterator[tuple[list[dict[str, Any]], dict[str, Any]]]:
    """Rows, and the types that their columns came with."""
    rows, declared, size = list[dict[str, Any]](), dict[str, Any](), 0
    for document in documents:
        own = {key: value for key, value in document.to_dict().items() if key in (*_OWN, *_SPLITS)}
        own = json.loads(encodable(json.dumps(own, ensure_ascii=False), tally))
        names = passed_fields(document, [*_OWN, *(key for key in _SPLITS if getattr(document, key) is not None)], tally)
        rows.append(own | dict(zip(names, document.meta.values(), strict=True)))
        known = getattr(document.meta, "types", {})
        declared |= {name: known[key] for name, key in zip(names, document.meta, strict=True) if key in known}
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
