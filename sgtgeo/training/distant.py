"""Distant supervision: bare text, labelled by a dictionary."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, combinations

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.dictionary import Entries, entries_of
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.text.dictionary import Dictionary
from sgtgeo.training.renaming import renamed_copies

logger = logging.getLogger(__name__)


def matched(texts: Iterable[Document], dictionary: Entries, settings: Settings) -> Iterator[Document]:
    """The documents, with the dictionary's matches in place of their own entities, and their renamed copies."""
    entries = [entry[:2] for entry in entries_of(dictionary, "dictionary")]
    matcher = Dictionary(entries, loose=settings.matching == "loose")
    given = list(texts)
    if ignored := sum(len(document.entities) for document in given):
        logger.warning("training data: its %d entities are ignored, since the dictionary labels the text", ignored)
    documents = [replace(d, entities=matcher.find(segment(d, settings)), label_source="model") for d in given]
    counts = Counter(entity.label for document in documents for entity in document.entities)
    if not counts:
        raise SgtgeoError(
            f"dictionary: none of its {len(entries)} names, such as {entries[0][1]!r}, stands in the "
            f"{len(documents)} documents. Check that the type comes first in each entry, and the text's language."
        )
    if unmatched := sorted({label for label, _ in entries} - counts.keys()):
        logger.warning("dictionary: types with no match, which the model will not know: %s", ", ".join(unmatched))
    for one, other in combinations(sorted(counts), 2):
        if one.casefold().strip(".") == other.casefold().strip("."):
            logger.warning("dictionary: %r and %r are learnt as two types", one, other)
    logger.info("dictionary matches: %s", ", ".join(f"{count} {label}" for label, count in counts.most_common()))
    return chain(documents, renamed_copies(documents, matcher.names, settings.renamed_copies, settings.seed))
