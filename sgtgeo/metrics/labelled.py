"""Leaving out the documents that nobody has annotated."""

import logging
from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError

logger = logging.getLogger(__name__)


def labelled_only(documents: Iterable[Document], name: str) -> Iterator[Document]:
    """Yield the labelled documents. How many others there were is logged once, after the last.

    Args:
        name: What messages call the documents: a file's name, or ``"the dev data"``.

    Raises:
        SgtgeoError: There are documents, but none is labelled.
    """
    total = kept = 0
    for document in documents:
        total += 1
        if document.labelled:
            kept += 1
            yield document
    check_labelled(kept, total, name)


def check_labelled(kept: int, total: int, name: str) -> None:
    """Report that only ``kept`` of ``total`` documents are labelled, as ``labelled_only`` does."""
    if total and not kept:
        raise SgtgeoError(
            f"{name}: no document is labelled, so there are no entities to learn from or score against. "
            "Give annotated documents; `sgtgeo predict` tags plain text."
        )
    if kept < total:
        logger.warning("%s: left out %s of %s documents as not labelled.", name, f"{total - kept:,}", f"{total:,}")
