"""The plan for one model on a given encoder: every open setting gets its value, once, and with a reason."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.context import usual_context
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.encoder.packing import can_pack
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.training.augmentation import copies_of_model_labels, swapped_copies
from sgtgeo.training.corpus import FEW_ENTITIES, Corpus
from sgtgeo.training.engine.processes import Process
from sgtgeo.training.examples import repeats_beside
from sgtgeo.training.fine_tuning import Initial
from sgtgeo.training.schedule import (
    Schedule,
    Sizes,
    choose_schedule,
    epochs_over_taught_text,
    largest_batch,
    passes_over_few_labels,
)
from sgtgeo.training.splits import folds_of, split_dev

_HOLDOUT = 0.1
# The preset for few labels.
_SUBWORD_MASKING = 0.15
_MOST_COPIES = 19
# The top layers serve the task of the pretraining, and few labels can't teach them another.
_DROPPED_LAYERS, _FEWEST_LAYERS = 2, 4
# A section is at least one step, and a few long ones would make too few steps.
_SECTIONS, _SHORTEST_SECTION, _SHORTEST_WITH_CONTEXT = 15, 100, 250
# Each fold trains another scorer, on all the bare text too, and a base encoder's is slow on a CPU.
_FOLDS, _COSTLY_FOLDS, _ENOUGH_DEV_ENTITIES = 3, 2, 500
# For a token, a layer and a squared channel, measured with MiniLM on one Zen 3 core in fp32.
_CORE_SECONDS, _TAGGING_SHARE = 1.3e-9, 0.3
_CONVOLUTIONS_AS_LAYERS = 0.3
# Layers times squared channels: from half of a base encoder.
_SLOW_SIZE = 6 * 768**2

_OF_A_TOKEN_CLASSIFIER = {"context": "none", "splitting": "coarse", "word_shapes": False}

# What may differ between the two models of a self-training, and is kept for each when a run is resumed.
PLANNED = (
    *("encoder", "encoder_layers", "context", "swapped_copies", "train_section_words", "holdout", "folds"),
    *Schedule._fields,
)
Encoder = tuple[str, str] | None
"""Its name and why it is taken, or ``None`` for that of the settings."""


@dataclass(frozen=True)
class Plan:
    """How a model is to be trained. Nothing after it changes a setting.

    Attributes:
        settings: As the model's folder records them.
        teacher: Under self-training, the plan for the first model, which labels the bare text.
        subwords: The encoder's tokenizer and configuration.
        reasons: For each setting that was left open, why it has its value.
        core_seconds: About how long the training takes on one core, the teacher's too.
    """

    settings: Settings
    teacher: "Plan | None"
    subwords: Subwords
    reasons: Mapping[str, str]
    core_seconds: float

    def __str__(self) -> str:
        chosen = {f"{name} = {json.dumps(getattr(self.settings, name))}": why for name, why in self.reasons.items()}
        width = max(map(len, chosen), default=0)
        lines = [f"{value:{width}}  # {why}" for value, why in chosen.items()]
        if self.teacher:
            lines.append(f"# Self-training: a first model, on {self.teacher.settings.encoder}, labels the bare text.")
        minutes = max(round(self.core_seconds / 60), 1)
        return "\n".join(
            [*lines, f"# Expected time: about {minutes} min on one CPU core; less with more cores or a GPU."]
        )


class _Choices:
    """The settings so far, and the reasons."""

    def __init__(self, asked: Settings) -> None:
        self.settings, self.reasons = asked, dict[str, str]()

    def set(self, name: str, value: Any, reason: str) -> None:
        self.settings, self.reasons[name] = self.settings.model_copy(update={name: value}), reason

    def fill(self, name: str, value: Any, reason: str) -> None:
        """Only if it is open."""
        if getattr(self.settings, name) is None:
            self.set(name, value, reason)


def plan_model(
    asked: Settings,
    encoder: Encoder,
    corpus: Corpus,
    begun: Mapping[str, Any],
    teacher_size: float,
    *,
    initial: Initial | None,
    process: Process,
) -> Plan:
    """``teacher_size`` is the ``encoder_size`` of the model that labels the bare text."""
    choices = _Choices(asked)
    if encoder:
        choices.set("encoder", *encoder)
    for name, value in begun.items():
        if name not in asked.model_fields_set or getattr(asked, name) is None:
            choices.set(name, value, "as in the stopped run")
    keeps_head = bool(initial and initial.keeps_head(corpus, asked))
    if initial and initial.model.is_token_classifier and keeps_head and not asked.freeze_scorer:
        _read_as_token_classifier(choices)
    subwords = _choose_layers(choices, corpus, initial.model if initial else None, keeps_head)
    if asked.freeze_scorer:
        _without_held_out_text(choices, "the scorer is frozen, so all the text is new to it")
        return Plan(choices.settings, None, subwords, choices.reasons, 0.0)
    size = encoder_size(choices.settings.encoder_layers, subwords)
    rehearses = bool(initial and asked.keep_types and initial.types_to_rehearse(corpus))
    is_slow = process.device.type == "cpu" and (size >= _SLOW_SIZE or rehearses)
    if rehearses:
        for name, off in (("subword_masking", 0.0), ("word_loss", False)):
            choices.fill(name, off, "it would change the types that the earlier model has")
    _choose_regularisation(choices, corpus)
    _choose_held_out_text(choices, corpus, is_slow)
    # Only to measure what is left. ``label`` splits it again, in the same way.
    corpus = split_dev(corpus, choices.settings)
    has_held_out_text = corpus.dev or choices.settings.folds or choices.settings.holdout
    if asked.node_features == "scores" and asked.graph != "none" and not has_held_out_text:
        if asked.refine == "graph":
            raise SgtgeoError("settings: refine=graph needs a graph, which learns on held-out labels. Pass --dev.")
        choices.set("graph", "none", "the graph learns on held-out text with full labels, and there is none")

    sizes, bare_tokens = _measure(choices, corpus, subwords, process, is_slow)
    sizes = sizes._replace(keeps_types=rehearses)
    data = f"{sum(sizes.graphs):,} tokens an epoch on {process.device.type}"
    for name, value in choose_schedule(choices.settings, sizes)._asdict().items():
        choices.fill(name, value, f"from the encoder's size, and {data}" if "encoder" in name else f"from {data}")
    settings = choices.settings
    # The folds together read the labelled text one time fewer than there are folds, and each reads all the bare text.
    tokens = (settings.epochs or 1) * (
        max(settings.folds or 1, 1) * sum(sizes.graphs) + bool(settings.folds) * sizes.bare
    )
    work = tokens * size * (2 if rehearses else 1) + _TAGGING_SHARE * bare_tokens * teacher_size
    return Plan(settings, None, subwords, choices.reasons, _CORE_SECONDS * work)


def encoder_size(layers: int | None, subwords: Subwords) -> float:
    """What the time for a token grows with."""
    return (layers or _CONVOLUTIONS_AS_LAYERS) * subwords.config.hidden_size**2


def _read_as_token_classifier(choices: _Choices) -> None:
    for name, value in _OF_A_TOKEN_CLASSIFIER.items():
        if name in choices.settings.model_fields_set and getattr(choices.settings, name) not in (value, "auto"):
            raise SgtgeoError(
                f"settings: the token classifier of --init keeps its types only under {name}={json.dumps(value)}. "
                "Set that, or drop those types with keep_types=false."
            )
        choices.set(name, value, "as the token classifier has learnt, whose head is kept")


def _choose_layers(choices: _Choices, corpus: Corpus, initial: TrainedModel | None, keeps_head: bool) -> Subwords:
    asked, entities = choices.settings, corpus.gold.entities + corpus.partial.entities
    is_taken_over = initial is not None and (keeps_head or not initial.is_token_classifier)
    try:
        subwords = initial.subwords if initial and is_taken_over else Subwords.from_pretrained(asked.encoder)
    except SgtgeoError as error:
        if "encoder" not in choices.reasons:
            raise
        raise SgtgeoError(f"{error} It was chosen since {choices.reasons['encoder']}.") from error
    config, depth = subwords.config, subwords.config.num_hidden_layers
    if asked.context == "auto":
        choices.set("context", usual_context(config), f"the encoder has {config.hidden_size} channels")
    choices.fill(
        "small_data", corpus.has_few_labels, f"people have marked {entities:,} entities; few are under {FEW_ENTITIES:,}"
    )
    # Only BERT and its kin are known to be a plain stack of layers.
    can_drop = can_pack(config) and not initial
    if asked.encoder_layers not in (None, depth) and not (can_drop and (asked.encoder_layers or 0) < depth):
        raise SgtgeoError(
            f"settings: encoder_layers={asked.encoder_layers}, and the encoder has {depth}. Layers can be dropped only "
            "from BERT, RoBERTa and their kin, and not under --init. The preset fast drops them all."
        )
    if corpus.has_few_labels and not corpus.is_much_taught and can_drop and depth - _DROPPED_LAYERS >= _FEWEST_LAYERS:
        choices.fill("encoder_layers", depth - _DROPPED_LAYERS, f"few labels can't retrain the top ones of {depth}")
    choices.fill("encoder_layers", depth, "all of them")
    return subwords


def _choose_regularisation(choices: _Choices, corpus: Corpus) -> None:
    settings, is_few = choices.settings, corpus.has_few_labels
    why = "the labels are few" if is_few else "only for few labels"
    choices.fill("subword_masking", _SUBWORD_MASKING if is_few else 0.0, why)
    choices.fill("word_loss", is_few, why)
    choices.fill("span_convolution", bool(corpus.gold) and not is_few, "only for many full labels")
    if settings.candidates == "trees":
        choices.fill("swapped_copies", 0, "a copy of a text would have no trees")
    if not is_few:
        choices.fill("swapped_copies", 0, why)
    elif "train_section_words" not in settings.model_fields_set:
        texts = chain(corpus.gold, corpus.partial) if corpus.marked_types else chain(corpus.pseudo, corpus.bare)
        words = sum(segment(document, settings).num_words for document in texts)
        short = max(words // _SECTIONS, _SHORTEST_SECTION if settings.context == "none" else _SHORTEST_WITH_CONTEXT)
        choices.set(
            "train_section_words", min(settings.train_section_words or short, short), "so that there are enough steps"
        )


def _choose_held_out_text(choices: _Choices, corpus: Corpus, is_slow: bool) -> None:
    if corpus.holds_out_taught_text:
        choices.fill("holdout", _HOLDOUT, "of the bare text, since people's labels can't be held out")
        choices.set("folds", 0, "no text that people have labelled is new to the teacher")
        return
    if not corpus.gold.entities:
        _without_held_out_text(choices, "no training text is fully labelled")
    elif corpus.dev:
        choices.set("holdout", 0.0, "there is dev data")
    if corpus.learnt_before is None:
        for name, none in (("holdout", 0.0), ("folds", 0)):
            choices.fill(name, none, "it is not known which of the texts the earlier model has learnt")
    elif corpus.learnt_before and sum(bool(d.entities) for d in filter(corpus.is_new, corpus.gold)) < 2:
        choices.fill("holdout", 0.0, "the earlier model has learnt these texts")
    choices.fill(
        "holdout",
        *(
            (0.0, "the labels are too few to spare any")
            if corpus.has_few_labels
            else (_HOLDOUT, "there is no dev data")
        ),
    )
    if not corpus.has_few_labels or corpus.dev.entities >= _ENOUGH_DEV_ENTITIES or choices.settings.holdout:
        choices.fill(
            "folds",
            0,
            "dev data shows the scorer's mistakes" if corpus.dev or choices.settings.holdout else "only for few labels",
        )
    choices.fill(
        "folds", _COSTLY_FOLDS if is_slow or corpus.bare or corpus.pseudo else _FOLDS, "there is little or no dev data"
    )
    settings = choices.settings
    if (folds := len(folds_of(split_dev(corpus, settings), settings.folds or 0, settings.seed))) != settings.folds:
        choices.set("folds", folds, "too few new texts have entities for more")


def _without_held_out_text(choices: _Choices, reason: str) -> None:
    choices.set("holdout", 0.0, reason)
    choices.set("folds", 0, reason)


def _measure(
    choices: _Choices, corpus: Corpus, subwords: Subwords, process: Process, is_slow: bool
) -> tuple[Sizes, int]:
    """With the tokens of the bare text itself. On the way it chooses ``swapped_copies`` and a student's epochs."""
    settings = choices.settings
    # Neither edges nor a parser nor a context encoder would change the number of tokens much.
    cheap = {"candidates": "runs", "context": settings.context.replace("embedding", "distance")}
    builder = ToSpanGraph(subwords, settings=settings.without_edges().model_copy(update=cheap))

    def tokens(documents: Iterable[Document]) -> list[int]:
        return [len(graph.token_ids) for d in documents for graph in builder.sections(d, settings.train_section_words)]

    gold, partly, own_bare = tokens(corpus.gold), tokens(corpus.partial), tokens(corpus.bare)
    if corpus.has_few_labels and corpus.is_much_taught:
        epochs = epochs_over_taught_text(sum(own_bare), settings.folds or 0)
        choices.fill("epochs", epochs, f"a teacher labels {sum(own_bare):,} tokens")
    if own := sum(gold + partly):
        passes = passes_over_few_labels(own, is_slow)
        copies = min(max(round(passes / (choices.settings.epochs or 1)) - 1, 1), _MOST_COPIES)
        choices.fill("swapped_copies", copies, f"with the epochs, that makes about {passes} passes over few labels")
    choices.fill("swapped_copies", 1, "of the text that a model labels")
    count = choices.settings.swapped_copies or 0
    for documents, graphs in ((corpus.gold, gold), (corpus.partial, partly)):
        # The copies are about equally long, and their graphs take longer to build than all else here.
        graphs += tokens(swapped_copies(list(documents), 1, settings.seed)) * count if count else []
    bare = own_bare * (1 + (settings.renamed_copies if corpus.names else copies_of_model_labels(count)))
    bare += tokens(corpus.pseudo) * (1 + copies_of_model_labels(count))
    repeats = repeats_beside(sum(gold + partly), sum(bare))
    incomplete = repeats * sum(partly) + (sum(bare) if corpus.names or corpus.pseudo else 0)
    graphs = (gold + partly) * repeats + bare
    sizes = Sizes(
        graphs,
        own,
        sum(bare),
        is_mostly_partial=settings.matched_share < 1 and 2 * incomplete > sum(graphs),
        encoder=(settings.encoder_layers or 1) * subwords.config.hidden_size,
        largest_batch=largest_batch(process.device),
        processes=process.count,
        is_slow=is_slow,
        is_much_taught=corpus.is_much_taught,
        family=subwords.config.model_type,
    )
    return sizes, sum(own_bare)
