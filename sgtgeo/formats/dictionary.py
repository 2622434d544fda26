"""A list of names with their types: a table with a header, or a type, a tab and a name on each line."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.plumbing.tally import Tally

Entries = str | PathLike[str] | Iterable[tuple[str, str] | tuple[str, str, str]]

_HEADINGS = {
    "label": re.compile(r"(entity.?)?(type|label|class|category|tag)"),
    "name": re.compile(r"(entity.?)?name|term|text|pattern|mention|synonym|alias|entity"),
    "synonyms": re.compile(r"synonyms|aliases|(alt(ernat(e|ive))?|other).?names"),
    "id": re.compile(r"((concept|entity|kb).?)?id|identifier"),
}
_DELIMITERS = "\t,;|"
_SEPARATORS = tuple(map(re.compile, (r"[|\n]", ";", r"(?<!\d),|,(?!\d)")))
# With fewer entries, the counts of distinct values can't tell the columns apart.
_ENTRIES_TO_JUDGE = 10


class Entry(NamedTuple):
    """``id`` is empty if the name has none."""

    label: str
    name: str
    id: str = ""


def entries_of(given: Entries, argument: str) -> list[Entry]:
    """From a file, or from pairs of a type and a name with an id as any third. Messages start with ``argument``."""
    if isinstance(given, str | PathLike):
        return read_dictionary(given)
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise SgtgeoError(f"{argument}: a {type(given).__name__} is neither a path nor pairs of (type, name).")
    entries = list(given)
    for index, entry in enumerate(entries):
        is_row = isinstance(entry, tuple | list) and len(entry) in (2, 3) and all(isinstance(p, str) for p in entry)
        if not is_row or not all(map(str.strip, entry[:2])):
            raise SgtgeoError(f"{argument}: entry {index} is {entry!r}. Give a type and a name, neither blank.")
    if not entries:
        raise SgtgeoError(f"{argument}: no entries. Give pairs of (type, name).")
    return [Entry(*entry) for entry in entries]


def read_dictionary(path: str | PathLike[str], encoding: str | None = None) -> list[Entry]:
    """Blank lines, a title above the header, and columns other than those of ``Entry`` are passed over."""
    name = fspath(path)
    try:
        with Path(path).expanduser().open("rb") as stream:
            source = Source(name, ReadOptions(encoding=encoding), Tally(), stream)
            entries = list(_entries(source, [(n, line) for n, line in source.lines() if line.strip(" " + _DELIMITERS)]))
    except OSError as error:
        raise SgtgeoError(f"{name}: {error.strerror}. Give the path of a list of names.") from None
    if not entries:
        raise SgtgeoError(f"{name}: no entries. Give a type, a tab and a name on each line.")
    types, names, _ = (len(set(column)) for column in zip(*entries, strict=True))
    if len(entries) >= _ENTRIES_TO_JUDGE and types > names:
        raise SgtgeoError(f"{name}: it has {types} types for {names} names. Put the type first on each line.")
    return entries


def _entries(source: Source, lines: list[tuple[int, str]]) -> Iterator[Entry]:
    for place, (number, line) in enumerate(lines):
        for delimiter in _DELIMITERS:
            headings = [cell.lower() for cell in _cells(line, delimiter)]
            columns = {
                key: [i for i, cell in enumerate(headings) if form.fullmatch(cell)] for key, form in _HEADINGS.items()
            }
            if columns["label"] and columns["name"]:
                if len(columns["label"]) > 1 or len(columns["id"]) > 1:
                    raise source.error(number, f"{shown(line)} has two columns for the type or the id. Keep one.")
                return _under_header(source, lines[place + 1 :], delimiter, len(headings), columns)
        if "\t" in line.strip():
            break
    return _plain(source, lines)


def _under_header(
    source: Source, lines: list[tuple[int, str]], delimiter: str, width: int, columns: dict[str, list[int]]
) -> Iterator[Entry]:
    """Each column of names gives an entry, and a column of ``synonyms`` one for each name in its cell."""
    rows = _rows([line for _, line in lines], delimiter)
    listed = " ".join(cell for _, cells in rows for index in columns["synonyms"] for cell in cells[index : index + 1])
    # Names hold commas more often than bars, as in "Failure, Heart" and "1,2-diol".
    separator = next((form for form in _SEPARATORS if form.search(listed)), _SEPARATORS[0])
    for place, given in rows:
        (number, line), cells = lines[place], given + [""] * width
        [label], names, synonyms, ids = ([cells[index] for index in columns[key]] for key in _HEADINGS)
        if any(cells[width:]):
            raise source.error(number, f"{shown(line)} has more cells than the header. Quote names with {delimiter!r}.")
        names += [name.strip() for cell in synonyms for name in separator.split(cell)]
        if not (label and any(names)):
            raise source.error(number, f"{shown(line)} lacks a type or a name. Give both.")
        yield from (Entry(sys.intern(label), name, *ids) for name in names if name)


def _plain(source: Source, lines: list[tuple[int, str]]) -> Iterator[Entry]:
    for number, line in lines:
        cells = _cells(line.rstrip(), "\t")
        if len(cells) != 2 or not all(cells):
            raise source.error(
                number,
                f"{shown(line)} is not a type, a tab and a name. Give just those, or a header with type and name.",
            )
        if number > 1 or not _HEADINGS["label"].fullmatch(cells[0].lower()):
            yield Entry(*cells)


def _rows(lines: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """The place of each row's first line, and its cells. A quoted cell may have line breaks."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, place = [], 0
    try:
        for cells in reader:
            rows.append((place, [cell.strip() for cell in cells]))
            place = reader.line_num
    except csv.Error:
        return [(place, _cells(line, delimiter)) for place, line in enumerate(lines)]
    return rows


def _cells(line: str, delimiter: str) -> list[str]:
    """A quote that does not enclose its whole cell is part of the name."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]
