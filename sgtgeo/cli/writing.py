"""The flags of the commands that write, and the check that they replace nothing unasked."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TextIO

import typer

from sgtgeo.drafts import protect
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.plumbing.buckets import Url, as_path
from sgtgeo.formats.plumbing.files import brat_partners
from sgtgeo.formats.plumbing.output import destination, is_stream
from sgtgeo.formats.registry import WRITE_FORMATS
from sgtgeo.formats.writing import output_format
from sgtgeo.model.storage.folder import CONFIG, is_classifier

To = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="FORMAT",
        help=f"One of {', '.join(WRITE_FORMATS)}. By default from the extension of --out, else jsonl.",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="PATH", help="Write here instead of to standard output.", parser=as_path),
]
Html = Annotated[
    Path | None,
    typer.Option("--html", metavar="PATH", help="Also write a page of gold against predicted.", readable=False),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the result if it exists.")]


def check_output(
    flag: str, output: Path | None, inputs: Iterable[Path], *, overwrite: bool, is_folder: bool = False
) -> None:
    """Refuse, before any work, a result that has nowhere to go, or that would replace what it must not.

    Without ``overwrite``, the place also stays protected against whatever appears there during the work.

    Args:
        inputs: Every file and folder that the command reads, its model too. ``overwrite`` does not cover these.
        is_folder: Whether the result is a folder, which may take the place of an empty one.
    """
    if isinstance(output := destination(output), Url):
        if is_folder:
            return _check_bucket(output, inputs, overwrite=overwrite)
        raise SgtgeoError(f"{output}: only a job with --ray writes to object storage. Give {flag} a place on a disk.")
    inputs = [path for path in inputs if not isinstance(path, Url)]
    if output is None:
        if flag == "--out" and (file := _file_behind(sys.stdout)) and file in _input_identities(inputs):
            raise SgtgeoError("standard output goes to a file among the inputs. Send it elsewhere.")
        return
    if is_stream(output):
        return
    if not output.parent.is_dir():
        raise SgtgeoError(f"{output}: its folder does not exist. Make it, or choose another {flag}.")
    if output.is_dir() and not is_folder:
        raise SgtgeoError(f"{output}: this is a folder. Give {flag} the name of a file.")
    is_taken = os.path.exists(output) and not (output.is_dir() and not any(output.iterdir()))  # noqa: PTH110 (Path's raises)
    if is_taken and not set(_identities([output])).isdisjoint(_input_identities(inputs)):
        raise SgtgeoError(f"{output}: the result would replace this input. Choose another {flag}.")
    for folder in inputs:
        if _is_read_with(folder, output):
            raise SgtgeoError(
                f"{output}: this lies in the folder {folder}, and would be read with it next time. "
                f"Give {flag} a place outside it."
            )
    if is_taken and not overwrite:
        raise SgtgeoError(f"{output}: this exists. Choose another {flag}, or pass --overwrite to replace it.")
    protect(output, not overwrite)


def check_documents_output(out: Path | None, to: str | None, inputs: Iterable[Path], *, overwrite: bool) -> str:
    """``check_output`` for ``--out`` and ``--to``. Returns the format."""
    format = output_format(out, to)
    check_output("--out", out, inputs, overwrite=overwrite, is_folder=format == "brat" and not isinstance(out, Url))
    return format


def _check_bucket(out: Url, inputs: Iterable[Path], *, overwrite: bool) -> None:
    if len(out.parts) < 3 or out.is_file() or not Url(*out.parts[:2]).is_dir():
        raise SgtgeoError(f"{out}: this is no folder in a bucket that exists. Give --out s3://BUCKET/FOLDER.")
    for path in inputs:
        if isinstance(path, Url) and (path.is_relative_to(out) or out.is_relative_to(path)):
            raise SgtgeoError(f"{out}: this and the input {path} lie one in the other. Choose another --out.")
    if any(out.iterdir()) and not overwrite:
        raise SgtgeoError(f"{out}: this exists. Choose another --out, or pass --overwrite to replace it.")


def _is_read_with(folder: Path, output: Path) -> bool:
    """Readers pass over hidden names, and a model's folder is not read as documents."""
    if not folder.is_dir() or (folder / CONFIG).exists() or is_classifier(folder):
        return False
    root, places = folder.resolve(), (output.parent.resolve() / output.name, Path(os.path.realpath(output)))
    within = [place.relative_to(root).parts for place in places if place.is_relative_to(root)]
    return any(not any(name.startswith(".") for name in names) for names in within)


def _file_behind(stream: TextIO) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return status.st_dev, status.st_ino
    return None


def _input_identities(inputs: Iterable[Path]) -> Iterator[tuple[int, int]]:
    for path in inputs:
        if str(path) == "-":
            yield from filter(None, [_file_behind(sys.stdin)])
        else:
            yield from _identities([path, *brat_partners(path)])


def _identities(paths: list[Path]) -> Iterator[tuple[int, int]]:
    """The device and inode of each path and of all that lies under it, which no link or other spelling hides."""
    met = set()
    while paths:
        path = paths.pop()
        with suppress(OSError):
            status = path.stat()
            if (identity := (status.st_dev, status.st_ino)) not in met:
                met.add(identity)
                yield identity
                paths += path.iterdir() if path.is_dir() else []
