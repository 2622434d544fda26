"""From documents to a saved model."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from sgtgeo.device import DeviceName
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.dictionary import Entries
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.transform import TreePaths
from sgtgeo.model.storage import saving
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import check_thresholds, choose_settings, with_usual_encoder
from sgtgeo.tagger import Tagger
from sgtgeo.training import processes
from sgtgeo.training.checkpoint import data_digest
from sgtgeo.training.data import TrainingData, prepare, with_guesses
from sgtgeo.training.depth import drop_top_layers
from sgtgeo.training.guesses import agreed_guesses
from sgtgeo.training.initial import inherited_settings, widened
from sgtgeo.training.resuming import Destination
from sgtgeo.training.stage import Stages
from sgtgeo.training.supervision import Supervision, read_supervision
from sgtgeo.training.texts import Corpus
from sgtgeo.training.tracking import Log, checked_trackers, tracking

logger = logging.getLogger(__name__)


def train(
    data: Corpus,
    *,
    dev: Corpus | None = None,
    out: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    trees: TreePaths = (),
    dictionary: Entries | None = None,
    unlabelled: Corpus | None = None,
    partial: bool = False,
    init: str | PathLike[str] | None = None,
    log_to: str | Sequence[str] = (),
    resume: bool = False,
    overwrite: bool = False,
    device: DeviceName = None,
) -> Tagger:
    """Train a model and return it as it was at its best dev epoch.

    Under ``accelerate launch`` or ``torchrun`` every process calls this, and gets the same model.

    Args:
        data: Documents or paths, or anything that ``sgtgeo.read`` takes. Those not labelled are bare text if
            the labels are few, and are else left out.
        dev: Likewise. Its texts are left out of ``data``. Without it, a part of ``data`` is held out if the labels
            are many and complete. With no dev data at all, the last epoch is kept.
        out: The model folder. It is written when training has ended, so a failed run leaves it as it was.
            Until then ``OUT.checkpoint`` lies beside it.
        encoder: A Hugging Face name or folder. By default one that suits the device and the language.
        config: A TOML or JSON file of settings, which ``settings``, ``encoder`` and ``seed`` overrule.
        settings: Values by name, such as ``{"preset": "paper", "graph": "same"}``.
        trees: Files of bracketed trees for ``data`` and ``dev``, under ``candidates=trees``.
        dictionary: A file of names with their types, or pairs of a type and a name. Its matches in the text of
            ``unlabelled``, or without that of ``data``, take the place of any entities there.
        unlabelled: Bare text. A first model guesses its entities, and a second learns from those too.
        partial: What ``data`` does not mark is unknown.
        init: An sgtgeo model or a token classifier to go on from. It keeps the types that ``data`` does not mark.
        log_to: Experiment trackers, by their names in accelerate, such as ``tensorboard``.
        resume: Go on from the checkpoint of ``out``, if there is one. The other arguments must be as they were.
            If the run has ended, its model is returned as it is.
        overwrite: Replace a model in ``out``, or an unfinished run's checkpoint.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default CUDA where there is one, else the CPU.

    Raises:
        SgtgeoError: The data, settings, encoder or ``out`` are at fault; all are checked before the first step.

    Example::

        tagger = sgtgeo.train("train.jsonl", dev="dev.jsonl", out="model", settings={"epochs": 3})
    """
    started = time.monotonic()
    chosen = choose_settings(config, settings, encoder=encoder, seed=seed)
    if chosen.precision == "int8":
        raise SgtgeoError("settings: precision=int8 is for tagging. Leave it out, and set it on the trained model.")
    folder = None if out is None else Path(out).expanduser()
    if resume and folder is None:
        raise SgtgeoError("resume needs out, since the checkpoint lies beside that folder. Give the out of the run.")
    trackers, destination = checked_trackers(log_to, folder), None if folder is None else Destination(folder)
    with processes.joined(device) as process:
        state = destination.state(process, resume=resume, overwrite=overwrite) if destination else "new"
        if folder is not None and state == "done":
            return Tagger.from_pretrained(folder, device=process.device, trees=trees)
        earlier = None if init is None else Tagger.from_pretrained(init, device=process.device, trees=trees)
        initial = earlier._model if earlier else None
        chosen = inherited_settings(initial, chosen) if initial else chosen
        chosen = destination.as_begun(chosen) if destination and state == "stopped" else chosen

        given = read_supervision(data, dev, unlabelled, dictionary, chosen, partial=partial)
        if earlier:
            given = processes.on_main_process(process, lambda: given.keeping_types_of(earlier))
        if destination and state == "stopped" and not (given.bare or destination.last.path.exists()):
            raise SgtgeoError(
                f"{destination.first.path}: that run had bare text, and this one has none. "
                "Repeat its command, or pass --overwrite in place of --resume to start again."
            )
        check_thresholds(chosen.thresholds, given.labels)
        chosen = with_usual_encoder(chosen, process.device.type)
        builder = ToSpanGraph(
            initial.subwords if initial else None,
            settings=chosen.model_copy(update={"small_data": given.is_small}),
            labels=given.labels,
            trees=trees,
            device=process.device,
        )
        if given.is_small and not initial:
            drop_top_layers(builder.subwords.config)
        prepared = prepare(given, builder)
        if initial:
            prepared = replace(prepared, label_space=widened(prepared.label_space, initial, chosen))
        digest = _digest(given, prepared) if destination else ""
        keeps = bool(initial and not initial.is_token_classifier and given.kept_types)
        stages = Stages(
            builder.settings, builder.subwords, initial, keeps, process, digest, state == "stopped", overwrite
        )
        with tracking(trackers if process.is_main else (), folder, builder.settings) as log:
            if given.bare:
                model = _learn_twice(stages, prepared, given, builder, destination, log, started)
            else:
                model = stages.learn(prepared, destination.last if destination else None, log, started)
        held = set() if given.dev else {example.document_key for example in prepared.dev}
        model.training.update(
            held_out=bool(held),
            held_out_documents=[place for place, key in enumerate(given.keys) if key in held],
            supervision=given.kind,
            continued=init is not None,
            with_dictionary=given.matches is not None,
        )
        if destination:
            processes.on_main_process(process, lambda: saving.save(model, destination.folder))
            processes.on_main_process(process, destination.remove_checkpoints)
    return Tagger(model, builder)


def _digest(given: Supervision, data: TrainingData) -> str:
    # Checkpoints of 752d27f have the digest of the graphs, and none of these kinds of supervision.
    if given.bare or given.matches or given.kept_types or given.kind == "partial":
        return given.digest()
    return data_digest(data.label_space.labels, data.examples + data.dev)


def _learn_twice(
    stages: Stages,
    data: TrainingData,
    given: Supervision,
    builder: ToSpanGraph,
    destination: Destination | None,
    log: Log,
    started: float,
) -> TrainedModel:
    """A second model learns afresh, from the labels and from the first one's guesses. Dev data may prefer the first."""
    process = stages.process
    if destination and not stages.resume:
        processes.on_main_process(process, destination.remove_checkpoints)
    logger.info("first, a model to guess the entities of the bare text")
    first = stages.learn(
        data,
        destination.first if destination else None,
        lambda values, step: log({f"first/{name}": value for name, value in values.items()}, step),
        started,
        is_last=False,
    )
    started = time.monotonic() - first.training["seconds"]
    guessed = processes.on_main_process(process, lambda: agreed_guesses(Tagger(first, builder), given.bare))
    if not (count := sum(len(document.entities) for document in guessed)):
        logger.warning("the first model finds no entity in the bare text, so it is kept")
        return first
    logger.info("now a second model, which also learns from %d guesses", count)
    second = stages.learn(with_guesses(data, guessed, builder), destination.last if destination else None, log, started)
    if data.dev and second.training["dev"]["f1"] < first.training["dev"]["f1"]:
        logger.warning("the first model scores higher on dev, so it is kept, and the bare text is not used")
        return first
    second.training["bare_documents"] = len(guessed)
    return second
