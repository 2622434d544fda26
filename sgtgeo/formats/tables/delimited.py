"""The rows of a CSV or TSV file as records, however a spreadsheet saved it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sgtgeo.errors import first_line
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.tables import mention_table
from sgtgeo.formats.tables.rows import row_record

_DELIMITERS = "\t,;|"
# A table of one column has no delimiter, and its commas need no quotes.
_NO_DELIMITER = "\x1f"
_MAX_LINES_ABOVE_HEADER = 20


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]


def matches(source: Source) -> bool:
    """Whether a header names the text column, and the rows under it are as wide."""
    header = _header(source)
    if header is None or len(header.cells) < 2:
        return header is not None and source.options.text_column is not None
    dialect: dict[str, Any] = {**_dialect(source, header), "strict": False}
    try:
        widths = [len(row) for row in csv.reader(source.head_lines[header.line :], **dialect) if any(row)]
    except csv.Error:
        return False
    # The end of the head may cut the last row, which may be the only one.
    whole = widths if source.is_short else widths[:-1]
    return whole.count(len(header.cells)) > len(whole) / 2 if whole else not source.is_short


def records(source: Source) -> Iterator[Record]:
    header = _header(source)
    if header is None:
        if not source.head.strip():
            return
        first = next((line for line in source.head_lines if line.strip()), "")
        raise source.error(
            None,
            f"no column {source.options.text_column or 'text'!r} in the header {shown(first)}. "
            "Name the one with the text by --text-column, or pass --from.",
        )
    above = [line for line in source.head_lines[: header.line - 1] if line.strip(" " + _DELIMITERS)]
    source.count(1, "line", "above the header skipped", sum(not line.startswith("sep=") for line in above))
    names = _names(header.cells)
    for line, row in _rows(source, header):
        if not any(map(str.strip, row)) or [cell.strip() for cell in row] == header.cells:
            continue
        if any(map(str.strip, row[len(names) :])):
            raise source.error(
                line,
                f"{len(row)} cells under a header of {len(names)}. Quote texts with {header.delimiter!r}.",
            )
        source.count(line, "row", "shorter than the header filled with empty cells", len(row) < len(names))
        cells = zip(names, header.cells, row + [""] * len(names), strict=False)
        yield row_record(source, line, {name: cell for name, heading, cell in cells if heading or cell})


def _rows(source: Source, header: _Header) -> Iterator[tuple[int, list[str]]]:
    line, size = header.line + 1, 0

    def lines() -> Iterator[str]:
        nonlocal size
        for text in islice(source.raw_lines(), header.line, None):
            size += len(text)
            source.check_size(size, line)
            yield text

    # The module's process-wide limit would refuse a document of 131,073 characters.
    csv.field_size_limit(max(csv.field_size_limit(), min(source.options.max_document_chars, 2**31 - 1)))
    reader = csv.reader(lines(), **_dialect(source, header))
    try:
        for row in reader:
            yield line, row
            line, size = header.line + reader.line_num + 1, 0
    except csv.Error as error:
        raise source.error(
            line,
            f"unpaired quotes in this row ({first_line(error)}). Quote the cell, and double those in it.",
        ) from None


def _header(source: Source) -> _Header | None:
    wanted = (source.options.text_column or "text").strip().lower()
    alone = None
    for number, line in enumerate(source.head_lines[: _MAX_LINES_ABOVE_HEADER + 1], 1):
        for delimiter in _DELIMITERS:
            row = next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in row]
            if wanted in map(str.lower, cells):
                if len(cells) > 1:
                    return _Header(number, delimiter, cells)
                alone = alone or _Header(number, _NO_DELIMITER, cells)
        if alone and number > alone.line + 1:
            break
    return alone


def _dialect(source: Source, header: _Header) -> dict[str, Any]:
    spaced = header.delimiter in ",;" and f"{header.delimiter} " in source.head_lines[header.line - 1]
    dialect: dict[str, Any] = {"delimiter": header.delimiter, "strict": True, "skipinitialspace": spaced}
    if header.delimiter in ",;":
        return dialect
    # Programs often write TSV with no quoting at all, and then a quote is just a character of the text.
    try:
        list(csv.reader(source.head_lines[header.line :], **dialect))
    except csv.Error as error:
        if source.is_short or not str(error).startswith("unexpected end"):
            return dialect | {"quoting": csv.QUOTE_NONE}
    return dialect


def _names(headings: list[str]) -> list[str]:
    names: dict[str, None] = {}
    lower = [heading.lower() for heading in headings]
    known = {"id", "entities", *((*mention_table.COLUMNS, mention_table.MENTION_FIELDS) if "mention" in lower else ())}
    for number, heading in enumerate(headings, 1):
        name = heading.lower() if heading.lower() in known else heading or f"column_{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
