"""Prodigy's JSON Lines: a task a record, with ``spans`` and the annotator's ``answer``."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import build_document
from sgtgeo.formats.records.record import Record, looks_like_mentions

_REFUSALS = ("reject", "ignore")
_OWN_FIELDS = ("token_start", "token_end", "answer")


def matches(record: Record) -> bool:
    spans = record.fields.get("spans")
    return (
        looks_like_mentions(spans)
        or (spans == [] and record.text_key in record.fields)
        or record.first_key("_task_hash") is not None
        or (record.has_list("spans") and record.fields.get("answer") == "accept")
        or record.fields.get("answer") in _REFUSALS
    )


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        source, spans, answer = record.source, record.annotations("spans"), record.fields.get("answer")
        kept = [span for span in spans if not isinstance(span, dict) or span.get("answer") not in _REFUSALS]
        if answer in _REFUSALS or (spans and not kept):
            source.count_labels(record.line, "rejected or ignored task", "read as not labelled")
            kept, labelled = [], False
        else:
            source.count(record.line, "rejected span", "left out", len(spans) - len(kept))
            labelled = answer == "accept" or record.has_list("spans")
        mentions = record.mentions(record.within(s).others(*_OWN_FIELDS) if isinstance(s, dict) else s for s in kept)
        meta = record.others("id", record.text_key, "spans", "tokens")
        yield build_document(
            source, record.line, record.text(), mentions, id=record.id("id"), meta=meta, labelled=labelled
        )
