"""Prodigy's JSON Lines: a task a record, with ``spans`` and the annotator's ``answer``."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.mentions import build_document
from sgtgeo.formats.record import Record, looks_like_mentions

_REFUSALS = ("reject", "ignore")


def matches(record: Record) -> bool:
    spans = record.fields.get("spans")
    return (
        looks_like_mentions(spans)
        or (spans == [] and record.text_key in record.fields)
        or record.first_key("_task_hash") is not None
        or record.fields.get("answer") in _REFUSALS
    )


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        source, spans = record.source, record.items("spans")
        if record.fields.get("answer") in _REFUSALS:
            source.count(record.line, "rejected or ignored task", "left out")
            continue
        kept = [span for span in spans if not isinstance(span, dict) or span.get("answer") not in _REFUSALS]
        if spans and not kept:
            source.count(record.line, "rejected or ignored task", "left out")
            continue
        source.count(record.line, "rejected span", "left out", len(spans) - len(kept))
        meta = record.others("id", record.text_key, "spans", "tokens")
        yield build_document(source, record.line, record.text(), record.mentions(kept), id=record.id("id"), meta=meta)
