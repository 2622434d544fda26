"""Cutting a document down to what a format can hold, and counting the loss."""

import re
from collections.abc import Container
from dataclasses import replace

from sgtgeo.document import Document, Entity
from sgtgeo.formats.plumbing.tally import Tally

# "fragments" are discontinuous mentions, and "meta" a mention's other fields. The writers count any finer loss.
_LACKS = {
    "conll": "id fields scores attention fragments meta",
    "pubtator": "fields splits scores attention fragments",
    "brat": "fields splits scores attention",
    "csv": "splits attention fragments",
    "label-studio": "splits attention fragments",
    "prodigy": "splits attention fragments",
    "doccano": "splits scores attention fragments meta",
    "docbin": "scores attention fragments meta",
}


def fitted(document: Document, format: str, tally: Tally) -> Document:
    """The document without the mentions that the format can't hold. All that it lacks is counted."""
    entities = document.entities
    amounts = {
        "id": ("document", "ids", document.id is not None),
        "fields": ("document", "other fields", bool(document.meta)),
        "splits": ("document", "word and sentence splits", bool(document.words or document.sentences)),
        "scores": ("mention", "scores", sum(entity.score is not None for entity in entities)),
        "attention": ("mention", "attention weights", sum(bool(entity.attention) for entity in entities)),
    }
    for kind in _LACKS.get(format, "").split():
        if kind in amounts:
            noun, what, count = amounts[kind]
            tally.add(noun, f"written without {what}; jsonl can hold them", document.id, count)
        elif kind == "meta":
            for entity in document.entities:
                count_lost_meta(entity, (), document, tally)
        elif lost := sum(bool(entity.fragments) for entity in entities):
            tally.add("discontinuous mention", "left out; jsonl and brat can hold them", document.id, lost)
            document = replace(document, entities=[entity for entity in entities if not entity.fragments])
    return document


def fitted_label(label: str, forbidden: str, document: Document, tally: Tally) -> str:
    """``label`` with an underscore for each match of the pattern ``forbidden``."""
    written = re.sub(forbidden, "_", label)
    tally.add("label", "written with _ for characters that the format forbids", document.id, written != label)
    return written


def count_lost_meta(entity: Entity, held: Container[str], document: Document, tally: Tally) -> None:
    lost = sum(key not in held for key in entity.meta)
    tally.add("field", "of mentions left out; jsonl can hold them", document.id, lost)


def encodable(text: str, tally: Tally) -> str:
    """``text`` without what has no UTF-8 form."""
    try:
        text.encode()
    except UnicodeEncodeError:
        text, count = re.subn("[\ud800-\udfff]", "\ufffd", text)
        tally.add("lone surrogate", "written as U+FFFD; jsonl can hold them", None, count)
    return text
