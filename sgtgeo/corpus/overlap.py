"""Text that two corpora share."""

import logging
from collections.abc import Iterable, Iterator

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError

logger = logging.getLogger(__name__)

# Fewer or shorter lines may be headings or stock phrases.
_TELLING_LINES, _TELLING_CHARACTERS = 3, 50


def _line_keys(document: Document) -> list[bytes]:
    """Those of its long lines, if it has sentences of its own. A file of tokens puts each sentence on a line."""
    lines = document.text.split("\n") if document.sentences else []
    return [text_key(line) for line in lines if len(line) >= _TELLING_CHARACTERS]


class KnownTexts:
    """Holds a document whose text is that of one of ``documents``.

    Sentences that were grouped into documents on reading may be grouped otherwise there, so most of them are enough.
    """

    def __init__(self, documents: Iterable[Document]) -> None:
        self._keys = {key for document in documents for key in (text_key(document.text), *_line_keys(document))}

    def __contains__(self, document: Document) -> bool:
        if not self._keys:
            return False
        lines = _line_keys(document)
        shared = sum(key in self._keys for key in lines)
        return text_key(document.text) in self._keys or (shared >= _TELLING_LINES and 2 * shared > len(lines))


def outside(dev: Iterable[Document], documents: Iterable[Document]) -> Iterator[Document]:
    """The training documents whose text is not also dev data."""
    known, kept, left_out = KnownTexts(dev), 0, 0
    for document in documents:
        if document in known:
            left_out += 1
        else:
            kept += 1
            yield document
    if left_out and not kept:
        raise SgtgeoError("training data: every text is also dev data. Give --dev other documents, or leave it out.")
    if left_out:
        logger.warning("training data: documents left out because their text is also dev data: %d", left_out)
