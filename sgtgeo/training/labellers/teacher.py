"""A model's output as labels: pseudo-labels for bare text, and an earlier model's types for new text."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sgtgeo.document import Document, Entity
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.settings import Settings
from sgtgeo.tagger import Tagger
from sgtgeo.training.augmentation import swapping
from sgtgeo.training.labellers.agreement import agree
from sgtgeo.training.labellers.targets import Targets
from sgtgeo.training.texts import Texts

# A name that is found surely in one of its two documents is marked in both, and one in three is not enough.
_LOWEST_SCORE, _MEAN_SCORE = 0.05, 0.35


def pseudo_labels(teacher: Tagger, bare: Iterable[Document], label_space: LabelSpace, settings: Settings) -> Targets:
    """The teacher's entities, made to agree for each name within and across the documents."""
    texts = Texts(agree(teacher.predict(bare, threshold=_LOWEST_SCORE), _MEAN_SCORE, label_space, settings))
    augment = swapping(min(settings.swapped_copies or 0, 1), settings.seed)
    # A type that the teacher never finds is not known to be absent.
    return Targets(texts, dict.fromkeys(texts.types, 1.0), augment, is_bare_text=True)


def with_types_of(teacher: Tagger, targets: Targets, types: Collection[str], label_space: LabelSpace) -> Targets:
    """With the teacher's entities of ``types``, wherever they do not clash with the documents' own."""

    def joined(document: Document, tagged: Document) -> Document:
        found = [Entity(e.start, e.end, e.label) for e in tagged.entities if e.label in types]
        added = [e for e in unclashing([*document.entities, *found], label_space) if e.label in types]
        return replace(document, entities=[*document.entities, *added])

    texts = Texts(map(joined, targets.documents, teacher.stream(targets.documents)))
    return replace(targets, documents=texts, shares={**targets.shares, **dict.fromkeys(types, 1.0)})
