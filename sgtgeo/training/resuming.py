"""What lies at a run's destination already, and what a run that goes on keeps of the one that stopped."""

import logging
from pathlib import Path
from typing import Literal

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.storage import saving
from sgtgeo.model.storage.migration import NEWER_SETTINGS
from sgtgeo.settings import Settings
from sgtgeo.training import processes
from sgtgeo.training.checkpoint import Checkpoint, describe_run
from sgtgeo.training.data import TrainingData
from sgtgeo.training.processes import Process
from sgtgeo.training.schedule import PACED

logger = logging.getLogger(__name__)

# Their defaults follow the device or the release, and a run goes on under the rules that it began with.
_KEPT = (*NEWER_SETTINGS, "encoder", "holdout")


class Destination:
    """A model folder and its checkpoints. ``first`` is that of the model which guesses labels for bare text."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.last, self.first = Checkpoint(folder), Checkpoint(Path(f"{folder.resolve()}.first"))

    @property
    def stopped(self) -> Checkpoint | None:
        return next((checkpoint for checkpoint in (self.last, self.first) if checkpoint.path.exists()), None)

    def state(self, process: Process, *, resume: bool, overwrite: bool) -> Literal["done", "stopped", "new"]:
        """How the run is to begin.

        Raises:
            SgtgeoError: Something would be replaced unasked, or the folder can't be written.
        """
        folder, stopped, has_model = self.folder, self.stopped, (self.folder / saving.CONFIG).exists()
        if resume and has_model and not (stopped or overwrite):
            logger.warning("%s: training is done, so nothing is changed. To train again, pass --overwrite", folder)
            return "done"
        if stopped and not (resume or overwrite):
            raise SgtgeoError(
                f"{stopped.path}: an unfinished run. Pass --resume to go on, or --overwrite to start again."
            )
        if has_model and not (resume or overwrite):
            raise SgtgeoError(f"{folder}: holds a model. Choose another --out, or pass --overwrite to replace it.")
        processes.on_main_process(process, lambda: saving.check_destination(folder))
        if resume and not stopped:
            logger.warning("%s: no checkpoint, so training starts from the beginning", self.last.path)
        return "stopped" if resume and stopped else "new"

    def as_begun(self, settings: Settings) -> Settings:
        """With the stopped run's values for those of ``_KEPT`` that are not set."""
        assert self.stopped is not None
        earlier = self.stopped.run()
        unset = [name for name in _KEPT if name not in settings.model_fields_set or getattr(settings, name) is None]
        return settings.model_copy(update={name: earlier[name] for name in unset if name in earlier})

    def remove_checkpoints(self) -> None:
        self.first.remove()
        self.last.remove()


def resumed_settings(
    checkpoint: Checkpoint,
    asked: Settings,
    subwords: Subwords,
    data: TrainingData,
    digest: str,
    process: Process,
    *,
    overwrite: bool,
) -> Settings:
    """``asked``, with the checkpoint's pace where it is left open, so that a run keeps it on another device.

    Raises:
        SgtgeoError: The checkpoint is of another run.
    """
    earlier = checkpoint.run()
    settings = asked.model_copy(update={name: earlier.get(name) for name in PACED if getattr(asked, name) is None})
    # Format 1 took its digest of subwords with spaces in the wrong places, which only WordPiece ignores.
    is_stale = not getattr(subwords.tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None)
    excused = overwrite or (is_stale and checkpoint.was_scored_on(data.dev))
    checkpoint.check(describe_run(settings, digest, process.count), excuse_digest=excused)
    return settings
