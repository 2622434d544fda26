"""Labels whose offsets do not fit their text."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sgtgeo.corpus.labelled import gold_only
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.text.segmentation import typeset_words
from sgtgeo.text.words import without_blanks

logger = logging.getLogger(__name__)

# What to add to a start and an end, and the slip that this would undo.
_SLIPS = {
    (0, 1): "Their ends seem to be one too small: an end is exclusive, so add 1 to each.",
    (0, -1): "Their ends seem to be one too large: subtract 1 from each.",
    (-1, -1): "Their offsets seem to count from 1: subtract 1 from each start and end.",
    (-1, 0): "Their starts seem to count from 1: subtract 1 from each.",
    (1, 1): "Their offsets seem to be one too small: add 1 to each start and end.",
}
# Among fewer, a majority may be chance.
_MENTIONS_TO_JUDGE = 10
_EXPLAINED_SHARE = 0.9
_OTHERWISE = (
    "Offsets must count the code points of the text as given, not bytes or tokens. "
    "If the entities really are parts of words, give the corpus's own `words` in jsonl."
)


def trimmed(name: str, documents: Iterable[Document]) -> Iterator[Document]:
    """With no blank at either end of an entity, as files are read. How many had one is logged after the last."""
    count = 0
    for document in documents:
        pieces = [without_blanks(document.text, entity.pieces) for entity in document.entities]
        if changed := sum(new != entity.pieces for new, entity in zip(pieces, document.entities, strict=True)):
            count += changed
            entities = [
                replace(entity, start=new[0][0], end=new[-1][1], text="", fragments=new if len(new) > 1 else ())
                for new, entity in zip(pieces, document.entities, strict=True)
                if new
            ]
            document = replace(document, entities=entities)
        yield document
    if count:
        logger.warning("%s: entities trimmed of spaces at either end: %d", name, count)


def refuse_misfits(name: str, documents: Iterable[Document]) -> int:
    """The number of entities that do not start and end where words do.

    Raises:
        SgtgeoError: They are most of all entities, or of those in consecutive documents that one slip explains, as
            one file among several would give. The message names the likely cause.
    """
    whole, stretch = _Fit(name), None
    for document in documents:
        own = _Fit(f"{name}, from {document.id or document.text[:30]!r} on", document)
        whole.add(own)
        if own.mostly_fits():
            stretch = None
        elif own.total:
            stretch = own if stretch is None else stretch.add(own)
            if stretch.total >= 2 * _MENTIONS_TO_JUDGE and stretch.has_one_slip():
                raise stretch.error()
    if whole.total >= _MENTIONS_TO_JUDGE and not whole.mostly_fits():
        raise whole.error()
    return whole.total - whole.fitting[0, 0]


def scorable(name: str, documents: Iterable[Document]) -> list[Document]:
    """The documents to score a model against: gold, trimmed, and checked by ``refuse_misfits``."""
    gold = list(trimmed(name, gold_only(documents, name)))
    if count := refuse_misfits(name, gold):
        logger.warning("%s: entities that start or end inside a word, and so count as missed: %d", name, count)
    return gold


class _Fit:
    """How many entities lie on words as they are, under ``(0, 0)``, and with each slip undone."""

    def __init__(self, name: str, document: Document | None = None) -> None:
        self.name, self.total, self.example = name, 0, ""
        self.fitting: Counter[tuple[int, int]] = Counter()
        if document is None or not document.entities:
            return
        starts, ends = map(set, typeset_words(document)[0].T.tolist())
        for entity in document.entities:
            fits = [s for s in ((0, 0), *_SLIPS) if entity.start + s[0] in starts and entity.end + s[1] in ends]
            self.fitting.update(fits)
            self.total += 1
            self.example = self.example or ("" if (0, 0) in fits else entity.text[:40])

    def add(self, other: "_Fit") -> "_Fit":
        self.fitting.update(other.fitting)
        self.total, self.example = self.total + other.total, self.example or other.example
        return self

    def mostly_fits(self) -> bool:
        return 0 < self.total <= 2 * self.fitting[0, 0]

    def has_one_slip(self) -> bool:
        return max(self.fitting[slip] for slip in _SLIPS) >= _EXPLAINED_SHARE * self.total

    def error(self) -> SgtgeoError:
        slip = max(_SLIPS, key=self.fitting.__getitem__)
        return SgtgeoError(
            f"{self.name}: {self.total - self.fitting[0, 0]} of {self.total} entities, such as {self.example!r}, "
            f"do not start and end on words. {_SLIPS[slip] if 2 * self.fitting[slip] > self.total else _OTHERWISE}"
        )
