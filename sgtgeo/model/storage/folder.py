"""Where a model folder is, and what its files are called. This needs no torch."""

import json
import re
from contextlib import suppress
from os import PathLike
from pathlib import Path

from sgtgeo.errors import SgtgeoError, first_line

CONFIG, WEIGHTS, CARD = "sgtgeo.json", "model.safetensors", "README.md"
ENCODER, CONTEXT_ENCODER = "encoder", "context_encoder"
NEEDED_FILES = (CONFIG, WEIGHTS, f"{ENCODER}/config.json", f"{ENCODER}/tokenizer.json")
# Of a Hugging Face token classifier. Its weights are in the first of the two kinds that it has.
_CLASSIFIER_FILES = ("*.json", "*.txt", "*.model", "*.codes")
CLASSIFIER_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(source: str | PathLike[str]) -> Path:
    """The model folder ``source``, or a local copy of the Hugging Face Hub repository of that name."""
    folder = Path(source).expanduser()
    if not folder.exists():
        # runs/typo, where runs/ exists, is a mistyped path and not a name to send to the Hub.
        if not (isinstance(source, str) and _HUB_ID.fullmatch(source)) or folder.parent.exists():
            raise SgtgeoError(f"{source}: no such model folder. Give the --out of a training run.")
        folder = _download(source)
    if not ((folder / CONFIG).is_file() or is_classifier(folder)):
        raise SgtgeoError(
            f"{source}: not an sgtgeo model, for it has no {CONFIG}, and not a token classifier. "
            "Give the --out of a training run."
        )
    return folder


def is_classifier(folder: Path) -> bool:
    """Whether it holds a Hugging Face token classifier, and no model of ours."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        [kind] = json.loads((folder / "config.json").read_bytes())["architectures"]
        return kind.endswith("ForTokenClassification") and not (folder / CONFIG).exists()
    return False


def _download(name: str) -> Path:
    folder = _fetch(name, [*NEEDED_FILES, f"{ENCODER}/*.json", f"{CONTEXT_ENCODER}/*", "config.json"])
    if is_classifier(folder):
        for weights in CLASSIFIER_WEIGHTS:
            if any(_fetch(name, [*_CLASSIFIER_FILES, weights]).glob(weights)):
                break
    return folder


def _fetch(name: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=patterns))
    # The hub client raises its HTTP library's errors as well as its own.
    except Exception as error:
        raise SgtgeoError(
            f"{name}: no such folder, and the Hugging Face Hub gave: {first_line(error)}. "
            "Check the name and the network."
        ) from error
