"""Distant supervision: bare text, labelled by a dictionary."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial

from sgtgeo.errors import SgtgeoError
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.text.dictionary import Dictionary
from sgtgeo.training.augmentation import renamed_copies
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.labellers.targets import Targets
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)


def matches(corpus: Corpus, settings: Settings) -> Targets | None:
    """A dictionary misses many entities, so its matches are partial labels. Copies bring in its other names."""
    if not corpus.names:
        return None
    matcher = Dictionary([entry[:2] for entry in corpus.names], loose=settings.matching == "loose")
    texts = Texts(replace(d, entities=matcher.find(segment(d, settings)), label_source="model") for d in corpus.bare)
    if not texts.entities:
        raise SgtgeoError(
            f"dictionary: none of its {len(corpus.names)} names, such as {corpus.names[0][1]!r}, stands in the "
            f"{len(texts)} documents. Check that the type comes first in each entry, and the text's language."
        )
    if unmatched := sorted({entry.label for entry in corpus.names} - texts.types):
        logger.warning("dictionary: types with no match, which the model will not know: %s", ", ".join(unmatched))
    counts = Counter(entity.label for document in texts for entity in document.entities)
    logger.info("dictionary matches: %s", ", ".join(f"{count} {label}" for label, count in counts.most_common()))
    augment = partial(renamed_copies, types=matcher.names, copies=settings.renamed_copies, seed=settings.seed)
    shares = dict.fromkeys(texts.types, settings.matched_share)
    return Targets(texts, shares, augment, is_bare_text=bool(corpus.marked_types))
