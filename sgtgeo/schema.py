"""The fields of a ``jsonl`` record, as plain values. ``Document`` and the file formats both build on this."""

import math
import re
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, get_args

# The names of a span's start, end and type, without underscores and in lower case. The earlier ones win.
_UNITS = ("", "offset", "position", "char", "pos", "index", "idx")
_SPAN_NAMES = (
    [*(word + unit for unit in _UNITS for word in ("start", "begin")), "charstart"],
    [*(f"end{unit}" for unit in _UNITS), "charend"],
    ["label", "type", "entitytype", "entitygroup", "tag", "category", "class"],
)
ENTITY_KEYS = ("start", "end", "label", "text", "score", "fragments", "attention")
CONCEPT_ID, CONCEPT_SCORE = "concept_id", "concept_score"

LabelSource = Literal["people", "partial", "model", "none"]
LABEL_SOURCES: tuple[LabelSource, ...] = get_args(LabelSource)
SOURCE_KEY = "label_source"


def take_label_source(meta: dict[str, Any]) -> LabelSource | None:
    """Remove a record's ``label_source`` from its other fields. With another value it is the user's own, and stays."""
    value = meta.get(SOURCE_KEY)
    if SOURCE_KEY in meta and (value is None or (isinstance(value, str) and value in ("", *LABEL_SOURCES))):
        return meta.pop(SOURCE_KEY) or None
    return None


def group_and_meta(meta: dict[str, Any], score: float | None) -> dict[str, Any]:
    """Those two arguments of ``Entity``. A ``group`` that is no number, or has no score with it, is the user's own."""
    if score is None or type(meta.get("group")) is not int:
        return {"meta": meta}
    return {"group": meta["group"], "meta": {key: value for key, value in meta.items() if key != "group"}}


def document_fields(record: Mapping[str, Any], text_key: str = "text") -> dict[str, Any]:
    """The keyword arguments of ``Document`` that a record gives, other than its text and its entities."""
    # "words": 250 is the user's own field, and passes through.
    splits = {key: ranges for key in ("sentences", "words") if (ranges := as_ranges(record.get(key))) is not None}
    meta = {key: value for key, value in record.items() if key not in ("id", text_key, "entities", *splits)}
    return {"id": record.get("id"), **splits, "meta": meta, "labelled": record.get("entities") is not None}


def entity_fields(item: object) -> dict[str, Any] | None:
    """The keyword arguments of ``Entity``, from an object or ``[start, end, label]``. ``None`` if it is neither."""
    if isinstance(item, list | tuple):
        extra = {"extra": list(item[3:])} if item[3:] else {}
        item = dict(zip(("start", "end", "label"), item, strict=False)) | extra
    if not isinstance(item, dict):
        return None
    keys = span_keys(item)
    start, end, label = map(item.get, keys)
    outer = as_ranges([[start, end]])
    pieces = as_ranges(item["fragments"]) if item.get("fragments") else outer
    if not outer or not pieces or outer[0] != (pieces[0][0], pieces[-1][1]):
        return None
    quote_key = "entity_value" if keys[0] == "start_position" and "text" not in item else "text"
    if type(label) not in (str, int) or not isinstance(item.get(quote_key), str | None):
        return None
    fields = {
        "start": outer[0][0],
        "end": outer[0][1],
        "label": str(label),
        "text": item.get(quote_key) or "",
        "score": _number(item.get("score")),
        "fragments": tuple(pieces) if len(pieces) > 1 else (),
        "attention": _attention(item.get("attention")),
    }
    # "score": "high" is the user's own field too.
    unread = {key for key in ("score", "attention") if item.get(key) and fields[key] in (None, ())}
    used = {*keys, quote_key, *ENTITY_KEYS} - unread
    return fields | {"meta": {key: value for key, value in item.items() if key not in used}}


def span_keys(item: Mapping[str, Any]) -> list[str | None]:
    """The keys of a span's start, end and type, each ``None`` if there is none that is set."""
    return [first_key(item, keys) for keys in _span_keys(tuple(item))]


@lru_cache(maxsize=256)
def _span_keys(keys: tuple[str, ...]) -> list[list[str]]:
    # A name that is spelt just so comes first.
    folded = [(key, str(key).lower().replace("_", "")) for key in sorted(keys, key=lambda key: not str(key).islower())]
    return [[key for name in names for key, fold in folded if fold == name] for names in _SPAN_NAMES]


def passed_through(meta: Mapping[str, Any], taken: Iterable[str]) -> dict[str, Any]:
    """``meta`` in plain values. A name that is ``taken`` gets ``meta_`` before it."""
    fields, reserved = {}, set(taken)
    for key, value in meta.items():
        name = str(key)
        while name in reserved or (name != str(key) and name in meta):
            name = f"meta_{name}"
        fields[name] = plain(value)
        reserved.add(name)
    return fields


def plain(value: Any) -> Any:
    """``value`` as strict JSON can hold it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def first_key(fields: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    """The first of ``keys`` whose field is set."""
    for key in keys:
        if fields.get(key) is not None:
            return key
    return None


def whole_number(value: object) -> int | None:
    """``7``, ``7.0`` or ``"7"``, as tables give them, else ``None``."""
    if type(value) is int:
        return value
    if isinstance(value, float | str) and (match := re.fullmatch(r"\s*(-?[0-9]{1,18})(?:[.,]0{1,2})?\s*", str(value))):
        return int(match[1])
    return None


def as_ranges(value: object) -> list[tuple[int, int]] | None:
    """A list of pairs of whole numbers, else ``None``."""
    if not isinstance(value, list):
        return None
    ranges = []
    for pair in value:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            return None
        start, end = whole_number(pair[0]), whole_number(pair[1])
        if start is None or end is None:
            return None
        ranges.append((start, end))
    return ranges


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) <= sys.float_info.max else None


def _attention(rows: object) -> tuple[tuple[int, int, float], ...]:
    triples = [row for row in rows if isinstance(row, list) and len(row) == 3] if isinstance(rows, list) else []
    return tuple(
        (*span[0], weight)
        for row in triples
        if (span := as_ranges([row[:2]])) and (weight := _number(row[2])) is not None
    )
