"""From the paths that the user gave to the files to read, with brat's pairs joined."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import BadInput, ReadOptions, located
from sgtgeo.formats.plumbing.buckets import Url, as_path, listing_once
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.registry import EXTENSIONS
from sgtgeo.formats.standoff.brat import CONFIGURATION

_NOT_DATA = re.compile(
    r"(?i)_SUCCESS|(readme|licen[cs]e|disclaimer|copying)(\.\w+)?|thumbs\.db|.*(\.conf|\.dtd|\.key|\.ini|_skel|~)|~\$.*"
)


@dataclass(frozen=True)
class File:
    """``path`` is ``None`` for standard input. ``stem`` names the documents that have no id.

    ``is_plain`` says that it is a text of a brat corpus, whatever it looks like and with annotations or not.
    """

    path: Path | None
    stem: str
    extension: str = ""
    annotations: Path | None = None
    is_plain: bool = False


@listing_once()
def find_files(paths: Iterable[str | os.PathLike[str]], options: ReadOptions, tally: Tally) -> list[File]:
    files, pairs = [], set()
    for given in paths:
        for file in _files_at(os.fspath(given), options, tally):
            # A shell's `*` names both files of a pair.
            if file.annotations is None or file.annotations not in pairs:
                files.append(file)
            pairs.add(file.annotations)
    return _named_apart(files)


def _named_apart(files: list[File]) -> list[File]:
    """Different files with one stem get the folders that tell them apart, and then the extension."""
    places: dict[str, set[Path]] = defaultdict(set)
    for file in files:
        places[file.stem].update([file.path.absolute()] if file.path else [])
    stems = {}
    for paths in (paths for paths in places.values() if len(paths) > 1):
        # By parts, since some may be URLs and others not.
        root = len(os.path.commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071
        keep_extension = len({path.parent for path in paths}) < len(paths)
        for path in paths:
            stems[path] = "/".join([*path.parent.parts[root:], path.name if keep_extension else _split(path)[0]])
    return [replace(file, stem=stems.get(file.path.absolute(), file.stem)) if file.path else file for file in files]


def brat_partners(path: Path) -> list[Path]:
    """The files of the brat pair that ``path`` is one of, which are read together."""
    partners = [_partner(path, extension) for extension in (".txt", ".ann")]
    return [partner for partner in partners if partner] if _split(path)[1] in (".txt", ".ann") else []


def _files_at(name: str, options: ReadOptions, tally: Tally) -> list[File]:
    path = as_path(name)
    if name == "-":
        return [File(None, "stdin")]
    if not name or not _exists(path):
        shortened = name if len(name) < 300 else name[:60] + "..."
        raise SgtgeoError(f"{shortened or repr(name)}: no such file or folder. Check the path.")
    if not path.is_dir():
        return [_file(path, path.parent, options.format)]
    files, paths = [], list(_walk(path, options.format, tally))
    if not paths:
        raise SgtgeoError(f"{path}: no files to read in this folder. Check the path.")
    for found in paths:
        try:
            files.append(_file(found, path, options.format))
        except BadInput as error:
            options.skip(error)
    return files


def _walk(folder: Path, format: str | None, tally: Tally, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:
        return
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name.startswith(".") or path.name in ("__MACOSX", CONFIGURATION):
            continue
        if path.is_dir():
            yield from _walk(path, format, tally, (*above, folder.resolve()))
        elif path.is_file() and not _is_passed_over(path, format):
            yield path
        else:
            tally.add("file", "skipped as holding no documents", str(path))


def _is_passed_over(path: Path, format: str | None) -> bool:
    is_annotations = _split(path)[1] == ".ann"
    if format == "text" and is_annotations:
        return True
    if format == "brat" and _split(path)[1] not in (".txt", ".ann"):
        return True
    if path.name.endswith("_auto_conll"):
        return path.with_name(path.name.removesuffix("_auto_conll") + "_gold_conll").exists()
    return _NOT_DATA.fullmatch(path.name) is not None and not is_annotations and not _partner(path, ".ann")


def _file(path: Path, root: Path, format: str | None) -> File:
    stem, extension = _split(path)
    name = "/".join([*path.parent.parts[len(root.parts) :], stem])
    if not (isinstance(path, Url) or os.access(path, os.R_OK)):
        raise located(str(path), None, "no permission to read this file. Change its permissions.")
    if format not in (None, "brat") or extension not in (".txt", ".ann"):
        return File(path, name, extension)
    text = path if extension == ".txt" else _partner(path, ".txt")
    if text is None:
        raise located(str(path), None, f"its text, {stem}.txt, is missing. Put it in the same folder.")
    is_brat = format == "brat" or (path.parent / CONFIGURATION).is_file()
    return File(text, name, ".txt", path if extension == ".ann" else _partner(path, ".ann"), is_plain=is_brat)


def _split(path: Path) -> tuple[str, str]:
    """The name without ``.gz`` and a known extension, and that extension in lower case."""
    bare = Path(path.stem) if path.suffix.lower() == ".gz" else path
    extension = bare.suffix.lower()
    return (bare.stem, extension) if extension in EXTENSIONS else (bare.name, "")


def _partner(path: Path, extension: str) -> Path | None:
    stem = _split(path)[0]
    names = (stem + spelling + packed for spelling in (extension, extension.upper()) for packed in ("", ".gz", ".GZ"))
    return next((found for name in names if _exists(found := path.parent / name) and found.is_file()), None)


def _exists(path: Path) -> bool:
    """``Path.exists`` raises on a name that is too long, such as a text."""
    return path.exists() if isinstance(path, Url) else os.path.exists(path)  # noqa: PTH110


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", _split(path)[0])
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
