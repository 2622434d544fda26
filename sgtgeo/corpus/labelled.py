"""Leaving out the documents that nobody has annotated."""

import logging
from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError

logger = logging.getLogger(__name__)

Pair = tuple[Document, Document]


def labelled_only(documents: Iterable[Document], name: str) -> Iterator[Document]:
    """Yield the labelled documents. How many others there were is logged once, after the last.

    Args:
        name: What messages call the documents: a file's name, or ``"the dev data"``.

    Raises:
        SgtgeoError: There are documents, but none is labelled.

    Example:
        >>> [document.text for document in labelled_only([Document("a"), Document("b", labelled=False)], "notes")]
        ['a']
    """
    total = kept = 0
    for document in documents:
        total += 1
        if document.labelled:
            kept += 1
            yield document
    report_left_out(kept, total, name)


def labelled_pairs(pairs: Iterable[Pair], gold_name: str, predicted_name: str) -> Iterator[Pair]:
    """``labelled_only`` for the gold side of each pair. A text that nothing tagged stays, so that it costs recall.

    Raises:
        SgtgeoError: There are pairs, but no document on one side is labelled.
    """
    total = kept = untagged = 0
    for gold, predicted in pairs:
        total += 1
        if gold.labelled:
            kept += 1
            untagged += not predicted.labelled
            yield gold, predicted
    report_left_out(kept, total, gold_name)
    if kept and untagged == kept:
        raise SgtgeoError(f"{predicted_name}: no document is tagged. Give a tagger's output for these texts.")
    if untagged:
        logger.warning(
            "%s: %s of %s documents are not tagged, so their entities are missed.", predicted_name, untagged, kept
        )


def report_left_out(kept: int, total: int, name: str) -> None:
    """Warn if only some of the documents are labelled, and refuse if none is."""
    if total and not kept:
        raise SgtgeoError(
            f"{name}: no document is labelled, so there are no entities to learn from or score against. "
            "Give annotated documents; `sgtgeo predict` tags plain text."
        )
    if kept < total:
        logger.warning("%s: left out %s of %s documents as not labelled.", name, f"{total - kept:,}", f"{total:,}")
