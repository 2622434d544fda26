"""The one way to write a file or a folder whole or not at all."""

import errno
import hashlib
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_protected: set[Path] = set()


def protect(path: Path, is_protected: bool = True) -> None:
    """Say that the next result for ``path`` may not replace what is there by then, however long it takes to make."""
    (_protected.add if is_protected else _protected.discard)(Path(os.path.realpath(path)))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to make a file or folder, which on success is flushed to disk and given to ``put_in_place``."""
    target = Path(os.path.realpath(path))
    # A folder, so that the temporary files of the library that does the writing are cleared up too.
    with TemporaryDirectory(".partial", _prefix(target), target.parent, ignore_cleanup_errors=True) as staging:
        yield (new := Path(staging, "new"))
        for written in _files(new):
            if not written.is_symlink() and os.access(written, os.W_OK):
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        put_in_place(new, path)


def put_in_place(new: Path, path: Path) -> None:
    """Move ``new`` to ``path``, with the permissions of what it replaces. A link is followed.

    Raises:
        OSError: ``path`` is then as it was. ``FileExistsError`` if it is protected and holds something else than
            ``new``, which is kept beside it.
    """
    target, old = Path(os.path.realpath(path)), new.with_name("old")
    if target in _protected:
        _protected.remove(target)
        if not _reserve(target, new.is_dir()):
            if (found := digest(new)) == digest(target):
                return
            spare = new.replace(target.with_name(f"{found[:8]}-{target.name[-60:]}"))
            message = f"something else is here by now, and was not replaced. The result is beside it, in {spare.name}"
            raise FileExistsError(errno.EEXIST, message, str(path))
    if target.exists():
        shutil.copymode(target, new)
    try:
        if target.is_dir():
            target.rename(old)
        new.replace(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's files with their names."""
    whole = hashlib.sha256()
    for found in _files(path):
        with found.open("rb") as file:
            whole.update(os.fsencode(found.relative_to(path)) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def clear_drafts(path: Path) -> None:
    """Remove what killed writers of ``path`` left beside it."""
    target = Path(os.path.realpath(path))
    for staging in target.parent.glob(f"{_prefix(target)}*.partial"):
        shutil.rmtree(staging, ignore_errors=True)


def _prefix(target: Path) -> str:
    """Not the name itself, which may be as long as a name can be."""
    return f".sgtgeo-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _files(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]))


def _reserve(target: Path, is_folder: bool) -> bool:
    """Whether the place was free. Of two writers at once, only one finds it so."""
    try:
        (target.mkdir if is_folder else target.touch)(exist_ok=False)
    except FileExistsError:
        return is_folder and target.is_dir() and not any(target.iterdir())
    return True
