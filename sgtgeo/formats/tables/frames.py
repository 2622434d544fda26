"""A pandas ``DataFrame`` or a Hugging Face ``Dataset`` as records. Neither library is imported."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.tagged_tokens import TAG_KEYS
from sgtgeo.formats.tables.rows import row_record


def is_table(value: object) -> bool:
    return hasattr(value, "itertuples") or (hasattr(value, "features") and not isinstance(value, Mapping))


def records(source: Source, table: Any) -> Iterator[Record]:
    rows = _frame_rows(table) if hasattr(table, "itertuples") else _dataset_rows(table, source)
    return (row_record(source, number, row) for number, row in enumerate(rows, 1))


def _frame_rows(frame: Any) -> Iterator[dict[str, Any]]:
    rows = frame.itertuples(index=False, name=None)
    for row, missing in zip(rows, frame.isna().itertuples(index=False, name=None), strict=True):
        cells = zip(frame.columns, row, missing, strict=True)
        yield {str(column): None if absent else _native(cell) for column, cell, absent in cells}


def _dataset_rows(dataset: Any, source: Source) -> Iterator[dict[str, Any]]:
    features = {} if source.options.tag_names else dataset.features or {}
    names = {key: getattr(getattr(features.get(key), "feature", None), "names", None) for key in TAG_KEYS}
    for row in dataset.with_format(None):
        cells = _native(row)
        for key, known in names.items():
            if known and cells.get(key):
                cells[key] = [known[tag] if tag in range(len(known)) else tag for tag in cells[key]]
        yield cells


def _native(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_native(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _native(item) for key, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
