"""Where a document's labels come from, by what its file says and by the documents around it."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import BadInput
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally

# Finished corpora have empty documents too. Among few documents, only a large share says something.
_EMPTY_AT_END, _SUSPECT_SHARES = 5, {5: 0.25, 3: 0.5}
_MOST_WAITING = 10_000


def settle(source: Source, line: int | None, document: Document, *, is_stated: bool, may_be_unopened: bool) -> None:
    """Correct ``label_source`` by the user's options and by the rest of the file.

    Args:
        is_stated: Whether the file says where the labels come from.
        may_be_unopened: Whether the format spells a text that nobody has opened just like one with no entities.
    """
    options = source.options
    if document.labelled and not is_stated:
        # Output that names no source is known by its scores, and an empty prediction by those of its neighbours.
        if document.entities:
            source.apparent = document.label_source
        elif source.apparent:
            document.label_source = source.apparent
        else:
            source.undecided.append(document)
        if may_be_unopened and options.empty_documents is None:
            # The files of brat and WebAnno hold one document each, and are judged together.
            source.tally.empties[source.name if line else ""].add(not document.entities, source.place(line))
    source.tally.has_entities |= bool(document.entities)
    if options.checked and document.labelled:
        document.label_source, source.apparent = "people", "people"
    if source.lost_mentions and document.label_source == "people":
        document.label_source = "partial"
    source.lost_mentions = False


def in_their_file(source: Source, documents: Iterable[Document]) -> Iterator[Document]:
    """A file's documents. Those without entities at its start wait for the first that has some."""
    waiting = []
    try:
        for document in documents:
            waiting.append(document)
            if source.apparent or not source.undecided or len(waiting) > _MOST_WAITING:
                for empty in source.undecided if source.apparent == "model" else ():
                    empty.label_source = "model"
                yield from waiting
                waiting, source.undecided = [], []
    except BadInput:
        yield from waiting
        raise
    yield from waiting


def refuse_unopened(tally: Tally) -> None:
    """Stop if the empty documents look like work that is still to do: many, or the last ones."""
    for empties in tally.empties.values():
        are_many = any(
            empties.count >= fewest and empties.count > share * empties.total
            for fewest, share in _SUSPECT_SHARES.items()
        )
        if tally.has_entities and (are_many or empties.at_end >= _EMPTY_AT_END):
            raise SgtgeoError(
                f"{empties.first}: {empties.count:,} of {empties.total:,} documents have no entities, and this "
                "format does not say whether anyone has annotated them. "
                "Pass --empty-documents unlabelled if nobody has, or else labelled."
            )
        outcome = "without entities read as having none; pass --empty-documents unlabelled if nobody has annotated them"
        tally.add("document", outcome, empties.first, empties.count)
