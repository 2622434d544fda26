"""Output that appears whole or not at all."""

import gzip
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from sgtgeo.drafts import replacing
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.plumbing.buckets import Url, as_path

Sink = Callable[[bytes], object]

# In UTF-8: what would steer a terminal instead of showing in it.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]")
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/[0-9]+)|/proc/self/fd/[0-9]+")


def destination(out: str | os.PathLike[str] | None) -> Path | None:
    """The path that ``out`` names, or ``None`` for standard output."""
    return None if out is None or os.fspath(out) in ("-", "/dev/stdout") else as_path(out)


def is_stream(path: Path) -> bool:
    """Whether writing there replaces nothing: it is a device, a pipe, or a file that the shell has opened for us."""
    return _kind(path) not in (None, stat.S_IFREG, stat.S_IFDIR) or _DESCRIPTOR.fullmatch(str(path)) is not None


@contextmanager
def open_file(path: Path | None) -> Iterator[Sink]:
    """Where to send the bytes of a file, which takes its name on success. ``None`` is standard output."""
    if path is None:
        yield _to_standard_output
    elif _kind(path) == stat.S_IFDIR:
        raise SgtgeoError(f"{path}: this is a folder. Give --out the name of a file.")
    elif is_stream(path):
        with path.open("ab") as device:
            yield device.write
    else:
        with _draft(path) as draft, draft.open("wb") as stream:
            # With no name or time in its header, the same documents give the same bytes.
            packed = path.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) if packed else nullcontext(stream) as target:
                yield target.write


@contextmanager
def open_folder(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """A folder to fill, which becomes ``path`` on success. One that holds files is refused, unless ``replace``."""
    if isinstance(path, Url):
        raise SgtgeoError(f"{path}: a folder can't appear whole in object storage. Write it to a disk, and copy it.")
    kind = _kind(path)
    if kind is not None and (kind != stat.S_IFDIR or (any(path.iterdir()) and not replace)):
        raise SgtgeoError(f"{path}: this exists and is not an empty folder. Remove it, or choose another --out.")
    with _draft(path) as draft:
        draft.mkdir()
        yield draft


def _kind(path: Path) -> int | None:
    try:
        return stat.S_IFMT(path.stat().st_mode)
    except OSError:
        return None


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    if isinstance(path, Url):
        with TemporaryDirectory() as folder:
            yield (draft := Path(folder, "new"))
            path.upload(draft)
        return
    with ExitStack() as stack:
        try:
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(0, "It is read-only")
            draft = stack.enter_context(replacing(path))
        except OSError as error:
            cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
            raise SgtgeoError(f"{path}: can't write here: {str(cause).lower()}. Choose another --out.") from None
        yield draft


def _to_standard_output(data: bytes) -> None:
    # A notebook's standard output takes only text.
    if not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(data.decode())
        return
    if sys.stdout.isatty():
        data = _CONTROL.sub(lambda match: ascii(match[0].decode())[1:-1].encode(), data)
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
