"""What the formats with a record for each sentence share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tokens import TokenDocument
from sgtgeo.formats.records.record import Record

_DOCUMENT_KEYS = ("doc_id", "document_id", "doc_key", "orig_id", "org_id")


def read_sentences(
    records: Iterable[Record],
    mentions: Callable[[Record], list[Mention]],
    label_keys: Sequence[str],
    own_fields: Iterable[str] = (),
) -> Iterator[Document]:
    """Join neighbouring records that name the same document. A record that names none is a document.

    A record with none of ``label_keys`` is not labelled, and is never joined to one that is. A field that is
    not one of the format's ``own_fields`` passes through, as a list with a value for each sentence if the
    sentences disagree.
    """
    used = ("tokens", *label_keys, *own_fields)

    def belonging(record: Record) -> tuple[object, bool]:
        return record.id(*_DOCUMENT_KEYS) or object(), record.first_key(*label_keys) is not None

    for (id, labelled), group in groupby(records, belonging):
        document, others = None, []
        for record in group:
            if not record.has_list("tokens"):
                raise record.error("no list of 'tokens' in this record. Add it, or pass another --from.")
            id_key = record.first_key(*_DOCUMENT_KEYS) if isinstance(id, str) else "id"
            document = document or TokenDocument(record.source, record.id(id_key or "id"))
            document.add_sentence(record.line, record.items("tokens", str), mentions(record))
            others.append(record.others(id_key, *used))
        columns = {key: [fields.get(key) for fields in others] for key in {k: None for f in others for k in f}}
        if document:
            meta = {key: v[0] if v.count(v[0]) == len(v) else v for key, v in columns.items()}
            yield document.build(meta, labelled=labelled)
