"""When a checkpoint is read and written: at the start, every few minutes, and on SIGTERM."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from accelerate.utils import gather_object

from sgtgeo.errors import SgtgeoError
from sgtgeo.training.engine.checkpoint import Checkpoint, Progress
from sgtgeo.training.engine.learner import Learner
from sgtgeo.training.engine.processes import Process

logger = logging.getLogger(__name__)

# On a GPU an epoch can be shorter than the writing of its checkpoint.
_TRAINING_TO_SAVING = 10


class Saver:
    """Puts ``learner`` and ``progress`` where the checkpoint has them, if it exists, and keeps it up to date.

    Args:
        lengths: The steps of each epoch.
    """

    def __init__(
        self, checkpoint: Checkpoint | None, learner: Learner, process: Process, lengths: list[int], minutes: float
    ) -> None:
        self._checkpoint, self._learner, self._process, self._minutes = checkpoint, learner, process, minutes
        self.progress = Progress()
        if checkpoint and checkpoint.path.exists():
            self.progress, tensors = checkpoint.load()
            with checkpoint.reading():
                learner.restore(tensors)
            # An earlier release may have cut the same text into other batches.
            done = len(self.progress.history)
            self.progress.step = min(max(self.progress.step, sum(lengths[:done])), sum(lengths[: done + 1]))
            logger.info("going on from step %d", self.progress.step)
        if checkpoint and len(set(gather_object([self.progress.step]))) > 1:
            raise SgtgeoError(f"{checkpoint.path}: not all processes see this file. Put --out on a shared file system.")
        self._saved, self._saving_seconds = time.monotonic(), 0.0
        self._started = self._saved - self.progress.seconds
        self._is_stepping = self._is_terminated = False

    def seconds(self) -> float:
        """Of training, before a kill too."""
        return time.monotonic() - self._started

    def save(self) -> None:
        begun, self.progress.seconds = time.monotonic(), self.seconds()
        if self._checkpoint and self._process.is_main:
            self._checkpoint.save(self.progress, self._learner.tensors())
        self._saved = time.monotonic()
        self._saving_seconds = self._saved - begun

    def between_steps(self) -> None:
        """Save if it is time, and stop if any process got SIGTERM. All processes call this after the same steps."""
        is_terminated = self._is_terminated
        if self._process.count > 1:
            is_terminated = bool(self._process.total(torch.tensor(int(is_terminated), device=self._process.device)))
        if is_terminated:
            self._stop()
        if time.monotonic() - self._saved >= 60 * self._minutes:
            self.save()

    def end_epoch(self) -> None:
        if time.monotonic() - self._saved >= _TRAINING_TO_SAVING * self._saving_seconds:
            self.save()

    @contextmanager
    def saving_on_sigterm(self) -> Iterator[None]:
        """SIGTERM, which is how Slurm and Kubernetes end a job, writes the checkpoint before the process ends."""
        with ExitStack() as stack:
            if self._checkpoint and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, self._on_sigterm))
            yield

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """While the weights or the progress change, SIGTERM waits for ``between_steps`` or for the end."""
        self._is_stepping = True
        yield
        self._is_stepping = False
        if self._is_terminated:
            self._stop()

    def _on_sigterm(self, *_: object) -> None:
        self._is_terminated = True
        if not self._is_stepping:
            self._stop()

    def _stop(self) -> None:
        self._is_stepping = True
        self.save()
        logger.warning("stopped at step %d by SIGTERM. The same command with --resume goes on", self.progress.step)
        raise SystemExit(128 + signal.SIGTERM)
