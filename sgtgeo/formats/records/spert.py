"""SpERT's JSON: a sentence a record, with ``entities`` over its tokens."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.sentence_records import read_sentences

_OWN_FIELDS = ("relations", "pos", "ltokens", "rtokens")


def matches(record: Record) -> bool:
    return record.has_list("tokens") and record.has_list("entities")


def read(records: Iterable[Record]) -> Iterator[Document]:
    return read_sentences(records, _mentions, ["entities"], _OWN_FIELDS)


def _mentions(record: Record) -> list[Mention]:
    for key in ("relations", "pos"):
        record.source.count_labels(record.line, "sentence", f"read without {key!r}", bool(record.fields.get(key)))
    return record.mentions(record.annotations("entities"))
