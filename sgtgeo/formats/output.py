"""Output that appears whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sgtgeo.errors import SgtgeoError

Sink = Callable[[bytes], object]


@contextmanager
def open_file(path: Path | None) -> Iterator[Sink]:
    """Where to send the bytes of a file, which takes its name on success. ``None`` is standard output."""
    if path is None:
        yield _to_standard_output
    elif path.is_dir():
        raise SgtgeoError(f"{path}: this is a folder. Give --out the name of a file.")
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device.write
    else:
        with _draft(path, lambda draft: draft.touch(exist_ok=False)) as draft, draft.open("wb") as stream:
            yield stream.write


@contextmanager
def open_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which becomes ``path`` on success. Files that are there already are never replaced."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SgtgeoError(
            f"{path}: this exists and is not an empty folder. Remove it, or choose another --out."
        )
    with _draft(path, Path.mkdir) as draft:
        yield draft


@contextmanager
def _draft(path: Path, create: Callable[[Path], None]) -> Iterator[Path]:
    target = Path(os.path.realpath(path))
    draft = target.parent / f".sgtgeo-{secrets.token_hex(8)}.partial"
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(0, "It is read-only")
        create(draft)
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise SgtgeoError(f"{path}: can't write here: {str(cause).lower()}. Choose another --out.") from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        if target.is_dir():
            target.rmdir()
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def _to_standard_output(data: bytes) -> None:
    # A notebook's standard output takes only text.
    if not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(data.decode())
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
