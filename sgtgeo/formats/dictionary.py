"""A dictionary for distant supervision: a type, a tab and a name on each line."""

from os import PathLike, fspath
from pathlib import Path

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.plumbing.tally import Tally

_HEADINGS = frozenset({"type", "label", "class", "category", "tag"})
# With fewer entries, the counts of distinct values can't tell the columns apart.
_ENTRIES_TO_JUDGE = 10


def read_dictionary(path: str | PathLike[str], encoding: str | None = None) -> list[tuple[str, str]]:
    """Pairs of a type and a name. Blank lines, and a first line whose type is a heading, are passed over."""
    name, options = fspath(path), ReadOptions(encoding=encoding)
    entries = []
    try:
        with Path(path).expanduser().open("rb") as stream:
            source = Source(name, options, Tally(), stream)
            for number, line in source.lines():
                fields = [_unquoted(field.strip()) for field in line.rstrip().split("\t")]
                if not any(fields) or (number == 1 and len(fields) == 2 and fields[0].lower() in _HEADINGS):
                    continue
                if len(fields) != 2 or not all(fields):
                    raise source.error(number, f"{shown(line)} is not a type, a tab and a name. Give just those.")
                entries.append((fields[0], fields[1]))
    except OSError as error:
        raise SgtgeoError(f"{name}: {error.strerror}. Give the path of a dictionary file.") from None
    if not entries:
        raise SgtgeoError(f"{name}: no entries. Give a type, a tab and a name on each line.")
    types, names = (len(set(column)) for column in zip(*entries, strict=True))
    if len(entries) >= _ENTRIES_TO_JUDGE and types > names:
        raise SgtgeoError(f"{name}: it has {types} types for {names} names. Put the type first on each line.")
    return entries


def _unquoted(field: str) -> str:
    """A spreadsheet puts quotes around a field that holds a comma or a quote."""
    return field[1:-1].replace('""', '"').strip() if len(field) > 1 and field[0] == field[-1] == '"' else field
