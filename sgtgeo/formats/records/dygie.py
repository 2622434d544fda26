"""DyGIE's JSON Lines: a document a record, with inclusive token offsets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tokens import TokenDocument
from sgtgeo.formats.plumbing.source import shown
from sgtgeo.formats.records.record import Record


def matches(record: Record) -> bool:
    annotated = record.has_list("ner") or record.has_list("ners")
    return record.has_list("sentences") and (annotated or record.text_key not in record.fields)


def read(records: Iterable[Record]) -> Iterator[Document]:
    """Offsets in ``ner`` count through the document; those in ``ners``, a variant, within each sentence."""
    for record in records:
        if not record.has_list("sentences"):
            raise record.error("no list of 'sentences' in this record. Add it, or pass another --from.")
        id_key = record.first_key("doc_key", "id") or "id"
        document = TokenDocument(record.source, record.id(id_key))
        sentences, local = record.items("sentences", list), record.annotations("ners", list)
        if local and len(local) != len(sentences):
            raise record.error(f"{len(sentences)} sentences, but {len(local)} lists in 'ners'. Give each one.")
        for index, tokens in enumerate(sentences):
            if not all(isinstance(token, str) for token in tokens):
                raise record.error(f"a sentence must be a list of strings, not {shown(tokens)}. Correct it.")
            document.add_sentence(record.line, tokens, _mentions(record, local[index]) if local else [])
        for spans in record.annotations("ner", list):
            document.add_mentions(_mentions(record, spans))
        meta = record.others(id_key, "sentences", "ner", "ners")
        yield document.build(meta, labelled=record.first_key("ner", "ners") is not None)


def _mentions(record: Record, spans: list[object]) -> list[Mention]:
    return [replace(m, pieces=((m.pieces[0][0], m.pieces[0][1] + 1),)) for m in record.mentions(spans)]
