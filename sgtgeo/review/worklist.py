"""The documents that a review hands back, each with the reason why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from sgtgeo.corpus.labelled import is_by_people
from sgtgeo.corpus.repeats import merged, text_key
from sgtgeo.document import Document, Entity
from sgtgeo.model.storage.held_out import exact_key
from sgtgeo.review.choice import choose
from sgtgeo.review.mistakes import Doubt, doubts
from sgtgeo.tagger import Tagger

StoredProposals = Mapping[str, list[Entity]]

_LOWEST_SCORE = 0.05


class Item(NamedTuple):
    """A piece of work. ``document`` is as it goes to a labelling tool, and ``score`` is higher the more it matters."""

    document: Document
    score: float
    reason: str


class Review(NamedTuple):
    """Both lists have the most pressing first. Several mistakes may be in one document."""

    mistakes: list[Item]
    to_label: list[Item]

    def documents(self) -> Iterator[Document]:
        """Each once, with its reasons a line each in the field ``review``, and its highest ``review_score``."""
        by_document = defaultdict(list)
        for item in (*self.mistakes, *self.to_label):
            by_document[id(item.document)].append(item)
        for items in by_document.values():
            fields = {"review": "\n".join(item.reason for item in items), "review_score": round(items[0].score, 4)}
            # A copy, since the fields may remember their Parquet file.
            meta = copy(items[0].document.meta)
            meta.update(fields)
            yield replace(items[0].document, meta=meta)


def review(tagger: Tagger, documents: Iterable[Document], top: int, held_out: StoredProposals | None = None) -> Review:
    """Up to ``top`` likely mistakes in the labelled documents, and up to ``top`` of the others, marked by the model."""
    labelled, bare = list[Document](), list[Document]()
    for document in documents:
        (labelled if is_by_people(document) else bare).append(document)
    # As in training, a correction takes the place of what it corrects. A copy would vouch for its own labels.
    labelled = list({text_key(document.text): document for document in merged("the files", labelled)}.values())
    found = likely_mistakes(tagger, labelled, held_out)[:top]
    chosen = choose(_proposed(tagger, bare), labelled, top)
    marked = tagger.predict(bare[choice.place] for choice in chosen)
    return Review(
        [Item(labelled[doubt.place], doubt.score, _described(doubt)) for doubt in found],
        [
            Item(document, choice.score, f"unsure of: {', '.join(map(_in_line, choice.names)) or 'nothing new'}")
            for choice, document in zip(chosen, marked, strict=True)
        ],
    )


def likely_mistakes(
    tagger: Tagger, labelled: Sequence[Document], held_out: StoredProposals | None = None
) -> list[Doubt]:
    """A model knows its training labels by heart, so the proposals in ``held_out`` stand in for its own."""
    stored = [(held_out or {}).get(exact_key(document.text)) for document in labelled]
    tagged = iter(_proposed(tagger, [document for document, own in zip(labelled, stored, strict=True) if own is None]))
    proposed = [
        next(tagged) if own is None else replace(document, entities=own)
        for document, own in zip(labelled, stored, strict=True)
    ]
    return doubts(labelled, proposed, tagger.thresholds, tagger.settings)


def _proposed(tagger: Tagger, documents: Sequence[Document]) -> list[Document]:
    return tagger.predict(documents, threshold=_LOWEST_SCORE)


def _described(doubt: Doubt) -> str:
    def shown(entity: Entity | None) -> str:
        return f'"{_in_line(entity.text)}" as {entity.label}' if entity else "nothing"

    place = f"{doubt.mention.start}-{doubt.mention.end}"
    return f"{doubt.kind} at {place}: {shown(doubt.marked)} -> {shown(doubt.suggested)} ({doubt.evidence})"


def _in_line(name: str) -> str:
    return " ".join(name.split())
