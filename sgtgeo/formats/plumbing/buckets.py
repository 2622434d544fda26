"""Object storage: an ``s3://`` URL as a path, through pyarrow."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from io import TextIOWrapper
from pathlib import Path
from secrets import token_hex
from shutil import copyfileobj
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats.plumbing.extras import imported

_PLAIN_URL = re.compile(r"s3:/+[\w.-]+(/(?!.*\?(endpoint_override|region|scheme)=).*)?", re.DOTALL)
_BYTES_A_REQUEST = 16 << 20
_KINDS = {"File": stat.S_IFREG, "Directory": stat.S_IFDIR}
_listings: ContextVar[dict["Url", dict[str, Any]]] = ContextVar("listings")

# Before Python 3.12, only the system's own kind of Path can have a subclass.
_Path = Path if TYPE_CHECKING else type(Path())


def as_path(name: str | os.PathLike[str]) -> Path:
    """A ``Url`` or a ``Path``. One slash will do, since that is what ``Path`` leaves of a URL."""
    if not (text := os.fspath(name)).startswith("s3:/"):
        return Path(name)
    # The URL is not quoted, since it may hold a secret.
    if not _PLAIN_URL.fullmatch(text):
        raise SgtgeoError(
            "a URL must be s3://BUCKET/KEY, with no keys or options in it. Give those by the AWS variables, "
            "such as AWS_ENDPOINT_URL."
        )
    return Url(name)


def refuse_url(folder: str | os.PathLike[str]) -> None:
    """For a place that must be on a disk, where ``Path`` would make a folder named ``s3:``."""
    if isinstance(url := as_path(folder), Url):
        raise SgtgeoError(f"{url}: this can't be written to S3. Give a folder on a disk, and copy that there.")


@contextmanager
def listing_once() -> Iterator[None]:
    """Within this, what a folder's listing has said of its files costs no further request."""
    token = _listings.set({})
    try:
        yield
    finally:
        _listings.reset(token)


class Url(_Path):  # type: ignore[valid-type, misc]
    """As much of ``Path`` as reading and jobs use. A fault of the network is never taken for one of a record."""

    def __str__(self) -> str:
        # Path makes one of these of any path that it compares with one.
        return f"s3://{self.key}" if self.parts[:1] == ("s3:",) else super().__str__()

    @property
    def key(self) -> str:
        return "/".join(self.parts[1:])

    @contextmanager
    def store(self) -> Iterator[Any]:
        """pyarrow's file system, with its errors as ours."""
        try:
            yield _file_system("".join(self.parts[1:2]))
        except SgtgeoError:
            raise
        except (OSError, ValueError) as error:
            # The part before repeats the key.
            cause = first_line(error).rpartition("AWS Error ")[2]
            raise SgtgeoError(f"{self}: {cause}. Check the URL, your keys and AWS_ENDPOINT_URL.") from None

    def stat(self, **_: Any) -> Any:
        if not self.exists():
            raise FileNotFoundError(2, "No such object", str(self))
        info = self._described()
        return SimpleNamespace(st_mode=_KINDS[info.type.name], st_size=info.size, st_mtime_ns=info.mtime_ns)

    def exists(self, **_: Any) -> bool:
        return self._kind() is not None

    def is_file(self, **_: Any) -> bool:
        return self._kind() == stat.S_IFREG

    def is_dir(self, **_: Any) -> bool:
        return self._kind() == stat.S_IFDIR

    def resolve(self, strict: bool = False) -> Self:
        return self

    def absolute(self) -> Self:
        return self

    def iterdir(self) -> Iterator[Self]:
        with self.store() as store:
            found = store.get_file_info(imported("pyarrow.fs", "parquet").FileSelector(self.key, allow_not_found=True))
        listing = _listings.get({})[self] = {info.base_name: info for info in found}
        if len(listing) < len(found):
            raise SgtgeoError(f"{self}: an object and a folder here have the same name. Rename one of them.")
        return (self / name for name in listing)

    def open(self, mode: str = "r", buffering: int = -1, *text: Any, **more: Any) -> Any:
        """For reading. It is a temporary copy, since readers take small pieces and Parquet's jump about."""
        assert mode in ("r", "rb")
        with TemporaryFile() as copy:
            with self.store() as store, store.open_input_file(self.key) as stored:
                copyfileobj(stored, copy, _BYTES_A_REQUEST)
            copy.seek(0)
            stream = os.fdopen(os.dup(copy.fileno()), "rb")
        return stream if mode == "rb" else TextIOWrapper(stream, *text, **more)

    def upload(self, file: Path) -> None:
        """The object appears whole or not at all."""
        # pyarrow completes an upload that was interrupted, and its `copy_files` can lose an error.
        draft = self.with_name(f".sgtgeo-{token_hex(8)}.partial")
        with self.store() as store, file.open("rb") as source:
            try:
                with store.open_output_stream(draft.key) as stored:
                    copyfileobj(source, stored, _BYTES_A_REQUEST)
                store.copy_file(draft.key, self.key)
            finally:
                with suppress(OSError):
                    store.delete_file(draft.key)

    def mkdir(self, *_: Any, **__: Any) -> None:
        """A folder is only the start of its objects' names."""

    def unlink(self, missing_ok: bool = False) -> None:
        """Remove an object, or a folder with all that it holds."""
        if (kind := self._kind()) or not missing_ok:
            with self.store() as store:
                (store.delete_dir if kind == stat.S_IFDIR else store.delete_file)(self.key)

    def _kind(self) -> int | None:
        return (info := self._described()) and _KINDS.get(info.type.name)

    def _described(self) -> Any:
        if (listing := _listings.get({}).get(self.parent)) is not None:
            return listing.get(self.name)
        with self.store() as store:
            return store.get_file_info(self.key)


@cache
def _file_system(bucket: str) -> Any:
    return imported("pyarrow.fs", "parquet").FileSystem.from_uri(f"s3://{bucket}")[0]
