"""What a killed run needs to go on, in one safetensors file beside the model folder."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.settings import Settings
from sgtgeo.training.dev import Example

FORMAT_VERSION = 1
# These may differ between a run and its continuation.
_FREE_SETTINGS = {"checkpoint_minutes"}


@dataclass
class Progress:
    """How far a run has come.

    Attributes:
        step: Optimiser steps taken.
        epoch_loss: The sum of the current epoch's losses.
        history: A row for each finished epoch.
        best_epoch: Counted from 1; 0 until an epoch has been scored.
        best_dev: That epoch's dev report.
    """

    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    best_dev: dict[str, Any] | None = None


def describe_run(
    settings: Settings, labels: Iterable[str], examples: Iterable[Example], processes: int
) -> dict[str, Any]:
    """All that must stay the same for a run to be continued, by the names that a message gives them."""
    digest = hashlib.sha256(json.dumps(list(labels)).encode())
    for example in examples:
        digest.update(json.dumps([entity.key for entity in example.document.entities]).encode())
        for graph in example.graphs:
            for name in ("token_ids", "word_offsets", "span_words", "gold_words", "gold_label"):
                digest.update(graph[name].numpy().tobytes())
    chosen = settings.model_dump(exclude=_FREE_SETTINGS)
    return {**chosen, "the number of processes": processes, "the data's digest": digest.hexdigest()[:16]}


def checkpoint_path(folder: Path) -> Path:
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.checkpoint")


class Checkpoint:
    """The file ``FOLDER.checkpoint`` of the run that ``describe_run`` gave ``run`` for."""

    def __init__(self, folder: Path, run: Mapping[str, Any]) -> None:
        self.path = checkpoint_path(folder)
        self._draft = self.path.with_name(f".{self.path.name}.partial")
        self._run = dict(run)

    def save(self, progress: Progress, tensors: Mapping[str, Tensor]) -> None:
        """Replace the last checkpoint, which stays whole if this is interrupted or fails."""
        header = {"format_version": FORMAT_VERSION, "run": self._run, "progress": asdict(progress)}
        try:
            # A folder, because safetensors writes a temporary file of its own, which a kill would leave behind.
            self._clear_draft()
            self._draft.mkdir(parents=True)
            draft = self._draft / self.path.name
            save_file(dict(tensors), draft, {"sgtgeo": json.dumps(header)})
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(self.path)
        except (OSError, SafetensorError) as error:
            raise SgtgeoError(
                f"{self.path}: the checkpoint can't be written: {first_line(error)}. "
                "Check the free space and permissions, and go on with --resume."
            ) from error
        finally:
            self._clear_draft()

    def load(self) -> tuple[Progress, dict[str, Tensor]]:
        """Raises ``SgtgeoError`` if the file is damaged, newer, or of another run."""
        with self.reading(), safe_open(self.path, "pt") as file:
            header = json.loads(file.metadata()["sgtgeo"])
            if header["format_version"] > FORMAT_VERSION:
                raise SgtgeoError(f"{self.path}: a newer sgtgeo wrote this checkpoint. Upgrade sgtgeo.")
            for name, then in header["run"].items():
                if (now := self._run.get(name, then)) != then:
                    raise SgtgeoError(
                        f"{self.path}: {name} was {json.dumps(then)} in that run and is {json.dumps(now)} now. "
                        "Repeat its command, or leave out --resume to start again."
                    )
            # Copies, so that nothing holds on to the file when it is replaced.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            return Progress(**header["progress"]), tensors

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._clear_draft()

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
                "Leave out --resume to start again."
            ) from error

    def _clear_draft(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)
