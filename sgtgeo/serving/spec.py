"""How any process loads the same model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sgtgeo
from sgtgeo.entities.patterns import Pattern, patterns_of
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.dictionary import Entry, read_dictionary
from sgtgeo.model.storage.checksums import fingerprint
from sgtgeo.model.storage.folder import locate
from sgtgeo.settings import make_settings

if TYPE_CHECKING:
    from sgtgeo.tagger import Tagger


@dataclass(frozen=True)
class ModelSpec:
    """The arguments of ``Tagger.from_pretrained``. Making one needs no torch, and it can be pickled.

    Attributes:
        fingerprint: Of the model as it was when the spec was made.
        hub_id: Where a machine that lacks ``folder`` gets the model, if that is a copy from the Hub.
        set_up: Called in each process before it loads the model, to say where messages go.
    """

    folder: Path
    fingerprint: str
    hub_id: str | None
    device: str | None
    settings: Mapping[str, Any]
    trees: tuple[Path, ...]
    names: tuple[Entry, ...]
    patterns: tuple[Pattern, ...]
    set_up: Callable[[], None] | None

    @classmethod
    def of(
        cls,
        model: str | Path,
        *,
        device: str | None = None,
        settings: Mapping[str, Any] | None = None,
        trees: Sequence[Path] = (),
        names: Path | None = None,
        patterns: Path | None = None,
        set_up: Callable[[], None] | None = None,
    ) -> ModelSpec:
        make_settings(settings or {})
        entries = tuple(read_dictionary(names)) if names else ()
        forms = tuple(patterns_of(patterns)) if patterns else ()
        hub_id = None if Path(model).expanduser().exists() else str(model)
        # A download has messages too.
        if set_up and hub_id:
            set_up()
        folder = locate(model)
        return cls(
            folder, fingerprint(folder), hub_id, device, dict(settings or {}), tuple(trees), entries, forms, set_up
        )

    def load(self, number: int = 0, among: int = 1) -> Tagger:
        """The tagger of replica ``number``. Several replicas divide the threads, and take the GPUs in turn."""
        if self.set_up:
            self.set_up()
        import torch

        folder, device = self.folder if self.folder.exists() else locate(self.hub_id or self.folder), self.device
        self._check_unchanged(folder)
        if among > 1:
            torch.set_num_threads(max(torch.get_num_threads() // among, 1))
            if device in (None, "cuda") and self.uses_gpu():
                device = f"cuda:{number % torch.cuda.device_count()}"
        tagger = sgtgeo.Tagger.from_pretrained(
            folder,
            device=device,
            settings=self.settings,
            trees=self.trees,
            names=self.names or None,
            patterns=self.patterns,
        )
        self._check_unchanged(folder)
        return tagger

    def _check_unchanged(self, folder: Path) -> None:
        if fingerprint(folder) != self.fingerprint:
            raise SgtgeoError(f"{folder}: the model has changed since this command began. Start it again.")

    def may_use_gpu(self) -> bool:
        """Whether the model runs on a GPU where there is one."""
        return self.device.startswith("cuda") if self.device else self.settings.get("precision") != "int8"

    def uses_gpu(self) -> bool:
        import torch

        return self.may_use_gpu() and torch.cuda.is_available()
