"""Checksums that tie a model's files to its ``sgtgeo.json``. This needs no torch."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.storage.folder import CLASSIFIER_WEIGHTS, CONFIG, CONTEXT_ENCODER, ENCODER, WEIGHTS, is_classifier

_BLOCK_BYTES = 1 << 20
_PATTERNS = (WEIGHTS, f"{ENCODER}/[!.]*.json", f"{CONTEXT_ENCODER}/[!.]*.json", f"{CONTEXT_ENCODER}/[!.]*.safetensors")
# Not every text file: a job's own output may lie in the folder.
_OF_A_CLASSIFIER = ("config.json", "tokenizer*.json", "vocab.*", *CLASSIFIER_WEIGHTS)


def checksums(folder: Path, patterns: Sequence[str] = _PATTERNS) -> dict[str, str]:
    """The CRC-32 of each file that loading reads, other than ``sgtgeo.json``, by its path in the folder."""
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): _checksum(path) for path in paths}


def verify(folder: Path, stored: Mapping[str, str]) -> None:
    """Refuse a file that has changed, gone or been added since ``stored`` was taken."""
    found = checksums(folder)
    for name in sorted(stored.keys() | found.keys()):
        if name not in stored:
            raise SgtgeoError(f"{folder / name}: not a file of this model, and it could change the results. Remove it.")
        if found.get(name) != stored[name]:
            cause = "damaged, or from another model" if name in found else "missing"
            raise SgtgeoError(f"{folder / name}: {cause}, by the checksums in {CONFIG}. Copy the whole model again.")


def fingerprint(folder: Path) -> str:
    """A digest that tells one model from another, wherever its folder lies."""
    if is_classifier(folder):
        return hashlib.sha256(json.dumps(checksums(folder, _OF_A_CLASSIFIER)).encode()).hexdigest()
    config = _text(folder / CONFIG)
    with suppress(ValueError, TypeError, KeyError):
        if json.loads(config)["checksums"]:
            return hashlib.sha256(config).hexdigest()
    return hashlib.sha256(config + json.dumps(checksums(folder)).encode()).hexdigest()


def _checksum(path: Path) -> str:
    """A CRC is enough against accidents, and quicker than a digest. Whoever means harm can rewrite either."""
    if path.suffix == ".json":
        return f"{zlib.crc32(_text(path)):08x}"
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _text(path: Path) -> bytes:
    """With the same line ends everywhere, since git on Windows changes them."""
    return path.read_bytes().replace(b"\r\n", b"\n")
