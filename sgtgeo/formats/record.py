"""A JSON object or a table's row, with checked access to its fields."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.mentions import Mention
from sgtgeo.formats.source import Source, shown

_START_KEYS = ("start", "start_offset", "begin")
_END_KEYS = ("end", "end_offset")
_LABEL_KEYS = ("label", "type", "entity_type", "entity_group")


@dataclass(frozen=True)
class Record:
    """``null`` and a missing field are the same to every method."""

    source: Source
    line: int
    fields: dict[str, Any]

    def error(self, message: str) -> SgtgeoError:
        return self.source.error(self.line, message)

    def too_deep(self) -> SgtgeoError:
        limit = self.source.options.max_json_depth
        return self.error(f"this record is nested too deeply (--max-json-depth is {limit}). Flatten it.")

    def check_depth(self) -> None:
        level: list[Any] = [self.fields]
        for _ in range(self.source.options.max_json_depth):
            members = (parent.values() if isinstance(parent, dict) else parent for parent in level)
            level = [child for children in members for child in children if isinstance(child, (dict, list))]
            if not level:
                return
        raise self.too_deep()

    def within(self, fields: dict[str, Any]) -> "Record":
        return Record(self.source, self.line, fields)

    def has_list(self, key: str) -> bool:
        return isinstance(self.fields.get(key), list)

    def first_key(self, *keys: str) -> str | None:
        return next((key for key in keys if self.fields.get(key) is not None), None)

    @property
    def text_key(self) -> str:
        """The field that should hold the text, whatever its case."""
        wanted = self.source.options.text_column or "text"
        if wanted in self.fields:
            return wanted
        return next((key for key in self.fields if key.lower() == wanted.lower()), wanted)

    def text(self) -> str:
        key = self.text_key
        if key not in self.fields:
            raise self.error(
                f"no field {key!r} among {shown(list(self.fields))}. Name the right one with --text-column."
            )
        text = self.fields[key]
        if text is None:
            self.source.count(self.line, "record", "without text read as empty")
        elif not isinstance(text, str):
            raise self.error(f"{key!r} must be a string, not {shown(text)}. Correct it, or pass --text-column.")
        return text or ""

    def id(self, *keys: str) -> str | None:
        """The first of these fields that is set, as a string."""
        key = self.first_key(*keys)
        return None if key is None else str(self.fields[key])

    def items(self, key: str | None, kind: type = object) -> list[Any]:
        """A field that is a list of ``kind``; empty if it is missing."""
        value = None if key is None else self.fields.get(key)
        if value is None:
            return []
        if not isinstance(value, list) or not all(isinstance(item, kind) for item in value):
            names: dict[type, str] = {str: " of strings", dict: " of objects", list: " of lists"}
            raise self.error(f"{key!r} must be a list{names.get(kind, '')}, not {shown(value)}. Correct or rename it.")
        return value

    def others(self, *used: str | None) -> dict[str, Any]:
        return {key: value for key, value in self.fields.items() if key not in used}

    def mentions(self, items: Iterable[Any]) -> list[Mention]:
        """Mentions from ``[start, end, label]`` lists, or from objects with such keys."""
        mentions = []
        for item in items:
            if mention := self._mention(item):
                mentions.append(mention)
            else:
                self.source.bad_mention(self.line, f"{shown(item)} is not a mention with a whole start, end and label")
        return mentions

    def _mention(self, item: Any) -> Mention | None:
        if isinstance(item, list):
            item = dict(zip(("start", "end", "label"), item, strict=False))
        if not isinstance(item, dict):
            return None
        start, end, label = (_first(item, keys) for keys in (_START_KEYS, _END_KEYS, _LABEL_KEYS))
        outer = as_ranges([[start, end]])
        pieces = as_ranges(item["fragments"]) if item.get("fragments") else outer
        text, score = item.get("text"), item.get("score")
        if not outer or not pieces or outer[0] != (pieces[0][0], pieces[-1][1]):
            return None
        if type(label) not in (str, int) or not isinstance(text, str | None):
            return None
        return Mention(self.line, tuple(pieces), str(label), text or None, _number(score), _attention(item))


def looks_like_mentions(value: object) -> bool:
    """Whether a field is a list that starts with offsets and a label."""
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, dict):
        return _first(first, _START_KEYS) is not None and _first(first, _LABEL_KEYS) is not None
    return isinstance(first, list) and len(first) >= 3 and isinstance(first[2], str) and bool(as_ranges([first[:2]]))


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
        if not isinstance(pair, list) or len(pair) != 2:
            return None
        start, end = whole_number(pair[0]), whole_number(pair[1])
        if start is None or end is None:
            return None
        ranges.append((start, end))
    return ranges


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) <= sys.float_info.max else None


def _attention(item: dict[str, Any]) -> tuple[tuple[int, int, float], ...]:
    rows = item.get("attention")
    triples = [row for row in rows if isinstance(row, list) and len(row) == 3] if isinstance(rows, list) else []
    return tuple(
        (*span[0], weight)
        for row in triples
        if (span := as_ranges([row[:2]])) and (weight := _number(row[2])) is not None
    )
