"""Writing a model folder, whole or not at all."""

import json
import os
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_model

from sgtgeo.drafts import clear_drafts, replacing
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats.plumbing.buckets import refuse_url
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.build import SCORERS
from sgtgeo.model.refiners import REFINERS
from sgtgeo.model.storage.card import model_card
from sgtgeo.model.storage.checksums import checksums
from sgtgeo.model.storage.folder import CARD, CONFIG, CONTEXT_ENCODER, ENCODER, WEIGHTS
from sgtgeo.model.storage.sharing import is_folder, shareable
from sgtgeo.model.trained import TrainedModel
from sgtgeo.pretrained import load_transformer

FORMAT_VERSION = 4
# Never carried over from the model that is replaced. Format 2 had digests of the training mentions.
_OURS = (CONFIG, WEIGHTS, CARD, ENCODER, CONTEXT_ENCODER, "mentions.json")


def check_destination(folder: Path) -> None:
    """Refuse a place that can't be written, or that holds files but no model."""
    refuse_url(folder)
    target = folder.resolve()
    if target.exists() and not target.is_dir():
        raise SgtgeoError(f"{folder}: is a file, and a model is a folder. Choose another name.")
    if target.is_dir() and not (target / CONFIG).is_file() and any(target.iterdir()):
        raise SgtgeoError(f"{folder}: holds files but no sgtgeo model. Choose a new or empty folder.")
    if target == Path.cwd() or target in Path.cwd().parents or os.path.ismount(target):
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
    try:
        with replacing(target) as draft:
            _write(model, draft)
            if target.exists():
                _link_other_files(target, draft)
    # tokenizers reports a full disk as a bare Exception.
    except Exception as error:
        raise SgtgeoError(
            f"{folder}: the model can't be written: {first_line(error)}. Check the free space and permissions."
        ) from error
    clear_drafts(target)


def _write(model: TrainedModel, folder: Path) -> None:
    folder.mkdir()
    if model.settings.context == "embedding" and is_folder(model.settings.context_encoder):
        _copy_encoder(model.settings.context_encoder, folder / CONTEXT_ENCODER)
    model = replace(model, settings=shareable(model.settings))
    _save_subwords(model.subwords, folder / ENCODER)
    save_model(model.network, str(folder / WEIGHTS))
    config = {
        "format_version": FORMAT_VERSION,
        "scorer": next(name for name, (kind, _) in SCORERS.items() if type(model.network.scorer) is kind),
        "refiner": next(name for name, kind in REFINERS.items() if type(model.network.refiner) is kind),
        "scheme": asdict(model.label_space),
        "calibration": asdict(model.calibration),
        "threshold": model.threshold,
        "settings": model.settings.model_dump(),
        "training": model.training,
        "checksums": checksums(folder),
    }
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    (folder / CARD).write_text(model_card(model), encoding="utf-8")
    # safetensors makes its files private to the owner, whatever the umask.
    for path in folder.rglob("*.safetensors"):
        shutil.copymode(folder / CONFIG, path)


def _copy_encoder(source: str, folder: Path) -> None:
    subwords = Subwords.from_pretrained(source)
    # A head that the weights lack draws random ones, which must not move the caller's random state.
    with torch.random.fork_rng(devices=[]):
        load_transformer(source, subwords.config)[0].save_pretrained(folder)
    _save_subwords(subwords, folder)


def _save_subwords(subwords: Subwords, folder: Path) -> None:
    subwords.config.save_pretrained(folder)
    subwords.tokenizer.save_pretrained(folder)
    # transformers passes on the paths that an encoder's files were once read from. tokenizer.json needs none.
    for path in (folder / "config.json", folder / "tokenizer_config.json"):
        fields = json.loads(path.read_bytes(), object_hook=_without_paths)
        path.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def _without_paths(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if not name.endswith(("name_or_path", "_file", "cache_dir"))}


def _link_other_files(old: Path, new: Path) -> None:
    def link(source: str, destination: str) -> None:
        try:
            os.link(source, destination)
        except OSError:
            shutil.copy2(source, destination)

    shutil.copytree(
        old,
        new,
        symlinks=True,
        ignore=lambda folder, _: _OURS if Path(folder) == old else [],
        copy_function=link,
        dirs_exist_ok=True,
    )
