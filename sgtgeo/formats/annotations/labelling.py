"""Whether a document counts as labelled, where that depends on the others that are read with it."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Literal

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.tally import Tally

Basis = Literal["annotations", "predictions", "suggestions", "binary", "unstated"]
"""Where a document's entities come from: a Label Studio task's field of that name, a Prodigy task that has no
answer or only answers about single spans, or a format that spells a text with no entities just like one that
nobody has opened."""

# What is read only for want of full annotations: how it is counted then, and how otherwise.
_SECOND_BEST: dict[Basis | None, tuple[str, str]] = {
    "predictions": ("read from predictions, as no task has annotations", "with only predictions"),
    "suggestions": ("read from spans that nobody has answered, as no task has annotations", "with no answer"),
    "binary": (
        "with only binary answers read, though other entities may be unmarked; train on them with --partial",
        "with only binary answers, which leave other entities unmarked,",
    ),
}

# Finished corpora have empty documents too. Among few documents, their share says little.
_EMPTY_AT_END, _EMPTY_SHARE, _DOCUMENTS_TO_JUDGE = 5, 0.25, 20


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
    """From the first task of predictions, documents wait until it is known whether people have labelled any."""
    held: list[Document] = []
    annotated = False
    for document in documents:
        annotated = annotated or _is_annotated(document)
        held.append(document)
        if annotated or _basis(held[0]) not in _SECOND_BEST:
            yield from (_without_predictions(waiting, tally) for waiting in held)
            held = []
    for document in held:
        if isinstance(document, Provisional) and document.basis in _SECOND_BEST:
            tally.add("task", _SECOND_BEST[document.basis][0], document.place)
        yield document


def _is_annotated(document: Document) -> bool:
    if _basis(document) in ("annotations", *_SECOND_BEST):
        return _basis(document) == "annotations"
    return any(entity.score is None for entity in document.entities)


def _without_predictions(document: Document, tally: Tally) -> Document:
    if not isinstance(document, Provisional) or document.basis not in _SECOND_BEST:
        return document
    outcome = f"{_SECOND_BEST[document.basis][1]} read as not labelled, as others have annotations"
    tally.add("task", outcome, document.place)
    document.entities, document.label_source = [], "none"
    return document


def _checked_for_empty(documents: Iterable[Document], tally: Tally) -> Iterator[Document]:
    """People work through a project in order, so what is still to do shows as empty documents at its end."""
    total, empty, at_end, first, has_entities = 0, 0, 0, "", False
    for document in documents:
        has_entities = has_entities or bool(document.entities)
        if isinstance(document, Provisional) and document.basis == "unstated":
            total += 1
            at_end = 0 if document.entities else at_end + 1
            if not document.entities:
                empty, first = empty + 1, first or document.place
        yield document
    if has_entities and (at_end >= _EMPTY_AT_END or (total >= _DOCUMENTS_TO_JUDGE and empty > _EMPTY_SHARE * total)):
        raise SgtgeoError(
            f"{first}: {empty:,} of {total:,} documents have no entities, and this format does not say whether "
            "anyone has annotated them. Pass --empty-documents unlabelled if nobody has, or else labelled."
        )
    outcome = "without entities read as having none; pass --empty-documents unlabelled if nobody has annotated them"
    tally.add("document", outcome, first, empty)


def _basis(document: Document) -> Basis | None:
    return document.basis if isinstance(document, Provisional) else None
