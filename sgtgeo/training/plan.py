"""The second stage of a training: every open setting gets its value, once, and with a reason."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.context import usual_context
from sgtgeo.graph.edge_kinds import edge_kinds
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.encoder.packing import can_pack
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings, usual_encoder
from sgtgeo.text import segment
from sgtgeo.training.augmentation import swapped_copies
from sgtgeo.training.corpus import FEW_ENTITIES, Corpus
from sgtgeo.training.engine.processes import Process
from sgtgeo.training.examples import repeats_beside
from sgtgeo.training.schedule import Sizes, choose_schedule, largest_batch, passes_over_few_labels
from sgtgeo.training.splits import folds_of, split_dev

logger = logging.getLogger(__name__)

_HOLDOUT = 0.1
# The preset for few labels.
_SUBWORD_MASKING = 0.15
_MOST_COPIES = 19
# The top layers serve the task of the pretraining, and few labels can't teach them another.
_DROPPED_LAYERS, _FEWEST_LAYERS = 2, 4
# A section is at least one step, and a few long ones would make too few steps.
_SECTIONS, _SHORTEST_SECTION, _SHORTEST_WITH_CONTEXT = 15, 100, 250
# Each fold trains another scorer, on all the bare text too.
_FOLDS, _FOLDS_WITH_BARE_TEXT, _ENOUGH_DEV_ENTITIES = 3, 2, 500
# For a token, a layer and a squared channel, measured with MiniLM on one Zen 3 core in fp32.
_CORE_SECONDS = 1.3e-9


@dataclass(frozen=True)
class Plan:
    """How a model is to be trained. Nothing after it changes a setting.

    Attributes:
        settings: As the model's folder records them.
        teacher: Under self-training, those of the first model, which labels the bare text.
        subwords: The encoder's tokenizer and configuration.
        reasons: For each setting that was left open, why it has its value.
        core_seconds: About how long the training takes on one core.
    """

    settings: Settings
    teacher: Settings | None
    subwords: Subwords
    reasons: Mapping[str, str]
    core_seconds: float

    def __str__(self) -> str:
        chosen = {f"{name} = {json.dumps(getattr(self.settings, name))}": why for name, why in self.reasons.items()}
        width = max(map(len, chosen), default=0)
        lines = [f"{value:{width}}  # {why}" for value, why in chosen.items()]
        if self.teacher:
            lines.append(f"# Self-training: a first model, with epochs = {self.teacher.epochs}, labels the bare text.")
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


def make_plan(
    asked: Settings,
    corpus: Corpus,
    initial: TrainedModel | None,
    process: Process,
    begun: Mapping[str, Mapping[str, Any]],
) -> Plan:
    """It depends on the settings, the data's size and the kind of device, and loads no weights.

    Args:
        initial: The model to go on from.
        begun: The schedules that a stopped run had for its ``scorer`` and its ``teacher``. They are kept.
    """
    if asked.precision == "int8":
        raise SgtgeoError("settings: precision=int8 is for tagging. Leave it out, and set it on the trained model.")
    if asked.freeze_scorer and not (initial and corpus.gold):
        raise SgtgeoError(
            "settings: freeze_scorer needs --init, and fully labelled documents that its model has not seen."
        )
    edge_kinds(asked)
    choices = _Choices(asked)
    subwords = _choose_encoder(choices, corpus, initial, process)
    if asked.freeze_scorer:
        _without_held_out_text(choices, "the scorer is frozen, so all the text is new to it")
        return Plan(choices.settings, None, subwords, choices.reasons, 0.0)
    _choose_regularisation(choices, corpus)
    _choose_held_out_text(choices, corpus)
    # Only to measure what is left. ``label`` splits it again, in the same way.
    corpus = split_dev(corpus, choices.settings)
    if asked.node_features == "scores" and asked.graph != "none" and not (corpus.dev or choices.settings.folds):
        if asked.refine == "graph":
            raise SgtgeoError("settings: refine=graph needs a graph, which learns on held-out labels. Pass --dev.")
        choices.set("graph", "none", "the graph learns on held-out text with full labels, and there is none")
        logger.warning("no graph is trained, since no text with full labels is held out. --dev would give it some")

    alone, with_bare_text = _measure(choices, corpus, subwords, initial, process)
    teacher = None
    if corpus.bare and not corpus.names:
        schedule = choose_schedule(choices.settings, alone)._asdict()
        teacher = choices.settings.model_copy(update={**schedule, **begun.get("teacher", {})})
    size = f"{sum(with_bare_text.graphs):,} tokens an epoch on {process.device.type}"
    for name, value in choose_schedule(choices.settings, with_bare_text)._asdict().items():
        if name in begun.get("scorer", {}):
            choices.fill(name, begun["scorer"][name], "as in the stopped run")
        choices.fill(name, value, f"from the encoder's size, and {size}" if "encoder" in name else f"from {size}")

    settings, config = choices.settings, subwords.config
    tokens = sum(
        (s.epochs or 1) * sum(sizes.graphs) for s, sizes in ((settings, with_bare_text), (teacher, alone)) if s
    )
    # The folds together read the labelled text one time fewer than there are folds.
    seconds = _CORE_SECONDS * tokens * alone.encoder * config.hidden_size * max(settings.folds or 1, 1)
    return Plan(settings, teacher, subwords, choices.reasons, seconds)


def _choose_encoder(choices: _Choices, corpus: Corpus, initial: TrainedModel | None, process: Process) -> Subwords:
    asked, entities = choices.settings, corpus.gold.entities + corpus.partial.entities
    if usual := usual_encoder(asked, process.device.type):
        choices.set("encoder", *usual)
        logger.info("encoder: %s, since %s", *usual)
    is_frozen = bool(initial and asked.freeze_scorer)
    is_ours = initial is not None and (is_frozen or not initial.is_token_classifier)
    subwords = initial.subwords if initial and is_ours else Subwords.from_pretrained(choices.settings.encoder)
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
            "from BERT, RoBERTa and their kin, and not under --init."
        )
    if corpus.has_few_labels and can_drop and depth - _DROPPED_LAYERS >= _FEWEST_LAYERS:
        choices.fill("encoder_layers", depth - _DROPPED_LAYERS, f"few labels can't retrain the top ones of {depth}")
    choices.fill("encoder_layers", depth, "all of them")
    return subwords


def _choose_regularisation(choices: _Choices, corpus: Corpus) -> None:
    settings, is_few = choices.settings, corpus.has_few_labels
    why = "the labels are few" if is_few else "only for few labels"
    choices.fill("subword_masking", _SUBWORD_MASKING if is_few else 0.0, why)
    choices.fill("word_loss", is_few, why)
    if settings.candidates == "trees":
        choices.fill("swapped_copies", 0, "a copy of a text would have no trees")
    if not is_few:
        choices.fill("swapped_copies", 0, why)
    elif "train_section_words" not in settings.model_fields_set:
        words = sum(segment(document, settings).num_words for document in chain(corpus.gold, corpus.partial))
        short = max(words // _SECTIONS, _SHORTEST_SECTION if settings.context == "none" else _SHORTEST_WITH_CONTEXT)
        choices.set(
            "train_section_words", min(settings.train_section_words or short, short), "so that there are enough steps"
        )


def _choose_held_out_text(choices: _Choices, corpus: Corpus) -> None:
    if not corpus.gold.entities:
        _without_held_out_text(choices, "no training text is fully labelled")
    elif corpus.dev:
        choices.set("holdout", 0.0, "there is dev data")
    if corpus.learnt_before is None:
        for name, none in (("holdout", 0.0), ("folds", 0)):
            choices.fill(name, none, "it is not known which of the texts the model of --init has learnt")
    elif corpus.learnt_before and sum(bool(d.entities) for d in filter(corpus.is_new, corpus.gold)) < 2:
        choices.fill("holdout", 0.0, "the model of --init has learnt these texts")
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
    choices.fill("folds", _FOLDS_WITH_BARE_TEXT if corpus.bare else _FOLDS, "there is little or no dev data")
    settings = choices.settings
    if (folds := len(folds_of(split_dev(corpus, settings), settings.folds or 0, settings.seed))) != settings.folds:
        choices.set("folds", folds, "too few new texts have entities for more")


def _without_held_out_text(choices: _Choices, reason: str) -> None:
    choices.set("holdout", 0.0, reason)
    choices.set("folds", 0, reason)


def _measure(
    choices: _Choices, corpus: Corpus, subwords: Subwords, initial: TrainedModel | None, process: Process
) -> tuple[Sizes, Sizes]:
    """The sizes without the bare text, and with it. On the way it chooses ``swapped_copies``."""
    settings = choices.settings
    # Neither edges nor a parser nor a context encoder would change the number of tokens much.
    cheap = {"candidates": "runs", "context": settings.context.replace("embedding", "distance")}
    builder = ToSpanGraph(subwords, settings=settings.without_edges().model_copy(update=cheap))

    def tokens(documents: Iterable[Document]) -> list[int]:
        return [len(graph.token_ids) for d in documents for graph in builder.sections(d, settings.train_section_words)]

    gold, partial = tokens(corpus.gold), tokens(corpus.partial)
    if own := sum(gold + partial):
        passes = passes_over_few_labels(own)
        copies = min(max(round(passes / (settings.epochs or 1)) - 1, 1), _MOST_COPIES)
        choices.fill("swapped_copies", copies, f"with the epochs, that makes about {passes} passes over few labels")
    count = choices.settings.swapped_copies or 0
    for documents, graphs in ((corpus.gold, gold), (corpus.partial, partial)):
        graphs += tokens(swapped_copies(list(documents), count, settings.seed)) if count else []
    bare = tokens(corpus.bare) * (1 + (settings.renamed_copies if corpus.names else min(count, 1)))
    repeats = repeats_beside(sum(gold + partial), sum(bare))

    def sizes(repeats: int, bare: list[int]) -> Sizes:
        incomplete = repeats * sum(partial) + (sum(bare) if corpus.names else 0)
        graphs = (gold + partial) * repeats + bare
        keeps = initial and not initial.is_token_classifier and settings.keep_types
        marked = corpus.marked_types | {entry.label for entry in corpus.names}
        return Sizes(
            graphs,
            own,
            sum(bare),
            is_mostly_partial=settings.matched_share < 1 and 2 * incomplete > sum(graphs),
            encoder=(settings.encoder_layers or 1) * subwords.config.hidden_size,
            largest_batch=largest_batch(process.device),
            processes=process.count,
            keeps_types=bool(initial and keeps and set(initial.label_space.labels) - marked),
        )

    return sizes(1, []), sizes(repeats, bare)
