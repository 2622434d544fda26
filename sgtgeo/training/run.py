"""From documents to a saved model."""

import logging
import time
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from accelerate.utils import set_seed

from sgtgeo.device import DeviceName
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.corpus import iter_corpus
from sgtgeo.formats.dictionary import Entries
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.subwords import Subwords
from sgtgeo.graph.transform import TreePaths
from sgtgeo.metrics import labelled_only
from sgtgeo.metrics.offsets import refuse_misfits, trimmed
from sgtgeo.model.build import build_model
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.storage import saving
from sgtgeo.model.storage.migration import NEWER_SETTINGS
from sgtgeo.model.trained import TrainedModel, fitted
from sgtgeo.settings import Settings, choose_settings
from sgtgeo.tagger import Tagger
from sgtgeo.training import processes
from sgtgeo.training.checkpoint import Checkpoint, data_digest, describe_run
from sgtgeo.training.data import TrainingData, prepare
from sgtgeo.training.distant import matched
from sgtgeo.training.loop import fit
from sgtgeo.training.processes import Process
from sgtgeo.training.schedule import PACED, choose_pace, largest_batch
from sgtgeo.training.texts import Corpus, Texts, outside
from sgtgeo.training.ways import fit_ways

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
        data: Documents or paths, or anything that ``sgtgeo.read`` takes. Those not labelled are left out.
        dev: Likewise. Its texts are left out of ``data``. Without it, a part of ``data`` is held out.
        out: The model folder. It is written when training has ended, so a failed run leaves it as it was.
            Until then ``OUT.checkpoint`` lies beside it.
        encoder: A Hugging Face name or folder.
        config: A TOML or JSON file of settings, which ``settings``, ``encoder`` and ``seed`` overrule.
        settings: Values by name, such as ``{"preset": "paper", "graph": "same"}``.
        trees: Files of bracketed trees for ``data`` and ``dev``, under ``candidates=trees``.
        dictionary: A file of names with their types, or pairs of a type and a name. Its matches in the text of
            ``data`` take the place of any entities there. Nothing is held out: without ``dev``, the last epoch is kept.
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
    checkpoint = None if folder is None else Checkpoint(folder)
    with processes.joined(device) as process:
        if folder is not None and checkpoint is not None:
            is_stopped, has_model = checkpoint.path.exists(), (folder / saving.CONFIG).exists()
            if resume and has_model and not (is_stopped or overwrite):
                logger.warning("%s: training is done, so nothing is changed. To train again, pass --overwrite", folder)
                return Tagger.from_pretrained(folder, device=process.device, trees=trees)
            if is_stopped and not (resume or overwrite):
                raise SgtgeoError(
                    f"{checkpoint.path}: an unfinished run. Pass --resume to go on, or --overwrite to start again."
                )
            if has_model and not (resume or overwrite):
                raise SgtgeoError(f"{folder}: holds a model. Choose another --out, or pass --overwrite to replace it.")
            processes.on_main_process(process, lambda: saving.check_destination(folder))
            if resume and not is_stopped:
                logger.warning("%s: no checkpoint, so training starts from the beginning", checkpoint.path)
            resume = resume and is_stopped
            if resume:
                # A run of 752d27f goes on under the rules that it began with.
                unset = NEWER_SETTINGS.keys() - chosen.model_fields_set
                chosen = chosen.model_copy(update={name: checkpoint.run()[name] for name in unset})

        builder, prepared = _read(data, dev, dictionary, chosen, trees, process)
        chosen, digest = builder.settings, ""
        if checkpoint is not None:
            digest = data_digest(prepared.scheme.labels, prepared.examples + prepared.dev)
            if resume:
                chosen = _resumed_settings(checkpoint, builder, prepared, digest, process, overwrite=overwrite)
        model = _learn(prepared, builder.subwords, chosen, process, checkpoint, digest, resume, started)
        model.training.update(
            held_out=dev is None and dictionary is None, supervision="full" if dictionary is None else "distant"
        )
        if folder is not None and checkpoint is not None:
            processes.on_main_process(process, lambda: saving.save(model, folder))
            processes.on_main_process(process, checkpoint.remove)
    return Tagger(model, builder)


def _resumed_settings(
    checkpoint: Checkpoint, builder: ToSpanGraph, data: TrainingData, digest: str, process: Process, *, overwrite: bool
) -> Settings:
    """The builder's, with the checkpoint's pace where they leave it open, so that a run keeps it on another device.

    Raises:
        SgtgeoError: The checkpoint is of another run.
    """
    asked, earlier = builder.settings, checkpoint.run()
    settings = asked.model_copy(update={name: earlier.get(name) for name in PACED if getattr(asked, name) is None})
    # Format 1 took its digest of subwords with spaces in the wrong places, which only WordPiece ignores.
    is_stale = not getattr(builder.subwords.tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None)
    excused = overwrite or (is_stale and checkpoint.was_scored_on(data.dev))
    checkpoint.check(describe_run(settings, digest, process.count), excuse_digest=excused)
    return settings


def _read(
    data: Corpus, dev: Corpus | None, dictionary: Entries | None, settings: Settings, trees: TreePaths, process: Process
) -> tuple[ToSpanGraph, TrainingData]:
    """All the documents are checked before the encoder's files are read."""
    dev_texts = None if dev is None else _annotated("dev data", iter_corpus(dev))
    if dictionary is None:
        texts, share = _annotated("training data", iter_corpus(data), dev_texts or ()), 1.0
    else:
        documents = matched(outside(dev_texts or (), iter_corpus(data)), dictionary, settings)
        texts, share = Texts("training data", documents), settings.matched_share
    builder = ToSpanGraph(settings=settings, labels=texts.labels, trees=trees, device=process.device)
    return builder, prepare(
        texts, dev_texts, builder, labelled_share=share, holds_out=dev is None and dictionary is None
    )


def _annotated(name: str, documents: Iterable[Document], dev: Iterable[Document] = ()) -> Texts:
    texts = Texts(name, outside(dev, trimmed(name, labelled_only(documents, name))))
    refuse_misfits(name, texts)
    texts.warn_of_blanks()
    return texts


def _learn(
    data: TrainingData,
    subwords: Subwords,
    settings: Settings,
    process: Process,
    checkpoint: Checkpoint | None,
    digest: str,
    resume: bool,
    started: float,
) -> TrainedModel:
    scheme, graphs = data.scheme, data.graphs
    set_seed(settings.seed)
    encoder = WordEncoder.pretrained(
        settings.encoder, subwords, word_shapes=settings.word_shapes, attention_dropout=settings.attention_dropout
    )
    network = build_model(encoder, settings, scheme).to(process.device)
    encoder.use_precision(settings.precision)
    pace = choose_pace(
        settings,
        graphs,
        encoder_size=encoder.depth * encoder.channels,
        most_tokens=largest_batch(process.device),
        processes=process.count,
    )
    settings = settings.model_copy(update=pace._asdict())
    entities = sum(example.entities for example in data.examples)
    kind, device = "nested" if scheme.nested else "flat", process.device.type
    place = device if process.count == 1 else f"{process.count} {device} processes"
    logger.info(
        "training on %d %s entities of %d types, on %s in %s, with up to %d tokens a step",
        *(entities, kind, len(scheme.labels), place, encoder.precision, pace.batch_tokens),
    )
    preparation = time.monotonic() - started
    run = describe_run(settings, digest, process.count)
    progress = fit(network, data, settings, pace, process, checkpoint=checkpoint, run=run, resume=resume)
    if progress.best_dev is not None:
        logger.info("kept epoch %d, with dev F1 %.2f", progress.best_epoch, 100 * progress.best_dev["f1"])
        if not progress.best_dev["f1"]:
            logger.warning("the model found no dev entity. It needs more data or epochs, or other learning rates")

    record: dict[str, Any] = {
        "words": sum(graph.words for graph in graphs),
        "entities": entities,
        "nodes": sum(graph.nodes for graph in graphs),
        "edges": sum(graph.nodes**2 if settings.graph == "full" else graph.edges for graph in graphs),
        "device": device,
        "processes": process.count,
        "precision": encoder.precision,
        "seconds": round(preparation + progress.seconds, 1),
        "best_epoch": progress.best_epoch,
        "dev": progress.best_dev,
        "epochs": progress.history,
    }
    begun = time.monotonic()
    settings, on_dev = fit_ways(network, data, settings, process, progress)
    record |= on_dev | {"seconds": round(record["seconds"] + time.monotonic() - begun, 1)}
    return TrainedModel(network, subwords, settings, scheme, *fitted(record, settings), record)
