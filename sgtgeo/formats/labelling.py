"""Whether a document counts as labelled, where that depends on the others that are read with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Literal

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.tally import Tally

Basis = Literal["annotations", "predictions", "unstated"]
"""Where a document's entities come from: a Label Studio task's field of that name, or a format that spells
a text with no entities just like one that nobody has opened."""

# Among fewer, a majority of empty documents says little.
_EMPTY_TO_JUDGE = 10


@dataclass(kw_only=True)
class Provisional(Document):
    """What a reader yields for ``settled`` to decide on."""

    basis: Basis
    place: str


def settled(documents: Iterable[Document], options: ReadOptions, tally: Tally) -> Iterator[Document]:
    """Plain documents, in the same order."""
    documents = _annotations_before_predictions(documents, tally)
    if options.empty_documents is None:
        documents = _checked_for_empty(documents, tally)
    for document in documents:
        if isinstance(document, Provisional):
            document = Document(**{field.name: getattr(document, field.name) for field in fields(Document)})
        if options.empty_documents is not None:
            document.labelled = options.empty_documents == "labelled"
        yield document


def _annotations_before_predictions(documents: Iterable[Document], tally: Tally) -> Iterator[Document]:
    """From the first task of predictions, documents are held back until it is known whether any has annotations."""
    held: list[Document] = []
    annotated = False
    for document in documents:
        annotated = annotated or _basis(document) == "annotations"
        held.append(document)
        if annotated or _basis(held[0]) != "predictions":
            yield from (_without_predictions(waiting, tally) for waiting in held)
            held = []
    for document in held:
        if isinstance(document, Provisional) and document.basis == "predictions":
            tally.add("task", "read from predictions, as no task has annotations", document.place)
        yield document


def _without_predictions(document: Document, tally: Tally) -> Document:
    if not isinstance(document, Provisional) or document.basis != "predictions":
        return document
    tally.add("task", "with only predictions read as not labelled, as others have annotations", document.place)
    return replace(document, entities=[], labelled=False)


def _checked_for_empty(documents: Iterable[Document], tally: Tally) -> Iterator[Document]:
    total, empty, first = 0, 0, ""
    for document in documents:
        if isinstance(document, Provisional) and document.basis == "unstated":
            total += 1
            if not document.entities:
                empty, first = empty + 1, first or document.place
        yield document
    if _EMPTY_TO_JUDGE <= empty < total < 2 * empty:
        raise SgtgeoError(
            f"{first}: {empty:,} of {total:,} documents have no entities, and this format does not say whether "
            "anyone has annotated them. Pass --empty-documents unlabelled if nobody has, or else labelled."
        )
    outcome = "without entities read as having none; pass --empty-documents unlabelled if nobody has annotated them"
    tally.add("document", outcome, first, empty)


def _basis(document: Document) -> Basis | None:
    return document.basis if isinstance(document, Provisional) else None
