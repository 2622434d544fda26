"""The training loop."""

import logging
import math
import time
from dataclasses import asdict

from accelerate import PartialState
from accelerate.utils import gather_object
from rich import progress as bars
from rich.console import Console

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings
from sgtgeo.training.checkpoint import Checkpoint, Progress
from sgtgeo.training.data import TrainingData
from sgtgeo.training.dev import score_dev
from sgtgeo.training.learner import Learner
from sgtgeo.training.schedule import plan_epochs

logger = logging.getLogger(__name__)


def fit(
    model: SpanModel,
    data: TrainingData,
    settings: Settings,
    process: PartialState,
    checkpoint: Checkpoint | None = None,
    resume: bool = False,
) -> Progress:
    """Train ``model``, already on the device, and leave it in evaluation mode at its best dev epoch.

    Without dev data that is the last epoch.
    """
    processes, graphs = process.num_processes, data.graphs
    epochs = [
        [batches[first : first + processes] for first in range(0, len(batches), processes)]
        for batches in plan_epochs([len(graph.token_ids) for graph in graphs], settings, data.labelled_share < 1)
    ]
    total = sum(map(len, epochs))
    learner = Learner(model, settings, total, process, data.labelled_share)
    progress = _starting_point(learner, checkpoint, resume)
    started, last_saved = time.monotonic() - progress.seconds, time.monotonic()

    def save() -> None:
        nonlocal last_saved
        progress.seconds = time.monotonic() - started
        if checkpoint is not None and process.is_main_process:
            checkpoint.save(progress, learner.tensors())
        last_saved = time.monotonic()

    with _progress_bar(process.is_main_process) as bar:
        task = bar.add_task("", total=total, completed=progress.step)
        for epoch in range(len(progress.history) + 1, len(epochs) + 1):
            steps, done = epochs[epoch - 1], progress.step - sum(map(len, epochs[: epoch - 1]))
            model.train()
            for step, batches in enumerate(steps[done:], start=done + 1):
                progress.epoch_loss += learner.step(progress.step, [[graphs[i] for i in b] for b in batches])
                progress.step += 1
                if not math.isfinite(progress.epoch_loss):
                    raise SgtgeoError(
                        f"epoch {epoch}, step {step}: the loss is not finite. "
                        "Lower learning_rate and encoder_learning_rate."
                    )
                if time.monotonic() - last_saved >= 60 * settings.checkpoint_minutes:
                    save()
                description = f"epoch {epoch}/{len(epochs)}  loss {progress.epoch_loss / step:.3f}"
                bar.update(task, advance=1, description=description)
            model.eval()

            row, scores = {"loss": progress.epoch_loss / len(steps)}, ""
            if data.dev:
                report, calibration, threshold = score_dev(model, data.scheme, data.dev, settings, process)
                row |= asdict(calibration)
                row |= {"threshold": threshold, "precision": report.precision, "recall": report.recall, "f1": report.f1}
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
            progress.epoch_loss = 0.0
            save()
            minutes_left = progress.seconds / 60 * (total / progress.step - 1)
            logger.info(
                "epoch %d/%d  loss %.3f%s  %.1f min left", epoch, len(epochs), row["loss"], scores, minutes_left
            )

    model.eval()
    learner.return_to_best()
    return progress


def _starting_point(learner: Learner, checkpoint: Checkpoint | None, resume: bool) -> Progress:
    progress = Progress()
    if checkpoint is None:
        return progress
    if resume and checkpoint.path.exists():
        progress, tensors = checkpoint.load()
        with checkpoint.reading():
            learner.restore(tensors)
        logger.info("going on from step %d", progress.step)
    elif resume:
        logger.warning("%s: no checkpoint, so training starts from the beginning", checkpoint.path)
    elif checkpoint.path.exists():
        logger.warning(
            "%s: this unfinished run is about to be replaced. To go on with it, stop and pass --resume", checkpoint.path
        )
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
