"""A JSON object or a table's row, with checked access to its fields."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention, build_document, located
from sgtgeo.formats.options import BadInput
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.schema import as_ranges, entity_fields, first_key, span_keys

_NAME_KEYS = ("text", "name", "entity", "mention", "span", "word", "value")


@dataclass(frozen=True)
class Record:
    """``null`` and a missing field are the same to every method.

    Attributes:
        size: What it takes up in the file.
        original: A Parquet file's row as it is stored.
    """

    source: Source
    line: int
    fields: dict[str, Any]
    size: int = 1
    original: Any = None

    def error(self, message: str) -> BadInput:
        return self.source.error(self.line, message)

    def too_deep(self) -> BadInput:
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
        return first_key(self.fields, keys)

    @property
    def text_key(self) -> str:
        return self.key(self.source.options.text_column or "text")

    @property
    def has_text(self) -> bool:
        return self.text_key in self.fields

    def key(self, wanted: str) -> str:
        """The field of this name, whatever its case."""
        if wanted in self.fields:
            return wanted
        return next((key for key in self.fields if key.lower() == wanted.lower()), wanted)

    @property
    def tag_keys(self) -> list[str]:
        """The fields that ``--tag-column`` chooses, by name or by place."""
        keys = list(self.original or self.fields)
        chosen = self.source.options.tag_columns
        return [
            self.key(c) if isinstance(c, str) else keys[c - 1] for c in chosen if isinstance(c, str) or c <= len(keys)
        ]

    def missing(self, key: str, flag: str) -> BadInput:
        return self.error(f"no field {key!r} among {shown(list(self.fields))}. Name the right one with {flag}.")

    def text(self, key: str | None = None) -> str:
        key = key or self.text_key
        if key not in self.fields:
            raise self.missing(key, "--text-column")
        text = self.fields[key]
        if text is None:
            self.source.count(self.line, "record", "without text read as empty")
        elif not isinstance(text, str):
            raise self.error(f"{key!r} must be a string, not {shown(text)}. Correct it, or pass --text-column.")
        self.source.check_size(len(text or ""), self.line)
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

    def annotations(self, key: str | None, kind: type = object) -> list[Any]:
        """``items``, for a field of annotations, which is not looked into when only the text is wanted."""
        return [] if self.source.options.text_only else self.items(key, kind)

    def others(self, *used: str | None) -> dict[str, Any]:
        return {key: value for key, value in self.fields.items() if key not in used}

    def document(self, text: str, mentions: Sequence[Mention], **fields: Any) -> Document:
        return build_document(self.source, self.line, text, mentions, **fields)

    def mentions(self, items: Iterable[Any], text: str | None = None) -> list[Mention]:
        """Mentions from ``[start, end, label]`` lists, or from objects with such keys.

        Given the ``text``, those without offsets are looked for in it.
        """
        mentions, seen = [], set()
        for item in items:
            if fields := entity_fields(item):
                whole, quoted = ((fields.pop("start"), fields.pop("end")),), fields.pop("text")
                mentions.append(Mention(self.line, fields.pop("fragments") or whole, text=quoted or None, **fields))
            elif text is not None and (named := without_offsets(item)):
                mentions += [] if named[:2] in seen else located(self.source, self.line, text, *named)
                seen.add(named[:2])
            else:
                self.source.bad_mention(self.line, f"{shown(item)} is not a mention with a whole start, end and label")
        return mentions

    def count_without_offsets(self, key: str | None, items: list[Any]) -> None:
        """Say which field was taken for such mentions, since one of the user's own can look the same."""
        outcome = f"read as mentions without offsets from field {key!r}; rename it if it holds no entities"
        self.source.count_labels(self.line, "record", outcome, any(map(without_offsets, items)))


@dataclass(frozen=True, eq=False)
class Shape:
    """A kind of record.

    Attributes:
        read: The document of one record, or of those that the next two put together.
        continues: Whether a record belongs with the ones just before it.
        parts: The groups of records to read instead, if one task holds several documents.
        task: What the records of one document share, wherever they stand in the file.
    """

    matches: Callable[[Record], bool]
    read: Callable[[list[Record]], Document]
    continues: Callable[[list[Record], Record], bool] | None = None
    task: Callable[[Record], Hashable | None] = lambda _: None
    parts: Callable[[list[Record]], list[list[Record]]] = lambda records: [records]


def without_offsets(item: object) -> tuple[str, str, dict[str, Any]] | None:
    """The words, type and other fields of ``[words, type]``, or of an object that has no start or end."""
    if isinstance(item, list) and len(item) == 2:
        item = {"text": item[0], "label": item[1]}
    if not isinstance(item, dict):
        return None
    (start, end, label), name = span_keys(item), first_key(item, _NAME_KEYS)
    if start or end or not (name and label and isinstance(item[name], str) and isinstance(item[label], str)):
        return None
    return item[name], item[label], {k: v for k, v in item.items() if k not in (name, label) and v is not None}


def looks_like_mentions(value: object) -> bool:
    """Whether a field is a list that starts with offsets and a label."""
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, dict):
        start, _, label = span_keys(first)
        return bool(start and label)
    return isinstance(first, list) and len(first) >= 3 and isinstance(first[2], str) and bool(as_ranges([first[:2]]))
