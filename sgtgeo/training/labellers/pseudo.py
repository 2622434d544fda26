"""Pseudo-labels: another system's output, in which mentions may be wrong, misplaced or missing."""

import logging

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.settings import Settings
from sgtgeo.training.augmentation import copies_of_model_labels, swapping
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.labellers.agreement import agree, as_certain
from sgtgeo.training.labellers.targets import Targets
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)

# A name that is marked in fewer of its documents is more often a slip.
_MARKED_SHARE = 0.35
# The chance that an entity is marked, once the names agree.
_LABELLED_SHARE = 0.7


def cleaned(corpus: Corpus, settings: Settings) -> Targets | None:
    """The documents outvote each other's slips, and what none marks may still be an entity."""
    if not corpus.pseudo:
        return None
    # Another system's scores mean what it likes.
    sure = as_certain(corpus.pseudo)
    overlaps = LabelSpace((), 0, nested=settings.decoding == "nested", multi_label=False)
    texts = Texts(agree(sure, _MARKED_SHARE, overlaps, settings, longest_first=True))
    if not texts.entities:
        raise SgtgeoError("--pseudo-labels: no name is marked in enough of the texts that have it. Check the files.")
    logger.info(
        "pseudo-labels: %d entities, and %d once overlaps are settled and names agree",
        corpus.pseudo.entities,
        texts.entities,
    )
    augment = swapping(copies_of_model_labels(settings.swapped_copies), settings.seed)
    return Targets(texts, dict.fromkeys(texts.types, _LABELLED_SHARE), augment, is_bare_text=bool(corpus.marked_types))
