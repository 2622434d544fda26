"""SpERT's JSON: a sentence a record, with ``entities`` over its tokens."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.record import Record
from sgtgeo.formats.sentence_records import read_sentences

_OWN_FIELDS = ("entities", "relations", "pos", "ltokens", "rtokens")


def matches(record: Record) -> bool:
    return record.has_list("tokens") and record.has_list("entities")


def read(records: Iterable[Record]) -> Iterator[Document]:
    return read_sentences(records, lambda record: record.mentions(record.items("entities")), _OWN_FIELDS)
