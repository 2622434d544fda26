"""The documents of a run, read once: which of them count, and under which labels."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike

from sgtgeo.corpus.repeats import merged, text_key
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.model.label_space import entity_types
from sgtgeo.training.examples import pack, unpack

logger = logging.getLogger(__name__)

Corpus = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Document]

_USUAL_BLANK_SHARE = 0.05
# Fewer or shorter lines may be headings or stock phrases.
_TELLING_LINES, _TELLING_CHARACTERS = 3, 50


def _line_keys(document: Document) -> list[bytes]:
    """Those of its long lines, if it has sentences of its own. A file of tokens puts each sentence on a line."""
    lines = document.text.split("\n") if document.sentences else []
    return [text_key(line) for line in lines if len(line) >= _TELLING_CHARACTERS]


class Known:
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
    known, kept, left_out = Known(dev), 0, 0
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


class Texts:
    """Labelled documents, held compressed. A text that is labelled in several ways is ``merged``.

    Attributes:
        name: For messages.
        labels: The entity types, sorted.

    Raises:
        SgtgeoError: There are no entities.
    """

    def __init__(self, name: str, documents: Iterable[Document]) -> None:
        self.name = name
        self._packed = [pack(_bare(document)) for document in documents]
        self._packed = list(map(pack, merged(name, self)))
        self.labels = entity_types(self)
        if not self.labels:
            raise SgtgeoError(
                f"{name}: no entities in its {len(self._packed)} documents. Give annotated files; if they are, "
                "check their format with `sgtgeo convert`, or name it with --from."
            )

    def __iter__(self) -> Iterator[Document]:
        return map(unpack, self._packed)

    def warn_of_blanks(self) -> None:
        """Some formats can't tell a text with no entities from one that nobody has annotated."""
        blank, total = [], 0
        for document in self:
            total += len(document.text)
            if not document.entities:
                blank.append((len(document.text), document.id or document.text[:30]))
        if (share := sum(length for length, _ in blank) / total) > _USUAL_BLANK_SHARE:
            logger.warning(
                "%s: %d documents with %.0f%% of the text, such as %r, are labelled as having no entities",
                *(self.name, len(blank), 100 * share, max(blank)[1]),
            )


def _bare(document: Document) -> Document:
    """Without the other fields, which training never reads and which may be anything."""
    entities = [replace(entity, meta={}) if entity.meta else entity for entity in document.entities]
    return replace(document, entities=entities, meta={})
