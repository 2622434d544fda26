"""Refusing a comparison whose score would tell of a mistake in the files, and not of the tagger."""

import logging
from collections.abc import Collection, Sequence
from itertools import product

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.text.words import is_inside_word

logger = logging.getLogger(__name__)

# Among fewer, a majority may be chance.
_MENTIONS_TO_JUDGE = 10
_TYPES_SHOWN = 5


def check_types(gold: Sequence[Document], name: str, predicted_types: Collection[str]) -> None:
    """Refuse gold with no entities, or with none of ``predicted_types`` if there are any. Name near misses."""
    types = {entity.label for document in gold for entity in document.entities}
    if not types:
        raise SgtgeoError(f"{name}: no entities to score against. To tag plain text, use `sgtgeo predict`.")
    if predicted_types and types.isdisjoint(predicted_types):
        ours, theirs = (", ".join(sorted(side)[:_TYPES_SHOWN]) for side in (types, predicted_types))
        raise SgtgeoError(
            f"{name}: its types ({ours}) and the tagger's ({theirs}) have none in common, so every score would be 0. "
            "Rename them, or check any --tag-column."
        )
    for one, other in product(sorted(types.difference(predicted_types)), predicted_types):
        if one.strip().casefold() == other.strip().casefold():
            logger.warning("%s: its type %r and the tagger's %r are scored as two types.", name, one, other)


def check_offsets(documents: Sequence[Document], name: str) -> None:
    """Refuse documents in which most entities start or end inside a word."""
    total = cut = 0
    for document in documents:
        given = {edge for word in document.words or [] for edge in word}
        for entity in document.entities:
            total += 1
            cut += any(edge not in given and is_inside_word(document.text, edge) for edge in (entity.start, entity.end))
    if total >= _MENTIONS_TO_JUDGE and cut > total / 2:
        raise SgtgeoError(
            f"{name}: {cut:,} of {total:,} entities start or end inside a word, so their offsets are probably wrong. "
            "Offsets count code points from 0, and the end is one past the last character."
        )
