"""People's labels, whole or partial."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Splitting
from sgtgeo.training.augmentation import swapping
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.labellers.agreement import agree, as_certain
from sgtgeo.training.labellers.targets import Targets
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)

# A name that is marked in fewer of its documents is more often a common word.
_MARKED_SHARE = 0.25


def gold(corpus: Corpus, settings: Settings) -> Targets | None:
    if not corpus.gold:
        return None
    return Targets(
        corpus.gold, dict.fromkeys(corpus.marked_types, 1.0), swapping(settings.swapped_copies, settings.seed)
    )


def partial(corpus: Corpus, settings: Settings) -> Targets | None:
    """What is not marked is unknown, and a name that is often marked counts as marked in its other places."""
    if not corpus.partial:
        return None
    if settings.matched_share == 1:
        raise SgtgeoError("settings: matched_share=1 says that all is marked, and the labels are partial. Lower it.")
    texts = Texts(with_marked_twins(list(corpus.partial), settings))
    logger.info("twins of marked names that are marked too: %d", texts.entities - corpus.partial.entities)
    shares = dict.fromkeys(corpus.marked_types, settings.matched_share)
    return Targets(texts, shares, swapping(settings.swapped_copies, settings.seed))


def with_marked_twins(documents: Sequence[Document], splitting: Splitting) -> Iterator[Document]:
    """A name that is often marked is marked wherever it overlaps no other mark."""
    sure = as_certain(documents)
    flat = LabelSpace((), 0, nested=False, multi_label=False)
    for document, agreed in zip(
        documents, agree(sure, _MARKED_SHARE, flat, splitting, longest_first=True), strict=True
    ):
        taken = {place for entity in document.entities for place in range(entity.start, entity.end)}
        twins = [entity for entity in agreed.entities if taken.isdisjoint(range(entity.start, entity.end))]
        yield replace(document, entities=[*document.entities, *twins])
