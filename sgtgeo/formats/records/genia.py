"""The ``jsonlines`` of GENIA and ACE: a sentence a record, with ``entity_mentions`` over its tokens."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.sentence_records import read_sentences


def matches(record: Record) -> bool:
    return record.has_list("tokens") and "entity_mentions" in record.fields


def read(records: Iterable[Record]) -> Iterator[Document]:
    return read_sentences(
        records,
        lambda record: record.mentions(record.annotations("entity_mentions")),
        ["entity_mentions"],
        ["sent_id"],
    )
