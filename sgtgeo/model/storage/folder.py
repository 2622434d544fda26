"""Where a model folder is, and what its files are called. This needs no torch."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from sgtgeo.errors import SgtgeoError, first_line

CONFIG, WEIGHTS, CARD = "sgtgeo.json", "model.safetensors", "README.md"
ENCODER, CONTEXT_ENCODER = "encoder", "context_encoder"
NEEDED_FILES = (CONFIG, WEIGHTS, f"{ENCODER}/config.json", f"{ENCODER}/tokenizer.json")
_OWN_FILES = (*NEEDED_FILES, f"{ENCODER}/*.json", f"{CONTEXT_ENCODER}/*", "config.json")
# Of a Hugging Face token classifier. Its weights are in the first of the two kinds that it has.
_CLASSIFIER_FILES = ("*.json", "*.txt", "*.model", "*.codes")
CLASSIFIER_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")

_HUB_ID = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(@\w[\w./-]*)?")


def locate(source: str | PathLike[str]) -> Path:
    """The model folder ``source``, or a local copy of the Hugging Face Hub repository ``ID`` or ``ID@REVISION``."""
    folder = Path(source).expanduser()
    if not folder.exists():
        # runs/typo, where runs/ exists, is a mistyped path and not a name to send to the Hub.
        if not (isinstance(source, str) and (name := _HUB_ID.fullmatch(source))) or Path(name["owner"]).exists():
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
    """The network is asked only if the cache has no whole copy."""
    # These take a while to import, and a local folder needs neither.
    from huggingface_hub import snapshot_download

    from sgtgeo import hub

    def fetch(patterns: Sequence[str]) -> Path:
        repository, revision = hub.to_fetch(name)
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))

    if (folder := hub.cached(name, _OWN_FILES)) and all((folder / file).exists() for file in NEEDED_FILES):
        return folder
    for weights in CLASSIFIER_WEIGHTS:
        if (folder := hub.cached(name, [*_CLASSIFIER_FILES, weights])) and _has_classifier(folder, weights):
            return folder
    try:
        if is_classifier(folder := fetch(_OWN_FILES)):
            for weights in CLASSIFIER_WEIGHTS:
                if any(fetch([*_CLASSIFIER_FILES, weights]).glob(weights)):
                    break
    # The hub client raises its HTTP library's errors as well as its own.
    except Exception as error:
        raise SgtgeoError(f"{name}: can't be loaded: {first_line(error)}. Check the name and the network.") from error
    return folder


def _has_classifier(folder: Path, weights: str) -> bool:
    has_tokenizer = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))
    return is_classifier(folder) and has_tokenizer and any(folder.glob(weights))
