"""What the formats with a record for each sentence share."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from sgtgeo.document import Document
from sgtgeo.formats.mentions import Mention
from sgtgeo.formats.record import Record
from sgtgeo.formats.tokens import TokenDocument

_DOCUMENT_KEYS = ("doc_id", "document_id", "doc_key", "orig_id", "org_id")


def read_sentences(
    records: Iterable[Record], mentions: Callable[[Record], list[Mention]], own_fields: Iterable[str]
) -> Iterator[Document]:
    """Join neighbouring records that name the same document. A record that names none is a document.

    A field that is not one of the format's ``own_fields`` passes through, as a list with a value for
    each sentence if the sentences disagree.
    """
    used = ("tokens", *own_fields)
    for id, group in groupby(records, lambda record: record.id(*_DOCUMENT_KEYS) or object()):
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
            yield document.build({key: v[0] if v.count(v[0]) == len(v) else v for key, v in columns.items()})
