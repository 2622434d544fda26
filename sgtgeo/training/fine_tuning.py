"""Fine-tuning, or ``--init``: what a run takes over from an earlier model."""

import logging
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress

import torch
from torch import Tensor

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.tagger_subwords import TaggerSubwords
from sgtgeo.model.build import blank_classifier, build_model
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.encoder.words import turn_off_attention_dropout
from sgtgeo.model.extended_scorer import ExtendedScorer
from sgtgeo.model.label_space import LabelSpace, Layers
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings, make_settings
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.earlier import EarlierModel
from sgtgeo.training.labellers import Targets
from sgtgeo.training.labellers.rehearsal import scrambled
from sgtgeo.training.labellers.teacher import with_types_of
from sgtgeo.training.texts import Texts, is_likely

logger = logging.getLogger(__name__)

# The weights have a shape or a meaning only under these.
_OF_THE_SCORER = (
    "encoder",
    "word_shapes",
    "inside_words",
    "span_convolution",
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
_BY_TYPE = ("scorer.classifier.", "scorer.node_bias", "scorer.inside.", "scorer.convolution.output.", "scorer.is_kept")
# With fewer mentions to learn it from again, a type is soon forgotten.
_MENTIONS_TO_KEEP = 10


class Initial(EarlierModel):
    """The model of ``--init``."""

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
            fixed += ["context", "splitting"] if isinstance(self.model.network.scorer, ExtendedScorer) else []
            # A model may have no graph only for lack of held-out text.
            kept = stored.model_dump(
                exclude=_OF_A_RUN | ({"graph"} if stored.graph == "none" and not on_vectors else set())
            )
        if stored.preset == "fast" and not self._is_foreign:
            kept["encoder_layers"] = stored.encoder_layers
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

    def keeping_types(
        self, labelled: list[Targets], corpus: Corpus, settings: Settings, layers: Layers
    ) -> list[Targets]:
        """The model teaches those of its types that the new labels lack, on the new text and on made-up text."""
        if settings.freeze_scorer or not settings.keep_types:
            return labelled
        # The new scorer starts as this one. So its own raw scores are the targets that ask no change of it.
        teacher = self.tagger(replace(self.model.unrefined(), calibration=Calibration()))
        space = replace(self.model.label_space, layers=layers)
        if settings.decoding == "nested":
            space = replace(space, nested=True, multi_label=True)
        documents = chain.from_iterable([targets.documents for targets in labelled if not targets.is_bare_text])
        if types := sorted(set(space.labels).difference(*(targets.shares for targets in labelled))):
            logger.info("the files do not mark %s, so the earlier model does", ", ".join(types))
            labelled = [with_types_of(teacher, targets, types, space) for targets in labelled]
        if types := self.types_to_rehearse(corpus):
            made_up = Texts(
                scrambled(documents, self.model.subwords, 1 + (settings.swapped_copies or 0), settings.seed)
            )
            labelled = [*labelled, with_types_of(teacher, Targets(made_up, {}, is_bare_text=True), types, space)]
        return labelled

    def refuse_to_forget(self, labelled: Iterable[Targets], settings: Settings) -> None:
        """Stop if one of the model's types has too few mentions to be learnt again."""
        if settings.freeze_scorer or not settings.keep_types:
            return
        counts = _mentions(labelled)
        # As many as it was learnt from are enough.
        before = self.model.training.get("entities_by_type", {})
        needed = {
            old: min(before.get(old, _MENTIONS_TO_KEEP), _MENTIONS_TO_KEEP) for old in self.model.label_space.labels
        }
        if rare := [f"{counts[old]} {old}" for old in needed if counts[old] < needed[old]]:
            raise SgtgeoError(
                f"--init: the training text has only {', '.join(rare)}, and the model would forget a type with under "
                f"{_MENTIONS_TO_KEEP} mentions. Add text that has more, such as its own training files, "
                "or accept that with --set keep_types=false."
            )

    def types_to_rehearse(self, corpus: Corpus) -> list[str]:
        """Those of the model's of which the new labels have too few mentions."""
        counts = Counter(e.label for d in chain(corpus.gold, corpus.partial, corpus.pseudo) for e in d.entities)
        counts.update(entry.label for entry in corpus.names)
        return [label for label in self.model.label_space.labels if counts[label] < _MENTIONS_TO_KEEP]

    def keeps_head(self, corpus: Corpus, settings: Settings) -> bool:
        """Whether a token classifier's own head goes into the new model, which then reads text as that does."""
        if self.model.is_token_classifier:
            return settings.freeze_scorer or (settings.keep_types and bool(self.types_to_rehearse(corpus)))
        return isinstance(self.model.network.scorer, ExtendedScorer)

    def types_left_to_head(self, labelled: Iterable[Targets], settings: Settings) -> set[str]:
        """Those that a token classifier's head scores so far, and that ``labelled`` has too seldom to teach another."""
        scorer, labels = self.model.network.scorer, self.model.label_space.labels
        of_head = compress(labels, scorer.is_kept.tolist()) if isinstance(scorer, ExtendedScorer) else labels
        counts = _mentions(labelled)
        types = {label for label in of_head if settings.keep_types and counts[label] < _MENTIONS_TO_KEEP}
        if types:
            logger.info("the token classifier's own head keeps %s", ", ".join(sorted(types)))
        if marked := sorted(types & counts.keys()):
            logger.warning(
                "%s: under %d mentions to learn from, so the token classifier's own head keeps scoring that",
                *(", ".join(marked), _MENTIONS_TO_KEEP),
            )
        return types

    def extended(
        self, subwords: TaggerSubwords, settings: Settings, label_space: LabelSpace, kept: Container[str]
    ) -> SpanModel:
        """A copy of the model with a span scorer beside that head, which scores only the types ``kept``."""
        if not settings.attention_dropout:
            turn_off_attention_dropout(subwords.config)
        blank, old = blank_classifier(subwords, settings.encoder), self.model.network
        network = build_model(blank.encoder, settings, label_space, blank.head)
        if self.model.is_token_classifier:
            network.load_state_dict(network.state_dict() | old.state_dict())
        else:
            copy_weights(old, self.model.label_space.labels, network, label_space.labels)
        network.get_buffer("scorer.is_kept").copy_(torch.tensor([label in kept for label in label_space.labels]))
        return network

    def widened(self, label_space: LabelSpace, settings: Settings, keeps_head: bool) -> LabelSpace:
        """``label_space``, which a few new documents gave, with all that the model's allows."""
        if settings.freeze_scorer:
            return self.model.label_space
        old = label_space if self.model.is_token_classifier and not keeps_head else self.model.label_space
        joined = label_space.joined(replace(old, nested=old.nested and settings.decoding == "auto"))
        return replace(joined, max_width=settings.max_width or joined.max_width)


def _mentions(labelled: Iterable[Targets]) -> Counter[str]:
    return Counter(e.label for t in labelled for d in t.documents for e in filter(is_likely, d.entities))


@torch.no_grad()
def copy_weights(source: SpanModel, source_labels: Sequence[str], network: SpanModel, labels: Sequence[str]) -> None:
    """Into ``network``, all that it has a place for. The rows of a type that ``source`` lacks stay as they are."""
    shared = [label for label in source_labels if label in labels]
    old_rows, new_rows = ([list(own).index(label) for label in shared] for own in (source_labels, labels))
    weights: dict[str, Tensor] = source.state_dict()
    for name, new in network.state_dict().items():
        if name.startswith(_BY_TYPE):
            new[new_rows] = weights[name][old_rows].to(new.device)
        elif name == "scorer.convolution.hidden.weight":
            # It hears nothing of a new type at first, so that the old ones score as they did.
            heard = weights[name].unflatten(1, (len(source_labels), -1))[:, old_rows]
            new.zero_().unflatten(1, (len(labels), -1))[:, new_rows] = heard.to(new.device)
        else:
            new.copy_(weights[name])
