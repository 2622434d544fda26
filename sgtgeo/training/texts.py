"""The documents of a run, read once: which of them count, and under which labels."""

import logging
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from os import PathLike

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.training.examples import pack, unpack

logger = logging.getLogger(__name__)

Corpus = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Document]

_USUAL_BLANK_SHARE = 0.05


def text_key(document: Document) -> bytes:
    """Equal for texts that differ only in white space, as a text and its tokenised copy do."""
    return blake2b(_squeezed(document.text).encode("utf-8", "surrogatepass"), digest_size=16).digest()


def outside(dev_keys: Container[bytes], documents: Iterable[Document]) -> Iterator[Document]:
    """The training documents whose text is not also dev data."""
    kept = left_out = 0
    for document in documents:
        if text_key(document) in dev_keys:
            left_out += 1
        else:
            kept += 1
            yield document
    if left_out and not kept:
        raise SgtgeoError("training data: every text is also dev data. Give --dev other documents, or leave it out.")
    if left_out:
        logger.warning("training data: documents left out because their text is also dev data: %d", left_out)


class Texts:
    """Labelled documents, held compressed. Where one text is labelled in several ways, the last way counts.

    Attributes:
        name: For messages.
        keys: The ``text_key`` of each document.
        labels: The entity types, sorted.

    Raises:
        SgtgeoError: There are no entities.
    """

    def __init__(self, name: str, documents: Iterable[Document]) -> None:
        self.name = name
        rows = [(text_key(d), _labelling(d), pack(_bare(d))) for d in documents]
        last = {key: labelling for key, labelling, _ in rows}
        replaced = [packed for key, labelling, packed in rows if labelling != last[key]]
        if replaced:
            logger.warning(
                "%s: documents left out because a later one labels the same text differently: %d, such as %r",
                *(name, len(replaced), _title(unpack(replaced[0]))),
            )
        self.keys = last.keys()
        self._packed = [packed for key, labelling, packed in rows if labelling == last[key]]
        self.labels = tuple(sorted({entity.label for document in self for entity in document.entities}))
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
                blank.append((len(document.text), _title(document)))
        if (share := sum(length for length, _ in blank) / total) > _USUAL_BLANK_SHARE:
            logger.warning(
                "%s: %d documents with %.0f%% of the text, such as %r, are labelled as having no entities",
                *(self.name, len(blank), 100 * share, max(blank)[1]),
            )


def _labelling(document: Document) -> int:
    """Equal for documents with one ``text_key`` that mark the same mentions: their places ignore white space too."""
    marks, done, visible = [], 0, 0
    for entity in document.entities:
        visible, done = visible + len(_squeezed(document.text[done : entity.start])), entity.start
        marks.append((visible, _squeezed(entity.text), entity.label, len(entity.fragments)))
    return hash(tuple(marks))


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _bare(document: Document) -> Document:
    """Without the other fields, which training never reads and which may be anything."""
    entities = [replace(entity, meta={}) if entity.meta else entity for entity in document.entities]
    return replace(document, entities=entities, meta={})


def _title(document: Document) -> str:
    return document.id or document.text[:30]
