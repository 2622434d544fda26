"""A table's row as a record. Tables keep lists as text, as arrays, or as a list for each key."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from sgtgeo.formats.annotations.tags import is_tag, prefix_first
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.spans import SPAN_KEYS
from sgtgeo.formats.records.tokens import TAG_KEYS, TOKEN_KEYS
from sgtgeo.schema import span_keys

_LIST_COLUMNS = frozenset({*SPAN_KEYS, *TOKEN_KEYS, *TAG_KEYS, "sentences"})
_REGIONS = re.compile(r"""(?s)\s*\[\s*\{(?=.*['"]start['"])(?=.*['"]labels['"])""")
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++"""
# NumPy prints no commas, and Python would join such strings into one.
_ARRAY = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s++)++(?:{_ITEM})\s*\]")


def row_records(source: Source, rows: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Record]:
    for line, cells in rows:
        with source.skipping():
            yield _record(source, line, cells)


def _record(source: Source, line: int, cells: dict[str, Any]) -> Record:
    record = Record(source, line, dict(cells), sum(len(cell) for cell in cells.values() if isinstance(cell, str)))
    text_key, is_nested = record.text_key, False
    if text_key not in cells:
        cells = {k.lower() if k.lower() in _LIST_COLUMNS and k.lower() not in cells else k: v for k, v in cells.items()}
        record = replace(record, fields=dict(cells))
    for key, value in cells.items():
        is_nested = is_nested or isinstance(value, list | dict)
        if key == text_key or (key in ("label", "entities") and "mention" in cells):
            continue
        if isinstance(value, str) and (key in _LIST_COLUMNS or key in record.tag_keys or _REGIONS.match(value)):
            if value.lstrip().startswith(("[", "{")):
                record.fields[key], is_nested = _parsed(value.strip()), True
            elif key == "entities" and not value.strip():
                del record.fields[key]
        elif key in SPAN_KEYS and isinstance(value, dict) and len(value) > 2 and span_keys(value)[0]:
            if all(isinstance(column, list) for column in value.values()):
                record.fields[key] = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=False)]
        elif key in SPAN_KEYS and isinstance(value, list):
            # Arrow gives each mention the fields of all.
            record.fields[key] = [_without_nulls(item) for item in value]
    if "mention" not in cells and _LIST_COLUMNS.intersection(cells):
        record.fields.update(_spaced_lists(record))
    if is_nested:
        record.check_depth()
    if cells.get("id") == "":
        del record.fields["id"]
    return record


def _spaced_lists(record: Record) -> dict[str, list[str]]:
    """Tokens and as many tags, each in one cell with spaces between them."""
    key = record.first_key(*TOKEN_KEYS, record.text_key) or ""
    for tag_key in (*record.tag_keys, *TAG_KEYS):
        tokens, tags = record.fields.get(key), record.fields.get(tag_key)
        split = list(map(prefix_first, tags.split())) if isinstance(tags, str) and isinstance(tokens, str) else []
        # A word with the class "O", or a text with the classes "B 0", is no tagged sentence.
        is_tagged = any(tag == "O" or tag[1:2] == "-" for tag in split) and all(map(is_tag, split))
        if is_tagged and (key in TOKEN_KEYS or len(split) > 1) and len(split) == len(str(tokens).split()):
            return {key if key in TOKEN_KEYS else "tokens": str(tokens).split(), tag_key: split}
    return {}


def _without_nulls(item: Any) -> Any:
    return {key: value for key, value in item.items() if value is not None} if isinstance(item, dict) else item


def _parsed(cell: str) -> Any:
    """JSON, or what pandas writes for a list or an array. Anything else stays text."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    literal = f"[{','.join(re.findall(_ITEM, cell))}]" if _ARRAY.fullmatch(cell) else cell
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(literal)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        return cell


def with_names(source: Source, row: dict[str, Any], features: Mapping[str, Any]) -> dict[str, Any]:
    """A Hugging Face dataset's row with names for its numbered tags and types. ``features`` are as JSON has them."""
    keys = _LIST_COLUMNS.union(Record(source, 0, row).tag_keys).intersection(row)
    named = {key: _named(row[key], features.get(key)) for key in keys}
    return row | {key: value for key, value in named.items() if isinstance(value, list | dict)}


def _named(value: Any, feature: Any) -> Any:
    feature = feature[0] if isinstance(feature, list) and feature else feature
    if not isinstance(feature, dict) or feature.get("_type") == "Value":
        return value
    if "_type" in feature and "feature" in feature:
        return _named(value, feature["feature"])
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    if isinstance(value, dict):
        return {key: _named(item, feature.get(key)) for key, item in value.items()}
    names = feature.get("names")
    return names[value] if isinstance(names, list) and type(value) is int and 0 <= value < len(names) else value
