"""The project's own format: a JSON object a line, with offsets in code points."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sgtgeo.document import Document, stated_source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.record import Record, Shape, looks_like_mentions
from sgtgeo.schema import SOURCE_KEY, document_fields, entity_fields, passed_through

# JSON allows these as they are, but they steer terminals, end lines for some tools, or have no UTF-8 form.
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _matches(record: Record) -> bool:
    """Whether a record is surely ours, whatever other fields it carries."""
    entities = record.fields.get("entities", False)
    if not isinstance(entities, list | None) or not record.has_text:
        return False
    if entities == []:
        # doccano numbers its records, and our ids are strings.
        return not (record.has_list("relations") and isinstance(record.fields.get("id"), int))
    first = entities[0] if entities else None
    if first is None or (isinstance(first, dict) and first.keys() >= {"start", "label", "text", "end"}):
        return True
    # Beside tokens, the offsets may count those.
    return not (record.has_list("tokens") or (isinstance(first, dict) and "start_offset" in first))


def labels_beside_guesses(record: Record) -> tuple[str, str] | None:
    """The tool and its field of labels, if it has passed through ``entities`` that are a model's, or empty."""
    fields, entities = record.fields, record.fields.get("entities") or []
    is_scored = isinstance(entities, list) and all(isinstance(e, dict) and e.get("score") is not None for e in entities)
    if "entities" not in fields or not (is_scored or fields.get(SOURCE_KEY) == "model"):
        return None
    if record.has_list("spans") and fields.get("answer") in ("accept", "reject", "ignore"):
        return "prodigy", "spans"
    for key, value in fields.items() if "annotation_id" in fields else ():
        if isinstance(value, list) and value and isinstance(value[0], dict) and {"start", "labels"} <= value[0].keys():
            return "label-studio", key
    # doccano numbers its records, and our ids are strings.
    is_emptied = fields.get("label") == [] and isinstance(fields.get("id"), int)
    return ("doccano", "label") if is_emptied or looks_like_mentions(fields.get("label")) else None


def _read(records: list[Record]) -> Document:
    (record,) = records
    options = record.source.options
    # No tool exports Parquet, and our own keeps the input's labels beside the entities.
    is_settled = options.text_only or options.format == "jsonl" or record.source.column_types
    if not is_settled and (rival := labels_beside_guesses(record)):
        raise record.error(
            f"this record has both 'entities' and a tool's labels in {rival[1]!r}. "
            f"Convert it with --from {rival[0]} for the tool's, or --from jsonl for 'entities'."
        )
    text, fields = record.text(), document_fields(record.fields, record.text_key)
    given = record.fields.get("entities")
    if record.source.options.text_only and given and not (isinstance(given, list) and entity_fields(given[0])):
        # A field of the user's own, such as a post's hashtags.
        fields["meta"]["entities"] = given
    record.count_without_offsets("entities", record.annotations("entities"))
    return record.document(text, record.mentions(record.annotations("entities"), text), **fields)


SHAPE = Shape(_matches, _read)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    for document in documents:
        yield to_json(_record(document, tally)) + "\n"


def write_array(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """The same records as one JSON array."""
    return json_array(_record(document, tally) for document in documents)


def json_array(records: Iterable[object]) -> Iterator[str]:
    yield "["
    for number, record in enumerate(records):
        yield ("," if number else "") + "\n" + to_json(record)
    yield "\n]\n"


def passed_fields(document: Document, taken: Iterable[str], tally: Tally) -> dict[str, Any]:
    """The document's other fields. One whose name the format uses itself gets ``meta_`` before it."""
    fields = passed_through(document.meta, ["id", SOURCE_KEY, *taken])
    _count_renamed(fields, document.meta, document.id, tally)
    return fields


def with_fields(record: dict[str, Any], document: Document, taken: Iterable[str], tally: Tally) -> dict[str, Any]:
    """A record with the document's id before it, and its ``label_source`` and other fields after it."""
    id = {} if document.id is None else {"id": document.id}
    return id | record | stated_source(document) | passed_fields(document, taken, tally)


def to_json(value: object) -> str:
    """Strict JSON on one line."""
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _record(document: Document, tally: Tally) -> dict[str, Any]:
    record = document.to_dict()
    _count_renamed(record, document.meta, document.id, tally)
    for entity, written in zip(document.entities, record["entities"] or [], strict=True):
        _count_renamed(written, entity.meta, document.id, tally)
    return record


def _count_renamed(written: Iterable[str], meta: Mapping[str, Any], id: str | None, tally: Tally) -> None:
    for name in written:
        if name.startswith("meta_") and name not in meta:
            tally.add("field", f"written as {name!r}, since the format uses its name", id)
