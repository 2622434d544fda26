"""spaCy's ``DocBin``. It is one compressed block, so a file is held in memory."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any

import numpy as np

from sgtgeo.document import Document
from sgtgeo.errors import first_line
from sgtgeo.formats.annotations.fitting import encodable
from sgtgeo.formats.plumbing.extras import imported
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import with_fields
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.spans import RESERVED, SPACY_GROUP
from sgtgeo.schema import plain
from sgtgeo.text import segment

_KEPT = ("text", "ents")


def matches(source: Source) -> bool:
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(source.stream.peek(1024), 9)[1:] == b"\xa7version"
    return False


def records(source: Source) -> Iterator[Record]:
    """Each ``Doc`` as its ``to_json``, with the plain values of its ``user_data`` as other fields."""
    spacy, data = imported("spacy", "spacy"), source.stream.read()
    limit = source.options.unpacked_limit(len(data))
    try:
        docs = None
        if len(zlib.decompressobj().decompress(data, limit + 1)) <= limit:
            packed = spacy.tokens.DocBin().from_bytes(data)
            docs = list(packed.get_docs(spacy.vocab.Vocab())) if _characters(spacy, packed) <= limit else None
    except (zlib.error, ValueError, LookupError, TypeError, AssertionError) as error:
        raise source.error(None, f"not a whole DocBin ({first_line(error)}). Export it again.") from None
    if docs is None:
        raise source.options.too_packed(source.name)
    for number, doc in enumerate(docs, 1):
        own = {key: plain(value) for key, value in doc.user_data.items() if isinstance(key, str)}
        fields = doc.to_json()
        # spaCy takes an empty text to have every kind of annotation.
        if not (doc.spans or (len(doc) and "ents" in fields)):
            fields = {key: fields[key] for key in ("text", "cats") if key in fields}
        yield Record(source, number, own | {key: value for key, value in fields.items() if value or key in _KEPT})


def _characters(spacy: Any, packed: Any) -> int:
    """A string is stored once, however many tokens have it as their text, lemma or tag."""
    lengths = {spacy.strings.hash_string(string): len(string) for string in packed.strings}
    counted = (zip(*np.unique(tokens, return_counts=True), strict=True) for tokens in packed.tokens)
    return sum(lengths.get(int(key), 0) * int(count) for key, count in chain.from_iterable(counted))


def write(documents: Iterable[Document], tally: Tally) -> Iterator[bytes]:
    """Every entity goes to ``doc.spans["sc"]``, and those that can lie flat to ``doc.ents`` too."""
    spacy = imported("spacy", "spacy")
    vocab, docs = spacy.vocab.Vocab(), spacy.tokens.DocBin(store_user_data=True)
    for document in documents:
        docs.add(_doc(spacy, vocab, document, tally))
    yield docs.to_bytes()


def _doc(spacy: Any, vocab: Any, document: Document, tally: Tally) -> Any:
    text, entities, split = encodable(document.text, tally), document.entities, segment(document, as_typeset=True)
    words = document.words or zip(split.starts.tolist(), split.ends.tolist(), strict=True)
    firsts, lasts = {entity.start for entity in entities}, {entity.end for entity in entities}
    tokens, spaces = list[str](), list[bool]()
    for start, end in pairwise(sorted({0, len(text), *chain(*words), *firsts, *lasts})):
        # One space belongs to the token before it, unless a mention starts or ends with that space.
        if tokens and not spaces[-1] and text[start] == " " and start not in firsts and start + 1 not in lasts:
            spaces[-1], start = True, start + 1
        if start < end:
            tokens.append(text[start:end])
            spaces.append(False)
    doc = spacy.tokens.Doc(vocab, words=tokens, spaces=spaces)
    if document.sentences and tokens:
        starts = {start for start, _ in document.sentences}
        for token in doc:
            token.is_sent_start = token.i == 0 or token.idx in starts
    if document.labelled:
        spans = [doc.char_span(int(e.start), int(e.end), encodable(e.label, tally)) for e in entities]
        doc.spans[SPACY_GROUP] = spans
        doc.set_ents(spacy.util.filter_spans(spans))
    fields = with_fields({}, document, (*RESERVED, "sents"), tally)
    # Through JSON text, since msgpack holds neither lone surrogates nor numbers of over 64 bits.
    text = encodable(json.dumps(fields, ensure_ascii=False), tally)
    doc.user_data.update(json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 19 else digits))
    return doc
