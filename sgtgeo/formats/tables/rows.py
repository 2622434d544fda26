"""A table's row as a record. Tables keep lists as text, as arrays, or as a list for each key."""

import ast
import json
import warnings
from typing import Any

from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.records.record import Record

_LIST_COLUMNS = ("entities", "entity_mentions", "spans", "label", "labels", "tokens", "ner_tags")


def row_record(source: Source, line: int, cells: dict[str, Any]) -> Record:
    record = Record(source, line, dict(cells))
    for key in _LIST_COLUMNS:
        value = cells.get(key)
        if key == record.text_key or (key in ("label", "entities") and "mention" in cells):
            continue
        if isinstance(value, str) and value.lstrip().startswith("["):
            record.fields[key] = _parsed(value)
        elif isinstance(value, dict) and value and all(isinstance(column, list) for column in value.values()):
            record.fields[key] = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=False)]
        elif key == "entities" and isinstance(value, str) and not value.strip():
            del record.fields[key]
    record.check_depth()
    if cells.get("id") == "":
        del record.fields["id"]
    return record


def _parsed(cell: str) -> Any:
    """JSON, or the Python literal that pandas writes for a list. Anything else stays text."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(cell.strip())))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        return cell
