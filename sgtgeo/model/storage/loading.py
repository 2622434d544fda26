"""Reading a model folder. It needs no network, and runs no pickle and no code from the folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.model.build import SCORERS
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners import REFINERS
from sgtgeo.model.storage import migration
from sgtgeo.model.storage.checksums import verify
from sgtgeo.model.storage.folder import CONFIG, CONTEXT_ENCODER, ENCODER, NEEDED_FILES, WEIGHTS, is_classifier, locate
from sgtgeo.model.storage.saving import FORMAT_VERSION
from sgtgeo.model.storage.token_classifier import load_token_classifier
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings, Share

_FIRST_RELEASED = 2


class _Config(BaseModel):
    scorer: str
    refiner: str
    label_space: LabelSpace = Field(alias="scheme")
    calibration: Calibration
    threshold: Share
    settings: Settings
    training: dict[str, Any]
    # Format 2 has none, and someone who edits a model's files on purpose takes them out.
    checksums: dict[str, str] | None = None


def load(source: str | PathLike[str]) -> TrainedModel:
    """The model in a folder or a Hugging Face Hub repository, on the CPU and in evaluation mode."""
    folder = locate(source)
    if is_classifier(folder):
        return load_token_classifier(folder, fspath(source))
    with _reading(folder / CONFIG):
        stored = json.loads((folder / CONFIG).read_bytes())
        version = TypeAdapter(int).validate_python(stored["format_version"])
    if version > FORMAT_VERSION:
        raise SgtgeoError(
            f"{source}: the model has format {version}, and this sgtgeo reads up to {FORMAT_VERSION}. Upgrade sgtgeo."
        )
    if version < _FIRST_RELEASED:
        raise SgtgeoError(f"{source}: the model has format {version}, which no release wrote. Train it again.")
    for name in NEEDED_FILES:
        with _reading(folder / name):
            (folder / name).stat()
    with _reading(folder / CONFIG):
        if version < FORMAT_VERSION:
            stored = migration.model_config(stored)
        config = _Config.model_validate(stored)
        (_, blank_scorer), refiner = SCORERS[config.scorer], REFINERS[config.refiner]
        # A default that stood in for one might not be what the model was trained with.
        if absent := Settings.model_fields.keys() - stored["settings"].keys():
            raise KeyError(min(absent))
    if config.checksums is not None:
        verify(folder, config.checksums)
    settings = config.settings
    if version > 2 and (folder / CONTEXT_ENCODER).is_dir():
        settings = settings.model_copy(update={"context_encoder": str((folder / CONTEXT_ENCODER).resolve())})
    # The new layers draw initial weights, which must not move the caller's random state.
    with torch.random.fork_rng(devices=[]), _reading(folder / ENCODER):
        scorer, subwords = blank_scorer(folder / ENCODER, settings, config.label_space)
        network = SpanModel(scorer, refiner(settings, len(config.label_space.labels))).eval()
    with _reading(folder / WEIGHTS):
        weights = load_file(folder / WEIGHTS)
        _fill(network, weights if version > _FIRST_RELEASED else migration.model_weights(weights))
    return TrainedModel(
        network, subwords, settings, config.label_space, config.calibration, config.threshold, config.training
    )


def _fill(network: SpanModel, weights: dict[str, torch.Tensor]) -> None:
    """A weight that has several names is stored under one."""
    missing, unknown = network.load_state_dict(weights, strict=False)
    if unknown:
        raise ValueError(f"the settings have no place for {unknown[0]}")
    places = {name: value.data_ptr() for name, value in network.state_dict().items()}
    filled = {places[name] for name in weights}
    if absent := [name for name in missing if places[name] not in filled]:
        raise KeyError(absent[0])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
        if isinstance(error, ValidationError):
            cause = ": ".join([*map(str, error.errors()[0]["loc"]), error.errors()[0]["msg"]])
        elif isinstance(error, KeyError):
            cause = f"no {error}"
        else:
            cause = getattr(error, "strerror", None) or first_line(error.__cause__ or error)
        raise SgtgeoError(f"{path}: missing or damaged ({cause}). Copy the model again, or retrain it.") from error
