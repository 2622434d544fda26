"""Fetching a corpus's file."""

import hashlib
import logging
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from sgtgeo.errors import SgtgeoError, first_line

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
# Several times the largest file. A longer answer is cut here, and so fails its checksum.
_MAX_BYTES = 100_000_000


def download(url: str, checksum: str, path: Path) -> None:
    """Create ``path`` only if what arrives has ``checksum``: ``sha256:HEX`` or ``git-blob:HEX``."""
    way_out = f"Put the file in {path.parent} yourself, or pass files=."
    logger.info("downloading %s", url)
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, HTTPException) as error:
        raise SgtgeoError(f"{url}: the download failed: {first_line(error)}. {way_out}") from None
    if checksum.startswith("git-blob:"):
        found = "git-blob:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    else:
        found = "sha256:" + hashlib.sha256(content).hexdigest()
    if found != checksum:
        raise SgtgeoError(f"{url}: the download has the checksum {found}, not {checksum}. {way_out}")
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.replace(path)
