"""One text in several documents."""

import logging
from collections.abc import Iterable
from hashlib import blake2b

from sgtgeo.document import Document

logger = logging.getLogger(__name__)

TEXT_KEY_BYTES = 16


def text_key(text: str) -> bytes:
    """Equal for texts that differ only in white space, as a text and its tokenised copy do."""
    return blake2b(_squeezed(text).encode("utf-8", "surrogatepass"), digest_size=TEXT_KEY_BYTES).digest()


def overruled(name: str, documents: Iterable[Document]) -> set[int]:
    """The places of the documents whose text is labelled differently in one that counts more. They are logged.

    The last one counts, but a model's output, in which every entity has a score, never overrules other labels.
    """
    rows = [(text_key(d.text), _labelling(d), _is_predicted(d), d.id or d.text[:30]) for d in documents]
    # A stable sort, so that the last of the others is the last to be written.
    counting = {key: labelling for key, labelling, *_ in sorted(rows, key=lambda row: not row[2])}
    places = {place for place, (key, labelling, *_) in enumerate(rows) if labelling != counting[key]}
    if places:
        logger.warning(
            "%s: documents left out because a later one, or one that is no model's output, labels the same text "
            "differently: %d, such as %r",
            *(name, len(places), rows[min(places)][3]),
        )
    return places


def _is_predicted(document: Document) -> bool:
    return bool(document.entities) and all(entity.score is not None for entity in document.entities)


def _labelling(document: Document) -> int:
    """Equal for documents with one ``text_key`` that mark the same mentions: their places ignore white space too."""
    marks, done, visible = [], 0, 0
    for entity in document.entities:
        visible, done = visible + len(_squeezed(document.text[done : entity.start])), entity.start
        marks.append((visible, _squeezed(entity.text), entity.label, len(entity.fragments)))
    return hash(tuple(marks))


def _squeezed(text: str) -> str:
    return "".join(text.split())
