"""doccano's JSON Lines exports, with or without relations."""

from collections.abc import Iterable, Iterator
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import build_document
from sgtgeo.formats.records.record import Record, looks_like_mentions

_KEYS = ("entities", "label", "labels", "annotations")


def matches(record: Record) -> bool:
    return any(looks_like_mentions(value) or value == [] for value in map(record.fields.get, _KEYS))


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        # Older versions call the text "data".
        old = record.text_key not in record.fields and isinstance(record.fields.get("data"), str)
        text = record.fields["data"] if old else record.text()
        key = next((key for key in _KEYS if looks_like_mentions(record.fields.get(key))), None)
        key = key or next((key for key in _KEYS if record.fields.get(key) == []), record.first_key(*_KEYS))
        mentions = record.mentions(record.annotations(key))
        meta = record.others("id", "data" if old else record.text_key, key)
        fields: dict[str, Any] = {"id": record.id("id"), "meta": meta, "labelled": key is not None}
        yield build_document(record.source, record.line, text, mentions, basis="unstated" if key else None, **fields)
