"""Writing a model folder, whole or not at all."""

import json
import os
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import save_model

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.model.storage.card import model_card
from sgtgeo.model.trained import TrainedModel

FORMAT_VERSION = 2
CONFIG, WEIGHTS, MENTIONS, ENCODER, CARD = (
    "sgtgeo.json",
    "model.safetensors",
    "mentions.json",
    "encoder",
    "README.md",
)


def check_destination(folder: Path) -> None:
    """Refuse a place that can't be written, or that holds files but no model."""
    target = folder.resolve()
    if target.exists() and not target.is_dir():
        raise SgtgeoError(f"{folder}: is a file, and a model is a folder. Choose another name.")
    if target.is_dir() and not (target / CONFIG).is_file() and any(target.iterdir()):
        raise SgtgeoError(f"{folder}: holds files but no sgtgeo model. Choose a new or empty folder.")
    if target == Path.cwd() or target in Path.cwd().parents or target.is_mount():
        raise SgtgeoError(
            f"{folder}: a model replaces its folder whole, which the working folder or a mount point does not "
            "allow. Choose a folder inside it."
        )
    try:
        Path(tempfile.mkdtemp(dir=next(parent for parent in target.parents if parent.exists()))).rmdir()
    except OSError as error:
        raise SgtgeoError(f"{folder}: can't be written: {error.strerror}. Choose another place.") from None


def save(model: TrainedModel, folder: Path) -> None:
    """Write beside ``folder`` and then swap. Other files in an existing model folder are kept."""
    check_destination(folder)
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    new, old = staging / "new", staging / "old"
    try:
        _write(model, new)
        if target.exists():
            _link_other_files(target, new)
            target.rename(old)
        new.rename(target)
    # tokenizers reports a full disk as a bare Exception.
    except Exception as error:
        raise SgtgeoError(
            f"{folder}: the model can't be written: {first_line(error)}. Check the free space and permissions."
        ) from error
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(staging, ignore_errors=True)


def _write(model: TrainedModel, folder: Path) -> None:
    folder.mkdir()
    config = {
        "format_version": FORMAT_VERSION,
        "scheme": asdict(model.scheme),
        "calibration": asdict(model.calibration),
        "threshold": model.threshold,
        "settings": model.settings.model_dump(),
        "training": model.training,
    }
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    (folder / MENTIONS).write_text(json.dumps(sorted(model.seen.digests)), encoding="utf-8")
    (folder / CARD).write_text(model_card(model), encoding="utf-8")
    model.subwords.config.save_pretrained(folder / ENCODER)
    model.subwords.tokenizer.save_pretrained(folder / ENCODER)
    save_model(model.network, str(folder / WEIGHTS))
    # safetensors makes its file private to the owner, whatever the umask.
    shutil.copymode(folder / CONFIG, folder / WEIGHTS)
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _link_other_files(old: Path, new: Path) -> None:
    def link(source: str, destination: str) -> None:
        try:
            os.link(source, destination)
        except OSError:
            shutil.copy2(source, destination)

    ours = [path.name for path in new.iterdir()]
    shutil.copytree(
        old,
        new,
        symlinks=True,
        ignore=lambda folder, _: ours if Path(folder) == old else [],
        copy_function=link,
        dirs_exist_ok=True,
    )
