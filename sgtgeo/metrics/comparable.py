"""Gold types that a tagger's do not match, which would make a score tell of the names and not of the tagger."""

import logging
from collections.abc import Collection, Sequence
from itertools import product

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError

logger = logging.getLogger(__name__)

_TYPES_SHOWN = 5


def check_types(
    gold: Sequence[Document], name: str, predicted_types: Collection[str], *, must_share: bool = False
) -> None:
    """Refuse gold with no entities. Warn if it has none of ``predicted_types``, and of near misses.

    Args:
        must_share: Refuse the first case too. Between two files it means that one was read by the wrong column.
    """
    types = {entity.label for document in gold for entity in document.entities}
    if not types:
        raise SgtgeoError(f"{name}: no entities to score against. To tag plain text, use `sgtgeo predict`.")
    if predicted_types and types.isdisjoint(predicted_types):
        ours, theirs = (", ".join(sorted(side)[:_TYPES_SHOWN]) for side in (types, predicted_types))
        message = f"{name}: its types ({ours}) and the tagger's ({theirs}) have none in common, so every score is 0."
        if must_share:
            raise SgtgeoError(f"{message} Rename them, or check any --tag-column.")
        logger.warning("%s", message)
    for one, other in product(sorted(types.difference(predicted_types)), predicted_types):
        if one.strip().casefold() == other.strip().casefold():
            logger.warning("%s: its type %r and the tagger's %r are scored as two types.", name, one, other)
