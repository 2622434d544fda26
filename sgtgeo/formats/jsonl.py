"""The project's own format: a JSON object a line, with offsets in code points."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sgtgeo.document import Document, Entity
from sgtgeo.formats.mentions import build_document
from sgtgeo.formats.record import Record, as_ranges, looks_like_mentions
from sgtgeo.formats.tally import Tally

# JSON allows these as they are, but they steer terminals, end lines for some tools, or have no UTF-8 form.
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def matches(record: Record) -> bool:
    """Whether a record is surely ours, whatever other fields it carries."""
    if record.text_key not in record.fields or not record.has_list("entities"):
        return False
    first = next(iter(record.fields["entities"]), None)
    return not (
        isinstance(first, dict) and ("start_offset" in first or ("type" in first and record.has_list("tokens")))
    )


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        text = record.text()
        # "words": 250 is the user's own field, and passes through.
        given = {key: as_ranges(record.fields.get(key)) for key in ("sentences", "words")}
        ranges: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        meta = record.others("id", record.text_key, "entities", *ranges)
        for key, value in meta.items():
            if "entities" not in record.fields and looks_like_mentions(value):
                outcome = f"with {key!r} passed through; as 'entities' it would be read"
                record.source.count(record.line, "record", outcome)
        mentions = record.mentions(record.items("entities"))
        yield build_document(record.source, record.line, text, mentions, id=record.id("id"), meta=meta, **ranges)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    for document in documents:
        record: dict[str, Any] = {} if document.id is None else {"id": document.id}
        record |= {
            "text": document.text,
            "entities": [_entity_record(entity) for entity in document.entities],
        }
        if document.sentences is not None:
            record["sentences"] = document.sentences
        if document.words is not None:
            record["words"] = document.words
        yield to_json(record | passed_fields(document, record, tally)) + "\n"


def passed_fields(document: Document, taken: Iterable[str], tally: Tally) -> dict[str, Any]:
    """The document's other fields. One whose name the format uses itself gets ``meta_`` before it."""
    fields = {}
    reserved = {"id", *taken}
    for key, value in document.meta.items():
        name = str(key)
        while name in reserved or (name != str(key) and name in document.meta):
            name = f"meta_{name}"
        if name != str(key):
            tally.add("field", f"named {key!r} written as {name!r}", document.id)
        fields[name] = _plain(value)
    return fields


def to_json(value: object) -> str:
    """Strict JSON on one line."""
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _entity_record(entity: Entity) -> dict[str, Any]:
    record = {"start": int(entity.start), "end": int(entity.end), "label": entity.label, "text": entity.text}
    optional = {
        "score": entity.score,
        "fragments": entity.fragments or None,
        "attention": entity.attention or None,
    }
    return record | {key: _plain(value) for key, value in optional.items() if value is not None}
