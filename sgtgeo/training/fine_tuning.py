"""Fine-tuning, or ``--init``: what a run takes over from an earlier model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import torch
from torch import Tensor

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.transform import TreePaths
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.storage import loading
from sgtgeo.model.storage.checksums import fingerprint
from sgtgeo.model.storage.folder import is_classifier, locate
from sgtgeo.model.storage.held_out import load_learnt
from sgtgeo.settings import Settings, make_settings
from sgtgeo.tagger import Tagger
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.labellers import Targets
from sgtgeo.training.labellers.teacher import with_types_of
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)

# The weights have a shape or a meaning only under these.
_OF_THE_SCORER = (
    "encoder",
    "word_shapes",
    "inside_words",
    "boundary_channels",
    "span_channels",
    "node_features",
    "attention_dropout",
)
_OF_A_GRAPH_ON_VECTORS = ("layers", "heads", "max_distance", "bias_per_head", "pre_norm")
# These were chosen for the earlier run's data and machine.
_OF_A_RUN = {
    *("seed", "epochs", "batch_tokens", "learning_rate", "encoder_learning_rate", "holdout", "folds", "small_data"),
    *("swapped_copies", "subword_masking", "word_loss", "train_section_words", "encoder_layers", "unlabelled_words"),
    *("precision", "max_width", "threshold", "thresholds", "checkpoint_minutes"),
    *("freeze_scorer", "keep_types", "refine"),
}
# With fewer mentions to learn it from again, a type is soon forgotten.
_MENTIONS_TO_KEEP = 10


class Initial:
    """The model of ``--init``, on the device.

    Attributes:
        fingerprint: Tells it from any other model.
    """

    def __init__(self, source: str | PathLike[str], device: torch.device, trees: TreePaths) -> None:
        folder = locate(source)
        self.model, self.fingerprint = loading.load(source), fingerprint(folder)[:16]
        self._device, self._trees = device, trees
        self._is_foreign = is_classifier(folder)
        # Someone else's tagger has hardly learnt the user's labels.
        self._learnt = frozenset[bytes]() if self._is_foreign else load_learnt(folder)

    def seeing(self, corpus: Corpus, settings: Settings) -> Corpus:
        """Without the texts that would be scored as held out, though this model has learnt them."""
        marked = replace(corpus, learnt_before=self._learnt)
        gold = Texts(filter(marked.is_new, corpus.gold)) if settings.freeze_scorer else corpus.gold
        dev = Texts(filter(marked.is_new, corpus.dev))
        if left_out := len(corpus.gold) - len(gold) + len(corpus.dev) - len(dev):
            logger.warning("documents left out because the model of --init has learnt them: %d", left_out)
        return replace(marked, gold=gold, dev=dev)

    def inherited(self, asked: Settings) -> Settings:
        """The model's settings, but for those of its run and those that are set in ``asked``.

        Raises:
            SgtgeoError: One that is set does not fit the model's weights.
        """
        stored, given = self.model.settings, asked.model_dump(include=asked.model_fields_set)
        on_vectors = stored.node_features == "vectors"
        if self.model.is_token_classifier and not (self._is_foreign or asked.freeze_scorer):
            raise SgtgeoError(
                f"--init: only this model's graph is sgtgeo's. Set freeze_scorer=true, or give {stored.encoder} itself."
            )
        if self._is_foreign:
            fixed = ["encoder", *(["context", "splitting", "node_features"] if asked.freeze_scorer else [])]
            kept = stored.model_dump(include=set(fixed))
        else:
            fixed = [*_OF_THE_SCORER, *(_OF_A_GRAPH_ON_VECTORS if on_vectors else ())]
            # A model may have no graph only for lack of held-out text.
            kept = stored.model_dump(
                exclude=_OF_A_RUN | ({"graph"} if stored.graph == "none" and not on_vectors else set())
            )
        if on_vectors and (given.get("graph", stored.graph) == "none") != (stored.graph == "none"):
            fixed.append("graph")
        for name in fixed:
            if given.get(name, getattr(stored, name)) != getattr(stored, name):
                raise SgtgeoError(
                    f"settings: {name} is {getattr(stored, name)!r} in the model of --init, whose weights depend on "
                    "it. Leave it out, or train without --init."
                )
        if asked.freeze_scorer and on_vectors:
            raise SgtgeoError(
                "settings: freeze_scorer: the graph of this model is on span vectors, and learns only with its scorer."
            )
        return make_settings(kept | given)

    def labels(self, labelled: Sequence[Targets], settings: Settings) -> list[str]:
        """The new model's types."""
        types, old = {label for targets in labelled for label in targets.shares}, self.model.label_space.labels
        if settings.freeze_scorer and (new := sorted(types.difference(old))):
            raise SgtgeoError(
                f"training data: the model has no type {new[0]!r}, and a frozen scorer can't learn one. It has: "
                f"{', '.join(old)}. Join two types with --rename-type, or train without freeze_scorer."
            )
        return list(old) if settings.freeze_scorer else sorted(types)

    def keeping_types(self, labelled: list[Targets], settings: Settings) -> list[Targets]:
        """The model marks those of its types that the labellers do not, so that the new model learns them again.

        Raises:
            SgtgeoError: The texts have too few mentions for that.
        """
        marked = {label for targets in labelled for label in targets.shares}
        types = sorted(set(self.model.label_space.labels) - marked)
        for old in types:
            for new in (label for label in marked if label.casefold() == old.casefold()):
                logger.warning(
                    "%r and the model's %r are two types. To join them: --rename-type %s=%s", new, old, new, old
                )
        if settings.freeze_scorer or not settings.keep_types:
            return labelled
        if types:
            logger.info("the files do not mark %s, so the earlier model does", ", ".join(types))
            teacher = Tagger.on_device(self.model, self._device, self._trees)
            labelled = [with_types_of(teacher, targets, types, self.model.label_space) for targets in labelled]
        counts = Counter(e.label for targets in labelled for document in targets.documents for e in document.entities)
        # As many as it was learnt from are enough.
        before = self.model.training.get("entities_by_type", {})
        needed = {
            old: min(before.get(old, _MENTIONS_TO_KEEP), _MENTIONS_TO_KEEP) for old in self.model.label_space.labels
        }
        if rare := [f"{counts[old]} {old}" for old in needed if counts[old] < needed[old]]:
            raise SgtgeoError(
                f"--init: the training text has only {', '.join(rare)}, and the model would forget a type with under "
                f"{_MENTIONS_TO_KEEP} mentions. Add labelled documents that have more, such as its own training files, "
                "or accept that with --set keep_types=false."
            )
        return labelled

    def widened(self, label_space: LabelSpace, settings: Settings) -> LabelSpace:
        """``label_space``, which a few new documents gave, with all that the model's allows."""
        if settings.freeze_scorer:
            return self.model.label_space
        old = label_space if self.model.is_token_classifier else self.model.label_space
        return LabelSpace(
            label_space.labels,
            settings.max_width or max(label_space.max_width, old.max_width),
            label_space.nested or (old.nested and settings.decoding == "auto"),
            label_space.multi_label or old.multi_label,
        )


@torch.no_grad()
def copy_weights(source: SpanModel, source_labels: Sequence[str], network: SpanModel, labels: Sequence[str]) -> None:
    """Into ``network``, all that it has a place for. The rows of a type that ``source`` lacks stay as they are."""
    shared = [label for label in source_labels if label in labels]
    old_rows, new_rows = ([list(own).index(label) for label in shared] for own in (source_labels, labels))
    weights: dict[str, Tensor] = source.state_dict()
    for name, new in network.state_dict().items():
        if name.startswith(("scorer.classifier.", "scorer.node_bias", "scorer.inside.")):
            new[new_rows] = weights[name][old_rows].to(new.device)
        else:
            new.copy_(weights[name])
