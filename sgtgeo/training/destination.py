"""A run's model folder, and what lies beside it while the run is under way."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sgtgeo.document import Document
from sgtgeo.drafts import protect
from sgtgeo.errors import SgtgeoError
from sgtgeo.model.storage import saving
from sgtgeo.model.storage.folder import CONFIG
from sgtgeo.model.storage.held_out import save_held_out
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings
from sgtgeo.training.engine.checkpoint import START_AGAIN, Checkpoint
from sgtgeo.training.engine.processes import Process, on_main_process
from sgtgeo.training.model_plan import PLANNED

logger = logging.getLogger(__name__)

# A run has a stage for each scorer that it trains. The model's own is "", and a teacher's ends in this.
TEACHER = ".first"
_STAGE = rf"(\.fold-\d+)?({re.escape(TEACHER)})?"
DIGEST = "the data's digest"


class Destination:
    """The folder ``out``, with a checkpoint ``OUT{stage}.checkpoint`` for each stage.

    Args:
        sources: The models of ``--init`` and ``--teacher``.

    Raises:
        SgtgeoError: The flags do not fit together.
    """

    def __init__(
        self, out: str | PathLike[str], sources: Iterable[str | PathLike[str] | None], *, resume: bool, overwrite: bool
    ) -> None:
        self.folder, self._resume, self._overwrite = Path(out).expanduser(), resume, overwrite
        for source in filter(None, sources):
            if Path(source).expanduser().resolve().is_relative_to(self.folder.resolve()):
                raise SgtgeoError(
                    f"{out}: the model to learn from is here, and no copy of it would be left. Choose another --out."
                )
        self._replacing = self._beside(".replacing")

    def _beside(self, suffix: str) -> Path:
        return Path(f"{self.folder.resolve()}{suffix}")

    def checkpoint(self, stage: str, run: Mapping[str, Any] | None = None) -> Checkpoint:
        return Checkpoint(self._beside(f"{stage}.checkpoint"), run or {})

    def stopped_stages(self) -> list[str]:
        """Those that have a checkpoint, the model's own first."""
        place = self.folder.resolve()
        pattern = re.compile(rf"{re.escape(place.name)}({_STAGE})\.checkpoint")
        return sorted(found[1] for path in place.parent.glob("*.checkpoint") if (found := pattern.fullmatch(path.name)))

    def is_done(self) -> bool:
        """Whether there is nothing left to resume. An old model that a stopped run was to replace does not count."""
        is_stopped = self.stopped_stages() or self._replacing.exists()
        return self._resume and (self.folder / CONFIG).exists() and not (is_stopped or self._overwrite)

    @contextmanager
    def claimed(self, process: Process) -> Iterator[None]:
        """Keeps any other training out. Refuses to replace anything unasked, or a place that can't be written."""
        with ExitStack() as stack:
            was_replacing = self._replacing.exists()
            on_main_process(process, lambda: self._claim(stack))
            try:
                yield
            except SgtgeoError:
                # A run that was refused is not one to go on with.
                if not (was_replacing or self.stopped_stages()):
                    self._replacing.unlink(missing_ok=True)
                raise

    def _claim(self, stack: ExitStack) -> None:
        saving.check_destination(self.folder)
        lock = self._beside(".lock")
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise SgtgeoError(f"{self.folder}: another training is writing here. Choose another --out.") from None
        stack.callback(lock.unlink, missing_ok=True)
        stages, has_model = self.stopped_stages(), (self.folder / CONFIG).exists()
        if stages and not (self._resume or self._overwrite):
            path = self.checkpoint(stages[0]).path
            raise SgtgeoError(f"{path}: an unfinished run. Pass --resume to go on, or --overwrite to start again.")
        if has_model and not (self._resume or self._overwrite):
            raise SgtgeoError(f"{self.folder}: holds a model. Choose another --out, or pass --overwrite to replace it.")
        if self._resume and not stages:
            logger.warning("%s: no checkpoint, so training starts from the beginning", self.checkpoint("").path)
        if has_model:
            self._replacing.touch()
        protect(self.folder, not (has_model or self._overwrite))
        stack.callback(protect, self.folder, False)

    def _stopped_runs(self) -> dict[str, dict[str, Any]]:
        return {stage: self.checkpoint(stage).stored_run() for stage in self.stopped_stages()} if self._resume else {}

    def as_begun(self, asked: Settings) -> Settings:
        """With a stopped run's values for the settings that are not set, so that it goes on as it began.

        Those that the plan chose for one of its models come from ``plans``.
        """
        earlier = next(iter(self._stopped_runs().values()), {})
        given = {name for name in asked.model_fields_set if getattr(asked, name) is not None}
        kept = (earlier.keys() & Settings.model_fields.keys()) - given - set(PLANNED)
        return Settings(**asked.model_dump(include=asked.model_fields_set) | {name: earlier[name] for name in kept})

    def plans(self) -> dict[str, dict[str, Any]]:
        """What a stopped run's plan had chosen for its ``scorer`` and for its ``teacher``."""
        return {
            "teacher" if stage.endswith(TEACHER) else "scorer": {name: run[name] for name in PLANNED if name in run}
            for stage, run in self._stopped_runs().items()
        }

    def begin(self, scorer: Mapping[str, Any], teacher: Mapping[str, Any] | None) -> None:
        """Refuse checkpoints of other runs than these two. Without ``resume``, remove them."""
        for stage, run in self._stopped_runs().items():
            path, now = self.checkpoint(stage).path, teacher if stage.endswith(TEACHER) else scorer
            way_out = f"Repeat its command, or {START_AGAIN}."
            if now is None:
                raise SgtgeoError(f"{path}: that run had bare text, and this one has none. {way_out}")
            if DIGEST not in run:
                logger.warning("%s: an earlier sgtgeo wrote it, so it is not known that its data was the same", path)
            for name, then in run.items():
                if now.get(name, then) != then:
                    raise SgtgeoError(
                        f"{path}: {name} was {json.dumps(then)} in that run and is {json.dumps(now[name])} now. "
                        + way_out
                    )
        if not self._resume:
            self._remove_checkpoints()

    def finish(self, model: TrainedModel, proposed: Sequence[Document], learnt: Iterable[bytes] | None) -> None:
        saving.save(model, self.folder)
        save_held_out(self.folder, proposed, learnt)
        self._replacing.unlink(missing_ok=True)
        self._remove_checkpoints()

    def _remove_checkpoints(self) -> None:
        for stage in self.stopped_stages():
            self.checkpoint(stage).remove()
