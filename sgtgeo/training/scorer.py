"""Fitting one scorer."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from accelerate.utils import set_seed

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document
from sgtgeo.graph.tagger_subwords import TaggerSubwords
from sgtgeo.model.build import build_model
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners import Refiner
from sgtgeo.model.trained import USUAL_THRESHOLD, TrainedModel
from sgtgeo.settings import SECOND_STAGE_SETTINGS, Settings
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.data import TrainingData
from sgtgeo.training.destination import DIGEST, Destination
from sgtgeo.training.dev import DevScorer
from sgtgeo.training.engine.checkpoint import Progress
from sgtgeo.training.engine.loop import fit
from sgtgeo.training.engine.processes import Process, on_main_process
from sgtgeo.training.engine.tracking import Log
from sgtgeo.training.examples import graphs_of
from sgtgeo.training.fine_tuning import Initial, copy_weights
from sgtgeo.training.model_plan import Plan
from sgtgeo.training.texts import is_likely

logger = logging.getLogger(__name__)

# No scorer depends on these, so a resumed run may change them.
_FREE_SETTINGS = {"checkpoint_minutes", "max_edges", "section_words"}


@dataclass(frozen=True)
class Run:
    """What every scorer of one training shares.

    Attributes:
        digest: Of the corpus.
        teacher: The fingerprint of the model of ``--teacher``.
        role: ``TEACHER`` while the first model of a self-training is trained.
        earlier_seconds: For each stage that went on from a checkpoint, the time that it had taken before.
    """

    plan: Plan
    process: Process
    initial: Initial | None
    destination: Destination | None
    digest: str
    log: Log
    teacher: str | None
    role: str = ""
    earlier_seconds: list[float] = field(default_factory=list)

    def described(self, settings: Settings) -> dict[str, Any]:
        """All that must stay the same for a stage to be resumed, by the names that a message gives them."""
        free = _FREE_SETTINGS | (SECOND_STAGE_SETTINGS if settings.node_features == "scores" else set())
        return settings.model_dump(mode="json", exclude=free) | {
            "the number of processes": self.process.count,
            "the model of --init": self.initial and self.initial.fingerprint,
            "the model of --teacher": self.teacher,
            DIGEST: self.digest,
        }

    def begin(self) -> None:
        """Refuse another run's checkpoints, or clear them away."""
        if destination := self.destination:
            teacher = self.described(self.plan.teacher.settings) if self.plan.teacher else None
            on_main_process(self.process, lambda: destination.begin(self.described(self.plan.settings), teacher))

    def finish(self, model: TrainedModel, proposed: Sequence[Document], corpus: Corpus, data: TrainingData) -> None:
        """Save the model, and beside it which of the texts of ``corpus`` it has learnt."""
        own = () if model.settings.freeze_scorer else chain(corpus.gold, corpus.partial)
        keys = {text_key(document.text) for document in own} - {example.key for example in data.dev}
        learnt = None if corpus.learnt_before is None else corpus.learnt_before | keys
        if destination := self.destination:
            on_main_process(self.process, lambda: destination.finish(model, proposed, learnt))


def fit_scorer(network: SpanModel, data: TrainingData, run: Run, stage: str = "") -> TrainedModel:
    """Train ``network`` into a model with no second stage and no calibration yet. ``stage`` names the checkpoint."""
    settings, stage = run.plan.settings, stage + run.role
    if settings.freeze_scorer:
        return _model(network, data, settings, run, Progress())
    process, started = run.process, time.monotonic()
    logger.info(
        "training on %d %s entities of %d types, on %s in %s, with up to %d tokens a step",
        sum(example.entities for example in data.examples),
        "nested" if data.label_space.nested else "flat",
        len(data.label_space.labels),
        process.device.type if process.count == 1 else f"{process.count} {process.device.type} processes",
        network.encoder.precision,
        settings.batch_tokens,
    )
    prefix = "".join(f"{part}/" for part in stage.split(".")[1:])
    dev_name = "agreement" if data.corpus.is_dev_taught else "dev"
    progress = fit(
        network,
        data.epoch(),
        settings,
        process,
        score_dev=DevScorer(network, data, process) if data.dev else None,
        dev_name=dev_name,
        checkpoint=run.destination.checkpoint(stage, run.described(settings)) if run.destination else None,
        log=lambda values, step: run.log({prefix + name: value for name, value in values.items()}, step),
        mask_id=run.plan.subwords.mask_id,
    )
    run.earlier_seconds.append(max(progress.seconds - (time.monotonic() - started), 0))
    model = _model(network, data, settings, run, progress)
    if data.dev:
        logger.info("kept epoch %d, with %s F1 %.2f", progress.best_epoch, dev_name, 100 * best_f1(model))
    return model


def new_network(data: TrainingData, run: Run) -> SpanModel:
    """On the run's device, with the weights of the pretrained encoder or of the model of ``--init``."""
    settings, subwords, earlier = run.plan.settings, run.plan.subwords, run.initial.model if run.initial else None
    set_seed(settings.seed)
    if earlier and settings.freeze_scorer:
        network = SpanModel(earlier.network.scorer, Refiner()).eval()
    elif run.initial and isinstance(subwords, TaggerSubwords):
        network = run.initial.extended(subwords, settings, data.label_space, data.types_of_head)
    elif earlier is None or earlier.is_token_classifier:
        if settings.encoder_layers != subwords.config.num_hidden_layers:
            subwords.config.num_hidden_layers = settings.encoder_layers
        encoder = WordEncoder.pretrained(
            settings.encoder, subwords, word_shapes=settings.word_shapes, attention_dropout=settings.attention_dropout
        )
        network = build_model(encoder, settings, data.label_space)
    else:
        network = build_model(WordEncoder.blank(subwords, word_shapes=settings.word_shapes), settings, data.label_space)
        copy_weights(earlier.network, earlier.label_space.labels, network, data.label_space.labels)
    network.to(run.process.device).encoder.use_precision(settings.precision)
    return network


def _model(network: SpanModel, data: TrainingData, settings: Settings, run: Run, progress: Progress) -> TrainedModel:
    corpus, graphs = data.corpus, graphs_of(data.examples)
    held = {example.key for example in data.dev} if corpus.is_dev_held_out else set()
    record: dict[str, Any] = {
        "date": datetime.now(UTC).date().isoformat(),
        "documents": len({example.key for example in data.examples}),
        "words": sum(graph.words for graph in graphs),
        "entities": sum(example.entities for example in data.examples),
        "entities_by_type": Counter(
            e.label for example in data.examples for e in filter(is_likely, example.document().entities)
        ),
        "nodes": sum(graph.nodes for graph in graphs),
        "edges": sum(graph.nodes**2 if data.builder.settings.graph == "full" else graph.edges for graph in graphs),
        "device": run.process.device.type,
        "processes": run.process.count,
        "precision": network.encoder.precision,
        "best_epoch": progress.best_epoch,
        "epochs": progress.history,
        "held_out": corpus.is_dev_held_out,
        "held_out_documents": [place for place, key in enumerate(corpus.keys) if key in held],
        "supervision": corpus.supervision,
        "continued": run.initial is not None,
        "with_dictionary": bool(corpus.names and corpus.marked_types),
        "bare_documents": len(corpus.pseudo) + corpus.is_taught * len(corpus.bare),
        "held_out_taught": corpus.is_dev_taught,
        "dev": None,
        "unscored": sorted(data.unscored) if run.initial or corpus.is_taught or corpus.pseudo else [],
        # Until held-out text says otherwise. The vote gains where entities are flat, and can lose where they nest.
        "best_refine": "graph" if network.refiner.is_learnt else "none" if data.label_space.nested else "vote",
    }
    if run.initial and settings.freeze_scorer:
        record["entities_by_type"] = run.initial.model.training.get("entities_by_type", {})
    return TrainedModel(network, run.plan.subwords, settings, data.label_space, Calibration(), USUAL_THRESHOLD, record)


def best_f1(model: TrainedModel) -> float:
    """Of the first pass on dev, at the epoch that was kept."""
    return model.training["epochs"][model.training["best_epoch"] - 1]["f1"]
