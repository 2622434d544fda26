"""One model's training, from prepared data to a ``TrainedModel``. A run with bare text has two such stages."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from accelerate.utils import set_seed

from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.build import build_model
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.trained import TrainedModel, fitted
from sgtgeo.settings import Settings
from sgtgeo.training.checkpoint import Checkpoint, describe_run
from sgtgeo.training.data import TrainingData
from sgtgeo.training.initial import take_weights
from sgtgeo.training.loop import fit
from sgtgeo.training.processes import Process
from sgtgeo.training.resuming import resumed_settings
from sgtgeo.training.schedule import choose_pace, largest_batch
from sgtgeo.training.tracking import Log
from sgtgeo.training.ways import fit_ways

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stages:
    """What the stages of one run share.

    Attributes:
        settings: With the pace still open.
        initial: The model to go on from.
        keeps_types: It has types that the data does not mark.
        digest: Of the data, for the checkpoints.
        resume: Go on from a stage's checkpoint if there is one.
        overwrite: Do so even if an earlier release read its data in another way.
    """

    settings: Settings
    subwords: Subwords
    initial: TrainedModel | None
    keeps_types: bool
    process: Process
    digest: str
    resume: bool
    overwrite: bool

    def learn(
        self, data: TrainingData, checkpoint: Checkpoint | None, log: Log, started: float, *, is_last: bool = True
    ) -> TrainedModel:
        """``started`` is when the work on its data began. Unless ``is_last``, the checkpoint ends up complete."""
        settings, process, label_space = self.settings, self.process, data.label_space
        if resume := self.resume and checkpoint is not None and checkpoint.path.exists():
            assert checkpoint is not None
            settings = resumed_settings(
                checkpoint, settings, self.subwords, data, self.digest, process, overwrite=self.overwrite
            )
        network = self._network(label_space)
        encoder = network.encoder
        pace = choose_pace(
            settings,
            data.graphs,
            encoder_size=encoder.depth * encoder.channels,
            most_tokens=largest_batch(process.device),
            processes=process.count,
            own_tokens=sum(example.tokens for example in data.examples),
            bare_tokens=data.bare_tokens,
            keeps_types=self.keeps_types,
        )
        settings = settings.model_copy(update=pace._asdict())
        entities = sum(example.entities for example in data.examples)
        kind, device = "nested" if label_space.nested else "flat", process.device.type
        place = device if process.count == 1 else f"{process.count} {device} processes"
        logger.info(
            "training on %d %s entities of %d types, on %s in %s, with up to %d tokens a step",
            *(entities, kind, len(label_space.labels), place, encoder.precision, pace.batch_tokens),
        )
        preparation = time.monotonic() - started
        progress = fit(
            network,
            data,
            settings,
            pace,
            process,
            checkpoint=checkpoint,
            run=describe_run(settings, self.digest, process.count),
            resume=resume,
            log=log,
            mask_id=self.subwords.mask_id if settings.small_data else None,
            saves_end=not is_last,
        )
        if progress.best_dev is not None:
            logger.info("kept epoch %d, with dev F1 %.2f", progress.best_epoch, 100 * progress.best_dev["f1"])
            if not progress.best_dev["f1"]:
                logger.warning("the model found no dev entity. It needs more data or epochs, or other learning rates")

        graphs = [graph for example in data.examples for graph in example.graphs]
        record: dict[str, Any] = {
            "date": datetime.now(UTC).date().isoformat(),
            "documents": len({example.document_key for example in data.examples}),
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
        return TrainedModel(network, self.subwords, settings, label_space, *fitted(record, settings), record)

    def _network(self, label_space: LabelSpace) -> SpanModel:
        settings, subwords = self.settings, self.subwords
        initial = None if self.initial is None or self.initial.is_token_classifier else self.initial
        set_seed(settings.seed)
        if initial is None:
            encoder = WordEncoder.pretrained(
                settings.encoder,
                subwords,
                word_shapes=settings.word_shapes,
                attention_dropout=settings.attention_dropout,
            )
        else:
            encoder = WordEncoder.blank(subwords, word_shapes=settings.word_shapes)
        network = build_model(encoder, settings, label_space)
        if initial is not None:
            take_weights(network, label_space.labels, initial)
        network.to(self.process.device).encoder.use_precision(settings.precision)
        return network
