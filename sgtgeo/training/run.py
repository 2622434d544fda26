"""From documents to a saved model."""

import logging
import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import set_seed

from sgtgeo.device import DeviceName
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.transform import TreePaths
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.encoder.precision import uses_bfloat16
from sgtgeo.model.encoder.words import WordEncoder, pretrained_transformer
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import entity_types
from sgtgeo.model.storage import saving
from sgtgeo.model.trained import SeenMentions, TrainedModel
from sgtgeo.settings import choose_settings
from sgtgeo.tagger import Tagger
from sgtgeo.training import processes
from sgtgeo.training.checkpoint import Checkpoint, describe_run
from sgtgeo.training.data import Corpus, TrainingData, annotated, prepare
from sgtgeo.training.dev import USUAL_THRESHOLD
from sgtgeo.training.distant import Entries, matched
from sgtgeo.training.loop import fit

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
    resume: bool = False,
    overwrite: bool = False,
    device: DeviceName = None,
) -> Tagger:
    """Train a model and return it as it was at its best dev epoch.

    Under ``accelerate launch`` or ``torchrun`` every process calls this, and gets the same model.

    Args:
        data: Documents or paths, or anything that ``sgtgeo.read`` takes.
        dev: Likewise. Without it, a part of ``data`` is held out.
        out: The model folder. It is written when training has ended, so a failed run leaves it as it was.
            Until then ``OUT.checkpoint`` lies beside it.
        encoder: A Hugging Face name or folder.
        config: A TOML or JSON file of settings, which ``settings``, ``encoder`` and ``seed`` overrule.
        settings: Values by name, such as ``{"preset": "paper", "graph": "same"}``.
        trees: Files of bracketed trees for ``data`` and ``dev``, under ``candidates=trees``.
        dictionary: A file with a type, a tab and a name on each line, or such pairs. Its matches in the text of
            ``data`` take the place of any entities there. Nothing is held out: without ``dev``, the last epoch is kept.
        resume: Go on from the checkpoint of ``out``, if there is one. The other arguments must be as they were.

    Raises:
        SgtgeoError: The data, settings, encoder or ``out`` are at fault; all are checked before the first step.
    """
    started = time.monotonic()
    chosen = choose_settings(config, settings, encoder=encoder, seed=seed)
    if chosen.precision == "int8":
        raise SgtgeoError("settings: precision=int8 is for tagging. Leave it out, and set it on the trained model.")
    folder = None if out is None else Path(out).expanduser()
    if resume and folder is None:
        raise SgtgeoError("resume needs out, since the checkpoint lies beside that folder. Give the out of the run.")
    with processes.joined(device) as process:
        if folder is not None:
            if (folder / saving.CONFIG).exists() and not (overwrite or resume):
                raise SgtgeoError(f"{folder}: holds a model. Choose another --out, or pass --overwrite to replace it.")
            processes.on_main_process(process, lambda: saving.check_destination(folder))
        if dictionary is None:
            documents, dev_documents, labelled_share = annotated(data, "training data"), None, 1.0
        else:
            documents, dev_documents, labelled_share = matched(data, dictionary, chosen), [], chosen.matched_share
        if dev is not None:
            dev_documents = annotated(dev, "dev data")
        builder = ToSpanGraph(settings=chosen, labels=entity_types(documents), trees=trees, device=process.device)
        prepared = prepare(documents, dev_documents, builder, labelled_share)
        checkpoint = None
        if folder is not None:
            run = describe_run(
                builder.settings, builder.labels, prepared.examples + prepared.dev, process.num_processes
            )
            checkpoint = Checkpoint(folder, run)
        model = _learn(prepared, builder, process, checkpoint, resume, started)
        model.training.update(held_out=dev_documents is None, supervision="full" if dictionary is None else "distant")
        if folder is not None and checkpoint is not None:
            processes.on_main_process(process, lambda: saving.save(model, folder))
            processes.on_main_process(process, checkpoint.remove)
    return Tagger(model, builder)


def _learn(
    data: TrainingData,
    builder: ToSpanGraph,
    process: PartialState,
    checkpoint: Checkpoint | None,
    resume: bool,
    started: float,
) -> TrainedModel:
    settings, scheme, graphs = builder.settings, data.scheme, data.graphs
    set_seed(settings.seed)
    transformer = pretrained_transformer(builder.subwords.config, settings)
    network = SpanModel(WordEncoder(transformer, builder.subwords, settings), settings, scheme)
    network.to(process.device)
    settings = settings.model_copy(update={"precision": network.encoder.working_precision(settings.precision)})
    mentions = [entity.text for example in data.examples for entity in example.document.entities]
    precision = "bf16" if uses_bfloat16(settings.precision, process.device) else "fp32"
    kind, device = "nested" if scheme.nested else "flat", process.device.type
    place = device if process.num_processes == 1 else f"{process.num_processes} {device} processes"
    logger.info(
        "training on %d %s entities of %d types, on %s in %s", len(mentions), kind, len(scheme.labels), place, precision
    )
    preparation = time.monotonic() - started
    progress = fit(network, data, settings, process, checkpoint, resume)
    if progress.best_dev is not None:
        logger.info("kept epoch %d, with dev F1 %.2f", progress.best_epoch, 100 * progress.best_dev["f1"])
        if not progress.best_dev["f1"]:
            logger.warning("the model found no dev entity. It needs more data or epochs, or other learning rates")

    record = {
        "words": sum(len(graph.word_offsets) for graph in graphs),
        "entities": len(mentions),
        "nodes": sum(graph.num_nodes for graph in graphs),
        "edges": sum(graph.num_nodes**2 if settings.graph == "full" else graph.num_edges for graph in graphs),
        "device": device,
        "processes": process.num_processes,
        "precision": precision,
        "seconds": round(preparation + progress.seconds, 1),
        "best_epoch": progress.best_epoch,
        "dev": progress.best_dev,
        "epochs": progress.history,
    }
    calibration, threshold = Calibration(), settings.threshold or USUAL_THRESHOLD
    if data.dev:
        best = progress.history[progress.best_epoch - 1]
        calibration, threshold = Calibration(best["slope"], best["shift"]), best["threshold"]
    seen = SeenMentions.of(mentions)
    return TrainedModel(network, builder.subwords, settings, scheme, calibration, threshold, seen, record)
