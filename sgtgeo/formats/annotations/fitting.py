"""Cutting a document down to what a format can hold, and counting the loss."""

import re
from collections.abc import Container

from sgtgeo.document import Document, Entity
from sgtgeo.formats.plumbing.tally import Tally


def continuous(document: Document, tally: Tally) -> list[Entity]:
    entities = [entity for entity in document.entities if not entity.fragments]
    lost = len(document.entities) - len(entities)
    tally.add("discontinuous mention", "left out; jsonl and brat can hold them", document.id, lost)
    return entities


def fitted_label(label: str, forbidden: str, document: Document, tally: Tally) -> str:
    """``label`` with an underscore for each match of the pattern ``forbidden``."""
    fitted = re.sub(forbidden, "_", label)
    tally.add("label", "written with _ for characters that the format forbids", document.id, fitted != label)
    return fitted


def count_lost(document: Document, tally: Tally, *kinds: str) -> None:
    """Count what the document has of ``kinds``, which are the keys below."""
    entities = document.entities
    amounts = {
        "id": ("document", "ids", document.id is not None),
        "fields": ("document", "other fields", bool(document.meta)),
        "splits": ("document", "word and sentence splits", bool(document.words or document.sentences)),
        "scores": ("mention", "scores", sum(entity.score is not None for entity in entities)),
        "attention": ("mention", "attention weights", sum(bool(entity.attention) for entity in entities)),
    }
    for noun, what, count in map(amounts.__getitem__, kinds):
        tally.add(noun, f"written without {what}; jsonl can hold them", document.id, count)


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
