"""Knowledge distillation: a model's scores as soft targets, for bare text or for the types that people left out."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sgtgeo.document import Document, Entity
from sgtgeo.model.decoding import unclashing
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.settings import Settings
from sgtgeo.tagger import Tagger
from sgtgeo.training.augmentation import copies_of_model_labels, swapping
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.labellers.agreement import smoothed
from sgtgeo.training.labellers.targets import Targets
from sgtgeo.training.texts import Texts, is_likely

_LOWEST_SCORE = 0.05


def taught(teacher: Tagger, corpus: Corpus, types: Collection[str], settings: Settings) -> Targets:
    """The bare text, with the teacher's scores for ``types``, after its graph."""
    proposed = [_centred(d, teacher.thresholds) for d in teacher.predict(corpus.bare, threshold=_LOWEST_SCORE)]
    documents = smoothed(proposed, _LOWEST_SCORE, teacher.label_space, settings)
    augment = swapping(copies_of_model_labels(settings.swapped_copies), settings.seed)
    # A type that the teacher never finds is not known to be absent.
    found = {e.label for d in documents for e in d.entities if is_likely(e) and e.label in types}
    texts = Texts(replace(d, entities=[e for e in d.entities if e.label in found]) for d in documents)
    return Targets(texts, dict.fromkeys(found, 1.0), augment, is_bare_text=bool(corpus.marked_types))


def _centred(document: Document, thresholds: Mapping[str, float]) -> Document:
    """With each score's odds scaled so that its type's threshold comes to lie at one half."""

    def centred(score: float, threshold: float) -> float:
        return score * (1 - threshold) / (score * (1 - threshold) + (1 - score) * threshold)

    return replace(
        document, entities=[replace(e, score=centred(e.score or 0, thresholds[e.label])) for e in document.entities]
    )


def with_types_of(teacher: Tagger, targets: Targets, types: Collection[str], label_space: LabelSpace) -> Targets:
    """With the teacher's scores for ``types`` wherever they do not clash with the documents' own entities."""

    def joined(document: Document, tagged: Document) -> Document:
        own, doubtful = ([e for e in document.entities if is_likely(e) == is_so] for is_so in (True, False))
        found = [Entity(e.start, e.end, e.label, score=e.score) for e in tagged.entities if e.label in types]
        return replace(document, entities=[*own, *unclashing([*own, *found, *doubtful], label_space)])

    texts = Texts(map(joined, targets.documents, teacher.stream(targets.documents, threshold=_LOWEST_SCORE)))
    return replace(targets, documents=texts, shares={**targets.shares, **dict.fromkeys(types, 1.0)})
