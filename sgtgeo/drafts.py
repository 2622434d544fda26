"""The one way to write a file or a folder whole or not at all."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to make a file or folder, which on success is flushed to disk and takes the place of ``path``.

    It gets the permissions of what it replaces. A link is followed. ``OSError`` passes, and leaves ``path`` as it was.
    """
    target = Path(os.path.realpath(path))
    # A folder, so that the temporary files of the library that does the writing are cleared up too.
    with TemporaryDirectory(".partial", _prefix(target), target.parent, ignore_cleanup_errors=True) as staging:
        new, old = Path(staging, "new"), Path(staging, "old")
        yield new
        for written in new.rglob("*") if new.is_dir() else [new]:
            if written.is_file() and not written.is_symlink() and os.access(written, os.W_OK):
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, new)
        try:
            if target.is_dir():
                target.rename(old)
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def clear_drafts(path: Path) -> None:
    """Remove what killed writers of ``path`` left beside it."""
    target = Path(os.path.realpath(path))
    for staging in target.parent.glob(f"{_prefix(target)}*.partial"):
        shutil.rmtree(staging, ignore_errors=True)


def _prefix(target: Path) -> str:
    """Not the name itself, which may be as long as a name can be."""
    return f".sgtgeo-{zlib.crc32(os.fsencode(target.name)):08x}-"
