"""From a line to its cells, however the columns were typed or saved."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from sgtgeo.formats.annotations.tags import is_tag
from sgtgeo.formats.plumbing.source import Source

Split = Callable[[str], list[str]]
"""Gives no cells for a line that looks blank. Equal lines may share one list."""

_CACHED_LINES = 8192

# Most lines: visible cells without quotes, and one kind of separator.
_PLAIN = re.compile(r'[^\s"\u200b\ufeff]++(?:(?:\t[^\s"\u200b\ufeff]++)++|(?: [^\s"\u200b\ufeff]++)*+)')
_QUOTED = re.compile('"((?:[^"]|"")*)"')


def splitter(source: Source) -> Split:
    """The way of splitting that gives the most lines of the file's start one width."""
    lines = [line for line in source.head_lines[:300] if line[:1] != "#"]
    splits = {
        ", ": _by_spaced(","),
        "; ": _by_spaced(";"),
        "": by_blanks,
        "\t": by_each_tab,
        ",": _by_delimiter(","),
        ";": _by_delimiter(";"),
    }
    # The start of a file is split several times, and many lines of a corpus are alike.
    splits = {separator: lru_cache(_CACHED_LINES)(split) for separator, split in splits.items()}

    def regular(separator: str) -> int:
        rows = (splits[separator](line) for line in lines if separator in line)
        widths = Counter(len(row) for row in rows if len(row) > 1 and any(map(is_tag, reversed(row))))
        return max(widths.values(), default=0)

    best = max(splits, key=regular)
    return splits[best if regular(best) else ""]


def padded(split: Split, width: int) -> Split:
    """For rows under a header, whose last cells may be empty."""
    return lambda line: row + [""] * (width - len(row)) if len(row := split(line)) > 1 else row


def by_blanks(line: str) -> list[str]:
    """At runs of tabs or, in a line that has none, of spaces."""
    if _PLAIN.fullmatch(line):
        return line.split()
    if "\t" in line.strip(" \t"):
        return [cell for cell in by_each_tab(line) if cell]
    return [] if _is_blank(line) else [cell for cell in line.strip(" \t").split(" ") if cell]


def by_each_tab(line: str) -> list[str]:
    cells = line.rstrip(" \t").split("\t")
    if '"' in line:
        # A spreadsheet puts quotes around every cell, or around those that hold a quote or a comma.
        quoted = [_QUOTED.fullmatch(cell) for cell in cells]
        cells = [
            match[1].replace('""', '"') if match and (quoted[-1] or '"' in match[1] or "," in match[1]) else cell
            for cell, match in zip(cells, quoted, strict=True)
        ]
    return _trimmed(cells)


def _by_spaced(delimiter: str) -> Split:
    """At a delimiter with a space after it, so that the delimiter needs no quotes as a token."""
    return lambda line: _trimmed([re.sub(r'^"(.+)"$', r"\1", cell) for cell in line.split(f"{delimiter} ")])


def _by_delimiter(delimiter: str) -> Split:
    def split(line: str) -> list[str]:
        try:
            return _trimmed(next(csv.reader([line], delimiter=delimiter, strict=True), []))
        except csv.Error:
            return _trimmed(line.split(delimiter))

    return split


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip(" ") for cell in cells]
    while cells and _is_blank(cells[-1]):
        cells.pop()
    return cells


def _is_blank(text: str) -> bool:
    return not text.strip().strip("\u200b\ufeff")
