"""What a killed run needs to go on, in one safetensors file beside the model folder."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from sgtgeo.drafts import clear_drafts, replacing
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.model.storage.migration import completed_settings, completed_weights, renamed
from sgtgeo.settings import Settings
from sgtgeo.training.examples import Example

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
_DIGEST = "the data's digest"
_START_AGAIN = "pass --overwrite in place of --resume to start again"
_WEIGHTS = ("weight", "best")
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


def data_digest(labels: Iterable[str], examples: Iterable[Example]) -> str:
    digest = hashlib.sha256(json.dumps(list(labels)).encode())
    for example in examples:
        digest.update(json.dumps([entity.key for entity in example.document().entities]).encode())
        for graph in example.open_graphs():
            for name in ("token_ids", "word_offsets", "span_words", "gold_words", "gold_label"):
                digest.update(graph[name].numpy().tobytes())
    return digest.hexdigest()[:16]


def describe_run(settings: Settings, digest: str, processes: int) -> dict[str, Any]:
    """All that must stay the same for a run to be continued, by the names that a message gives them."""
    return {**settings.model_dump(exclude=_FREE_SETTINGS), "the number of processes": processes, _DIGEST: digest}


def checkpoint_path(folder: Path) -> Path:
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.checkpoint")


class Checkpoint:
    """The file ``FOLDER.checkpoint``. Reading raises ``SgtgeoError`` if it is damaged or newer."""

    def __init__(self, folder: Path) -> None:
        self.path = checkpoint_path(folder)

    def save(self, run: Mapping[str, Any], progress: Progress, tensors: Mapping[str, Tensor]) -> None:
        """Replace the last checkpoint, which stays whole if this is interrupted or fails."""
        header = {"format_version": FORMAT_VERSION, "run": run, "progress": asdict(progress)}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            clear_drafts(self.path)
            with replacing(self.path) as draft:
                save_file(dict(tensors), draft, {"sgtgeo": json.dumps(header)})
        except (OSError, SafetensorError) as error:
            raise SgtgeoError(
                f"{self.path}: the checkpoint can't be written: {first_line(error)}. "
                "Check the free space and permissions, and go on with --resume."
            ) from error

    def run(self) -> dict[str, Any]:
        """What ``describe_run`` gave for its run."""
        with self.reading():
            header = self._header()
            return completed_settings(header["run"]) if header["format_version"] == 1 else dict(header["run"])

    def check(self, run: Mapping[str, Any], *, excuse_digest: bool) -> None:
        """Raises ``SgtgeoError`` if it is of another run than the one described.

        Args:
            excuse_digest: Pass over the digest of format 1, which was taken under other rules for subwords and labels.
        """
        is_old = self._header()["format_version"] == 1
        for name, then in self.run().items():
            if (now := run.get(name, then)) == then:
                continue
            way_out = f"Repeat its command, or {_START_AGAIN}."
            if name == _DIGEST and is_old:
                if excuse_digest:
                    logger.warning(
                        "%s: an earlier sgtgeo read the data in another way, so it can't be compared", self.path
                    )
                    continue
                way_out += " If the files are the same, an earlier sgtgeo read them in another way: pass both flags."
            raise SgtgeoError(
                f"{self.path}: {name} was {json.dumps(then)} in that run and is {json.dumps(now)} now. {way_out}"
            )

    def was_scored_on(self, dev: Sequence[Example]) -> bool:
        """False if its dev scores are of other numbers of documents and entities."""
        with self.reading():
            scored = self._header()["progress"]["best_dev"]
            return not scored or (scored["documents"], scored["gold"]) == (len(dev), sum(e.entities for e in dev))

    def load(self) -> tuple[Progress, dict[str, Tensor]]:
        header = self._header()
        with self.reading(), safe_open(self.path, "pt") as file:
            kinds: dict[str, dict[str, Tensor]] = defaultdict(dict)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                kind, name = key.split("/")
                # A copy, so that nothing holds on to the file when it is replaced.
                kinds[kind][name] = file.get_tensor(key).clone()
            if header["format_version"] == 1:
                # The optimiser starts a new weight's state by itself.
                kinds = {kind: (completed_weights if kind in _WEIGHTS else renamed)(of) for kind, of in kinds.items()}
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
                f"Restore it, or {_START_AGAIN}."
            ) from error
