"""A trained model that a run learns from: that of ``--teacher``, or of ``--init``."""

import logging
from dataclasses import replace
from os import PathLike

import torch

from sgtgeo.graph.transform import TreePaths
from sgtgeo.model.storage import loading
from sgtgeo.model.storage.checksums import fingerprint
from sgtgeo.model.storage.folder import is_classifier, locate
from sgtgeo.model.storage.held_out import load_learnt
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings, make_settings
from sgtgeo.tagger import Tagger
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)


class EarlierModel:
    """One of ours, or someone else's token classifier.

    Attributes:
        fingerprint: Tells it from any other model.
    """

    def __init__(self, source: str | PathLike[str], device: torch.device, trees: TreePaths) -> None:
        folder = locate(source)
        self.model, self.fingerprint = loading.load(source), fingerprint(folder)[:16]
        self._source, self._device, self._trees = source, device, trees
        self._is_foreign = is_classifier(folder)
        # Someone else's tagger has hardly learnt the user's labels.
        self._learnt = frozenset[bytes]() if self._is_foreign else load_learnt(folder)

    def inherited(self, asked: Settings) -> Settings:
        """With the model's language and its rule for line breaks, unless they are set."""
        kept = {} if self._is_foreign else self.model.settings.model_dump(include={"language", "line_breaks"})
        return make_settings(kept | asked.model_dump(include=asked.model_fields_set))

    def tagger(self, variant: TrainedModel | None = None) -> Tagger:
        """The model, or that variant of it, on the run's device."""
        return Tagger.on_device(variant or self.model, self._device, self._trees)

    def seeing(self, corpus: Corpus, *, is_all_held_out: bool = False) -> Corpus:
        """Without the texts that would be scored as held out, though this model has learnt them."""
        is_known = self._learnt is not None and corpus.learnt_before is not None
        is_new = replace(corpus, learnt_before=self._learnt).is_new
        gold, dev = (
            Texts(filter(is_new, corpus.gold)) if is_all_held_out else corpus.gold,
            Texts(filter(is_new, corpus.dev)),
        )
        if left_out := len(corpus.gold) - len(gold) + len(corpus.dev) - len(dev):
            logger.warning("documents left out because %s has learnt them: %d", self._source, left_out)
        learnt = frozenset().union(self._learnt or (), corpus.learnt_before or ()) if is_known else None
        return replace(corpus, gold=gold, dev=dev, learnt_before=learnt)
