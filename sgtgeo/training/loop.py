"""The training loop."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import chain, islice
from typing import Any

import torch
from accelerate.utils import gather_object
from rich import progress as bars
from rich.console import Console

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.loader import ahead, worker_count
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings
from sgtgeo.training.checkpoint import Checkpoint, Progress
from sgtgeo.training.data import TrainingData
from sgtgeo.training.dev import DevScorer
from sgtgeo.training.learner import Learner
from sgtgeo.training.processes import Process
from sgtgeo.training.schedule import Pace, make_optimizer, shuffled_batches
from sgtgeo.training.tracking import Log

logger = logging.getLogger(__name__)

# Reading the loss waits for the device, so a GPU's is read only this often.
_STEPS_BETWEEN_READINGS = 20
# On a GPU an epoch can be shorter than the writing of its checkpoint.
_TRAINING_TO_SAVING = 10
_MOST_WORKERS = 3
# Without a bar, a long epoch would be silent.
_SECONDS_BETWEEN_LINES = 60


def fit(
    model: SpanModel,
    data: TrainingData,
    settings: Settings,
    pace: Pace,
    process: Process,
    *,
    checkpoint: Checkpoint | None,
    run: Mapping[str, Any],
    resume: bool,
    log: Log,
    mask_id: int | None,
    saves_end: bool,
) -> Progress:
    """Train ``model``, already on the device, and leave it in evaluation mode at its best dev epoch.

    Without dev data that is the last epoch.

    Args:
        run: What the checkpoint records of this run.
        resume: Go on from ``checkpoint``, which exists and has been checked.
        mask_id: As for ``Learner``.
        saves_end: Write the checkpoint after the last epoch, however long that takes.
    """
    graphs = data.graphs

    def epochs() -> Iterator[list[list[list[int]]]]:
        """Each one's steps, which have a batch of graph indices for each process."""
        token_counts = [graph.tokens for graph in graphs]
        for batches in islice(shuffled_batches(token_counts, pace.batch_tokens, settings.seed), pace.epochs):
            yield [batches[first : first + process.count] for first in range(0, len(batches), process.count)]

    lengths = list(map(len, epochs()))
    model.encoder.freeze_embeddings(settings.freeze_embeddings)
    optimizer = make_optimizer(model, pace, settings.weight_decay)
    learner = Learner(
        model,
        optimizer,
        process,
        steps=sum(lengths),
        warmup=settings.warmup,
        seed=settings.seed,
        mask_id=mask_id,
        word_labels=len(data.label_space.labels) if settings.small_data else None,
    )
    progress = _starting_point(learner, checkpoint, resume, lengths)
    saver = _Saver(checkpoint if process.is_main else None, run, learner, progress)
    score_dev = DevScorer(model, data, process, settings)
    lessons = ahead(
        lambda step: learner.prepare(step[0], [[graphs[index] for index in batch] for batch in step[1]]),
        islice(enumerate(chain.from_iterable(epochs())), progress.step, None),
        min(worker_count(process.device), _MOST_WORKERS),
    )
    between_readings = 1 if process.device.type == "cpu" else _STEPS_BETWEEN_READINGS

    with closing(lessons), _progress_bar(process.is_main) as bar:
        task = bar.add_task("", total=sum(lengths), completed=progress.step)
        for epoch in range(len(progress.history) + 1, pace.epochs + 1):
            steps, done = lengths[epoch - 1], progress.step - sum(lengths[: epoch - 1])
            loss = torch.full((), progress.epoch_loss, dtype=torch.float64, device=process.device)
            model.train()
            told = time.monotonic()
            for step in range(done + 1, steps + 1):
                loss += learner.step(progress.step, next(lessons))
                progress.step += 1
                is_due = saver.unsaved_seconds() >= 60 * settings.checkpoint_minutes
                if is_due or step == steps or step % between_readings == 0:
                    progress.epoch_loss = _finite(loss.item(), f"epoch {epoch}, step {step}")
                    description = f"epoch {epoch}/{pace.epochs}  loss {progress.epoch_loss / step:.3f}"
                    bar.update(task, completed=progress.step, description=description)
                    if bar.disable and step < steps and time.monotonic() - told >= _SECONDS_BETWEEN_LINES:
                        told, left = time.monotonic(), saver.minutes_left(sum(lengths))
                        logger.info("step %d/%d  %.1f min left", progress.step, sum(lengths), left)
                if step % _STEPS_BETWEEN_READINGS == 0:
                    log({"train/loss_in_epoch": progress.epoch_loss / step}, progress.step)
                if is_due:
                    saver.save()
            model.eval()

            row, scores = {"loss": progress.epoch_loss / steps}, ""
            if data.dev:
                report, _, threshold = scored = score_dev()
                row |= scored.summary()
                scores = (
                    f"  dev P {100 * report.precision:.2f} R {100 * report.recall:.2f} F1 {100 * report.f1:.2f} "
                    f"at threshold {threshold:.2f}"
                )
                if progress.best_dev is None or report.f1 >= progress.best_dev["f1"]:
                    progress.best_epoch, progress.best_dev = epoch, report.to_dict()
                    learner.keep_as_best()
            else:
                progress.best_epoch = epoch
            progress.history.append(row)
            log({f"{'train' if name == 'loss' else 'dev'}/{name}": row[name] for name in row}, progress.step)
            progress.epoch_loss = 0.0
            saver.end_epoch(always=saves_end and epoch == pace.epochs)
            minutes_left = saver.minutes_left(sum(lengths))
            logger.info(
                "epoch %d/%d  loss %.3f%s  %.1f min left", epoch, pace.epochs, row["loss"], scores, minutes_left
            )

    model.eval()
    learner.return_to_best()
    return progress


def _finite(loss: float, place: str) -> float:
    if not math.isfinite(loss):
        raise SgtgeoError(f"{place}: the loss is not finite. Lower learning_rate and encoder_learning_rate.")
    return loss


class _Saver:
    """Keeps ``progress.seconds``, and writes the checkpoint if it is given one."""

    def __init__(
        self, checkpoint: Checkpoint | None, run: Mapping[str, Any], learner: Learner, progress: Progress
    ) -> None:
        self._checkpoint, self._run, self._learner, self._progress = checkpoint, run, learner, progress
        self._saved, self._saving_seconds = time.monotonic(), 0.0
        self._started = self._saved - progress.seconds

    def unsaved_seconds(self) -> float:
        return time.monotonic() - self._saved

    def minutes_left(self, steps: int) -> float:
        return (time.monotonic() - self._started) / 60 * (steps / self._progress.step - 1)

    def save(self) -> None:
        begun = time.monotonic()
        self._progress.seconds = begun - self._started
        if self._checkpoint is not None:
            self._checkpoint.save(self._run, self._progress, self._learner.tensors())
        self._saved = time.monotonic()
        self._saving_seconds = self._saved - begun

    def end_epoch(self, always: bool) -> None:
        self._progress.seconds = time.monotonic() - self._started
        if always or self.unsaved_seconds() >= _TRAINING_TO_SAVING * self._saving_seconds:
            self.save()


def _starting_point(learner: Learner, checkpoint: Checkpoint | None, resume: bool, lengths: list[int]) -> Progress:
    progress = Progress()
    if checkpoint is None:
        return progress
    if resume:
        progress, tensors = checkpoint.load()
        with checkpoint.reading():
            learner.restore(tensors)
        # An earlier release may have cut the same text into other batches.
        done = len(progress.history)
        progress.step = min(max(progress.step, sum(lengths[:done])), sum(lengths[: done + 1]))
        logger.info("going on from step %d", progress.step)
    if len(set(gather_object([progress.step]))) > 1:
        raise SgtgeoError(f"{checkpoint.path}: not all processes see this file. Put --out on a shared file system.")
    return progress


def _progress_bar(shown: bool) -> bars.Progress:
    console = Console(stderr=True)
    return bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=300,
        disable=not (shown and console.is_terminal),
    )
