"""Cutting a document down to what a format can hold, and counting the loss."""

import re

from sgtgeo.document import Document, Entity
from sgtgeo.formats.tally import Tally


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


def count_lost_fields(document: Document, tally: Tally) -> None:
    tally.add("document", "written without other fields; jsonl can hold them", document.id, bool(document.meta))
