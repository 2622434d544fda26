"""A pandas ``DataFrame`` or a Hugging Face ``Dataset`` as records. Neither library is imported."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.tables.rows import row_records, with_names


def is_table(value: object) -> bool:
    return hasattr(value, "itertuples") or (hasattr(value, "features") and not isinstance(value, Mapping))


def records(source: Source, table: Any) -> Iterator[Record]:
    rows = _frame_rows(table, source) if hasattr(table, "itertuples") else _dataset_rows(table, source)
    return row_records(source, enumerate(rows, 1))


def _frame_rows(frame: Any, source: Source) -> Iterator[dict[str, Any]]:
    """The index is the id. Where a column is, an index that says more than the position becomes a field."""
    has_id = "id" in frame.columns or source.options.id_column is not None
    is_position = frame.index.names == [None] and frame.index.tolist() == list(range(len(frame)))
    name = "index" if frame.index.name is None else str(frame.index.name)
    rows = frame.itertuples(index=False, name=None)
    for index, row, missing in zip(frame.index, rows, frame.isna().itertuples(index=False, name=None), strict=True):
        if has_id:
            own = {} if is_position else {name: _native(index)}
        else:
            own = {"id": "/".join(map(str, index)) if isinstance(index, tuple) else index}
        cells = zip(frame.columns, row, missing, strict=True)
        yield own | {str(column): None if absent else _native(cell) for column, cell, absent in cells}


def _dataset_rows(dataset: Any, source: Source) -> Iterator[dict[str, Any]]:
    features = dataset.features.to_dict() if dataset.features and not source.options.tag_names else {}
    return (with_names(source, _native(row), features) for row in dataset.with_format(None))


def _native(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_native(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _native(item) for key, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
