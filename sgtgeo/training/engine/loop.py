"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

import torch
from rich import progress as bars
from rich.console import Console

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.loader import ahead, worker_count
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import PackedGraph, shuffled_batches
from sgtgeo.training.engine.checkpoint import Checkpoint, Progress
from sgtgeo.training.engine.learner import Learner
from sgtgeo.training.engine.processes import Process
from sgtgeo.training.engine.saver import Saver
from sgtgeo.training.engine.tracking import Log

logger = logging.getLogger(__name__)

# Reading the loss waits for the device, so a GPU's is read only this often.
_STEPS_BETWEEN_READINGS = 20
_MOST_WORKERS = 3
# Without a bar, a long epoch would be silent.
_SECONDS_BETWEEN_LINES = 60


def fit(
    model: SpanModel,
    graphs: Sequence[PackedGraph],
    settings: Settings,
    process: Process,
    *,
    score_dev: Callable[[], dict[str, float]] | None,
    checkpoint: Checkpoint | None,
    log: Log,
    mask_id: int | None,
    dev_name: str = "dev",
) -> Progress:
    """Train ``model``, already on the device, and leave it in evaluation mode at its best dev epoch, or its last.

    Args:
        settings: Those of a plan, in which none is open.
        score_dev: Gives the model's ``precision``, ``recall`` and ``f1`` as it is now.
        dev_name: What messages and trackers call those scores.
        checkpoint: Where to save. If it exists, training goes on from it.
    """

    def epochs() -> Iterator[list[list[list[int]]]]:
        """Each one's steps, which have a batch of graph indices for each process."""
        batchings = shuffled_batches([graph.tokens for graph in graphs], settings.batch_tokens or 1, settings.seed)
        for batches in islice(batchings, settings.epochs):
            yield [batches[first : first + process.count] for first in range(0, len(batches), process.count)]

    lengths = list(map(len, epochs()))
    learner = Learner(model, settings, process, steps=sum(lengths), mask_id=mask_id)
    saver = Saver(checkpoint, learner, process, lengths, settings.checkpoint_minutes)
    progress = saver.progress
    minibatches = ahead(
        lambda step: learner.prepare(step[0], [[graphs[index] for index in batch] for batch in step[1]]),
        islice(enumerate(chain.from_iterable(epochs())), progress.step, None),
        min(worker_count(process.device), _MOST_WORKERS),
    )
    display = _Display(progress, saver, lengths, process)
    with closing(minibatches), saver.saving_on_sigterm(), display:
        for epoch in range(len(progress.history) + 1, len(lengths) + 1):
            model.train()
            with saver.stepping():
                for step in _steps(learner, minibatches, saver, lengths[:epoch], process):
                    display.show(epoch, step)
                    if step % _STEPS_BETWEEN_READINGS == 0:
                        log({"train/loss_in_epoch": progress.epoch_loss / step}, progress.step)
            model.eval()
            row = {"loss": progress.epoch_loss / lengths[epoch - 1], **(score_dev() if score_dev else {})}
            with saver.stepping():
                if progress.end_epoch(row) and score_dev:
                    learner.keep_as_best()
                if epoch < len(lengths):
                    saver.end_epoch()
            log({f"{'train' if name == 'loss' else dev_name}/{name}": row[name] for name in row}, progress.step)
            display.end_epoch(epoch, row, dev_name)
        with saver.stepping():
            model.eval()
            learner.finish()
            saver.save()
    return progress


def _steps(
    learner: Learner, minibatches: Iterator[Any], saver: Saver, lengths: list[int], process: Process
) -> Iterator[int]:
    """Take the remaining steps of the last epoch in ``lengths``, and yield those after which the loss was read."""
    progress, between = saver.progress, 1 if process.device.type == "cpu" else _STEPS_BETWEEN_READINGS
    loss = torch.full((), progress.epoch_loss, dtype=torch.float64, device=process.device)
    for step in range(progress.step - sum(lengths[:-1]) + 1, lengths[-1] + 1):
        loss += learner.step(progress.step, next(minibatches))
        progress.step += 1
        if step == lengths[-1] or step % between == 0:
            progress.epoch_loss = loss.item()
            if not math.isfinite(progress.epoch_loss):
                raise SgtgeoError(
                    f"epoch {len(lengths)}, step {step}: the loss is not finite. "
                    "Lower learning_rate and encoder_learning_rate."
                )
            saver.between_steps()
            yield step


class _Display(bars.Progress):
    """A bar on a terminal, and else a line now and then."""

    def __init__(self, progress: Progress, saver: Saver, lengths: list[int], process: Process) -> None:
        console = Console(stderr=True)
        super().__init__(
            *(bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeRemainingColumn()),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            speed_estimate_period=300,
            disable=not (process.is_main and console.is_terminal),
        )
        self._progress, self._saver, self._epochs, self._steps = progress, saver, len(lengths), sum(lengths)
        self._task, self._told = self.add_task("", total=self._steps, completed=progress.step), time.monotonic()

    def show(self, epoch: int, step: int) -> None:
        description = f"epoch {epoch}/{self._epochs}  loss {self._progress.epoch_loss / step:.3f}"
        self.update(self._task, completed=self._progress.step, description=description)
        if self.disable and time.monotonic() - self._told >= _SECONDS_BETWEEN_LINES:
            self._tell(f"step {self._progress.step}/{self._steps}")

    def end_epoch(self, epoch: int, row: dict[str, float], dev_name: str) -> None:
        names = {"precision": f"{dev_name} P", "recall": "R", "f1": "F1"}
        scores = "".join(f" {short} {100 * row[name]:.2f}" for name, short in names.items() if name in row)
        self._tell(f"epoch {epoch}/{self._epochs}  loss {row['loss']:.3f} {scores}".rstrip())

    def _tell(self, news: str) -> None:
        self._told = time.monotonic()
        logger.info("%s  %.1f min left", news, self._saver.seconds() / 60 * (self._steps / self._progress.step - 1))
