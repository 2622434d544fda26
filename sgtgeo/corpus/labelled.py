"""Whose labels count. This is the one place that decides by ``Document.label_source``."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError

logger = logging.getLogger(__name__)

Pair = tuple[Document, Document]

# What each kind of document is left out as, and the way out.
_REASONS = {
    "model": (
        "a model's output",
        'Once people have checked it, pass --checked, or set its "label_source" to "people".',
    ),
    "partial": ("partly labelled", "Complete the labels, then pass --checked."),
    "none": ("not labelled", ""),
}


def is_gold(document: Document) -> bool:
    """Whether people have marked all its entities, so that it can be scored against, and learnt as it is."""
    return document.label_source == "people"


def is_by_people(document: Document) -> bool:
    """Whether the entities that it has are right, though others may be missing."""
    return document.label_source in ("people", "partial")


class LeftOut:
    """Sorts the documents of one corpus, and counts those that are not gold.

    Args:
        name: What messages call the documents: a file's name, or ``"dev data"``.
        keep_partial: Admit partly labelled documents too.
    """

    def __init__(self, name: str, *, keep_partial: bool = False) -> None:
        self._name, self._test = name, is_by_people if keep_partial else is_gold
        self._total = 0
        self._counts: Counter[str] = Counter()

    def admits(self, document: Document) -> bool:
        self._total += 1
        if not (admitted := self._test(document)):
            self._counts[document.label_source] += 1
        return admitted

    def refuse_if_all(self) -> None:
        if not self._total or self._counts.total() < self._total:
            return
        reason, way_out = next(value for source, value in _REASONS.items() if self._counts[source])
        if way_out:
            raise SgtgeoError(f"{self._name}: this is {reason}, so it can't be learnt or scored against. {way_out}")
        raise SgtgeoError(
            f"{self._name}: no document is labelled, so there are no entities to learn from or score against. "
            "Give annotated documents; `sgtgeo predict` tags plain text."
        )

    def report(self, *, as_bare_text: bool = False) -> None:
        """Warn of what was left out, and refuse if all was. With ``as_bare_text``, only its labels were."""
        self.refuse_if_all()
        self.warn(as_bare_text=as_bare_text)

    def warn(self, *, as_bare_text: bool = False) -> None:
        for source, (reason, way_out) in _REASONS.items():
            if self._counts[source] and (way_out or not as_bare_text):
                what = f"{'the labels of ' * as_bare_text}{self._counts[source]:,} of {self._total:,} documents"
                logger.warning("%s", f"{self._name}: left out {what} as {reason}. {way_out}".rstrip())


def gold_only(documents: Iterable[Document], name: str, *, keep_partial: bool = False) -> Iterator[Document]:
    """Yield the gold documents. How many others there were is logged once, after the last.

    Raises:
        SgtgeoError: There are documents, but none is gold.

    Example:
        >>> [document.text for document in gold_only([Document("a", []), Document("b")], "notes")]
        ['a']
    """
    left_out = LeftOut(name, keep_partial=keep_partial)
    yield from filter(left_out.admits, documents)
    left_out.report()


def gold_pairs(pairs: Iterable[Pair], gold_name: str, predicted_name: str) -> Iterator[Pair]:
    """``gold_only`` for the first of each pair. A text that nothing tagged stays, so that it costs recall.

    Raises:
        SgtgeoError: There are pairs, but none has gold on the one side, or none was tagged on the other.
    """
    left_out, kept, untagged = LeftOut(gold_name), 0, 0
    for gold, predicted in pairs:
        if left_out.admits(gold):
            kept += 1
            untagged += not predicted.labelled
            yield gold, predicted
    left_out.report()
    if kept and untagged == kept:
        raise SgtgeoError(f"{predicted_name}: no document is tagged. Give a tagger's output for these texts.")
    if untagged:
        logger.warning(
            "%s: %s of %s documents are not tagged, so their entities are missed.", predicted_name, untagged, kept
        )
