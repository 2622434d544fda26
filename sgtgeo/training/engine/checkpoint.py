"""What a killed run needs to go on, in one safetensors file."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from sgtgeo.drafts import clear_drafts, replacing
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.model.storage import migration

FORMAT_VERSION = 3
START_AGAIN = "pass --overwrite in place of --resume to start again"


@dataclass
class Progress:
    """How far a run has come.

    Attributes:
        step: Optimiser steps taken.
        epoch_loss: The sum of the current epoch's losses.
        history: A row for each finished epoch, with its ``loss`` and perhaps its dev ``f1``.
        best_epoch: Counted from 1; 0 until an epoch has ended.
    """

    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0

    def end_epoch(self, row: dict[str, Any]) -> bool:
        """Whether it is the best so far. Of equal ones, the later is."""
        self.history.append(row)
        self.epoch_loss = 0.0
        if row.get("f1", 0) >= self.history[self.best_epoch - 1].get("f1", 0):
            self.best_epoch = len(self.history)
        return self.best_epoch == len(self.history)


@dataclass(frozen=True)
class Checkpoint:
    """Reading raises ``SgtgeoError`` if the file is damaged or newer.

    Attributes:
        run: What ``save`` records of the run: all that must stay the same for it to go on.
    """

    path: Path
    run: Mapping[str, Any] = field(default_factory=dict)

    def save(self, progress: Progress, tensors: Mapping[str, Tensor]) -> None:
        """Replace the last checkpoint, which stays whole if this is interrupted or fails."""
        header = {"format_version": FORMAT_VERSION, "run": self.run, "progress": asdict(progress)}
        try:
            clear_drafts(self.path)
            with replacing(self.path) as draft:
                save_file(dict(tensors), draft, {"sgtgeo": json.dumps(header)})
        except (OSError, SafetensorError) as error:
            raise SgtgeoError(
                f"{self.path}: the checkpoint can't be written: {first_line(error)}. "
                "Check the free space and permissions, and go on with --resume."
            ) from error

    def stored_run(self) -> dict[str, Any]:
        """The ``run`` of the checkpoint that wrote the file."""
        with self.reading():
            header = self._header()
            return dict(header["run"]) if header["format_version"] == FORMAT_VERSION else migration.run_of(header)

    def load(self) -> tuple[Progress, dict[str, Tensor]]:
        header = self._header()
        with self.reading(), safe_open(self.path, "pt") as file:
            kinds: dict[str, dict[str, Tensor]] = defaultdict(dict)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                kind, name = key.split("/")
                # A copy, so that nothing holds on to the file when it is replaced.
                kinds[kind][name] = file.get_tensor(key).clone()
            if header["format_version"] < FORMAT_VERSION:
                kinds = {kind: migration.checkpoint_tensors(header, kind, of) for kind, of in kinds.items()}
                header["progress"] = migration.progress_of(header)
            tensors = {f"{kind}/{name}": value for kind, of in kinds.items() for name, value in of.items()}
            return Progress(**header["progress"]), tensors

    def _header(self) -> dict[str, Any]:
        with self.reading(), safe_open(self.path, "pt") as file:
            header = json.loads(file.metadata()["sgtgeo"])
            if header["format_version"] > FORMAT_VERSION:
                raise SgtgeoError(f"{self.path}: a newer sgtgeo wrote this checkpoint. Upgrade sgtgeo.")
            return header

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        clear_drafts(self.path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns what a damaged file causes into one line."""
        try:
            yield
        except SgtgeoError:
            raise
        except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
            raise SgtgeoError(
                f"{self.path}: damaged, or not a checkpoint of this model ({first_line(error)}). "
                f"Restore it, or {START_AGAIN}."
            ) from error
