"""The rows of a CSV or TSV file as records, however a spreadsheet saved it."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sgtgeo.errors import first_line
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.records.record import Record
from sgtgeo.formats.records.spans import OTHER_TEXT_KEYS
from sgtgeo.formats.records.tokens import TOKEN_KEYS
from sgtgeo.formats.tables import mention_table
from sgtgeo.formats.tables.rows import row_records
from sgtgeo.schema import SOURCE_KEY

_DELIMITERS = "\t,;|"
# A table of one column has no delimiter, and its commas need no quotes.
_NO_DELIMITER = "\x1f"
_MAX_LINES_ABOVE_HEADER = 20
# With one column, only its length tells a quoted text from rows that a stray quote has swallowed.
_MAX_LINES_IN_A_CELL = 20
_RULE = re.compile(r" *:?-+:? *")
_ANNOTATED = re.compile(r"^\[|\b[BI]-\w")


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    text_column: int


def matches(source: Source) -> bool | None:
    """Whether the file starts with a header that names the text column, and all else is rows as wide."""
    header = _header(source)
    if header is None or len(header.cells) < 2:
        return header is not None and source.options.text_column is not None
    try:
        dialect: dict[str, Any] = {**_dialect(source, header), "strict": False}
        rows = [row for row in csv.reader(source.head_lines[header.line :], **dialect) if any(row)]
    except csv.Error:
        return False
    # The end of the head may cut the last row, which may be the only one.
    rows = rows if source.is_short else rows[:-1]
    texts = [row[header.text_column] for row in rows if len(row) == len(header.cells)]
    names = [cell.lower() for cell in header.cells]
    if source.options.text_column or names[: len(mention_table.COLUMNS)] == list(mention_table.COLUMNS):
        return len(texts) >= len(rows) / 2
    is_whole = len(rows) - len(texts) <= len(rows) / 50 and not _lines_above(source, header)
    # A list such as "Ann, text" and "Bo, phone" has a cell called text too, and so may a table in Markdown.
    is_list = names[header.text_column] in map(str.lower, texts) or dialect["skipinitialspace"] or not names[-1]
    is_typed = bool(texts) and (all(text[:1] == " " for text in texts) or _RULE.fullmatch(texts[0]) is not None)
    # Without a column called text, only lists or tags in the cells show that the rows are records.
    if "text" not in names and not any(_ANNOTATED.search(cell) for row in rows for cell in row):
        return False
    if not is_whole or (source.is_short and not rows):
        return None if "id" in names and len(texts) > len(rows) / 2 else False
    if is_typed or "id" in names or not rows:
        return not is_typed or None
    is_table = not is_list and any(" " in text.strip() for text in texts)
    if is_table and source.is_prose:
        # Headings that a program wrote are single words in one letter case, but so are some lists' first lines.
        is_table = not any(" " in name for name in names) and len({cell.islower() for cell in header.cells}) == 1
        source.count(None, "file", "read as a table, a row a document; --from text keeps it whole", is_table)
    return is_table or None


def records(source: Source) -> Iterator[Record]:
    return row_records(source, _named_rows(source))


def _named_rows(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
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
    source.check_bytes(source.head_lines[header.line - 1], header.line)
    source.count(1, "line", "above the header skipped", _lines_above(source, header))
    names = _names(header.cells)
    for line, row in _rows(source, header):
        is_blank = not any(map(str.strip, row)) and (len(names) > 1 or row != [""])
        if is_blank or [cell.strip() for cell in row] == header.cells:
            continue
        if any(map(str.strip, row[len(names) :])):
            cause = f"{len(row)} cells under a header of {len(names)}. Quote texts with {header.delimiter!r}."
            source.skip(source.error(line, cause))
            continue
        source.count(line, "row", "shorter than the header filled with empty cells", len(row) < len(names))
        cells = zip(names, header.cells, row + [""] * len(names), strict=False)
        yield line, {name: cell for name, heading, cell in cells if heading or cell}


class _Lines:
    """Feeds the parser, and keeps the lines of its current row, so that they can be read again."""

    def __init__(self, source: Source, skipped: int) -> None:
        self.number = skipped + 1
        self.taken: list[str] = []
        self._size = 0
        self._source = source
        self._returned: deque[str] = deque()
        self._lines = islice(source.raw_lines(checked=False), skipped, None)

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines) + self._source.newline)
        self._size += len(self.taken[-1])
        self._source.check_size(self._size, self.number)
        return self.taken[-1]

    def end_row(self, count: int) -> str:
        """End the row after this many of its lines, and return their text."""
        self._returned.extendleft(reversed(self.taken[count:]))
        text, self.taken, self._size = "".join(self.taken[:count]), [], 0
        self.number += count
        return text


def _rows(source: Source, header: _Header) -> Iterator[tuple[int, list[str]]]:
    # The module's process-wide limit would refuse a document of 131,073 characters.
    csv.field_size_limit(max(csv.field_size_limit(), min(source.options.max_document_chars, 2**31 - 1)))
    lines = _Lines(source, header.line)
    reader = csv.reader(lines, **_dialect(source, header))
    while True:
        line, fault = lines.number, None
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            row, fault = [], first_line(error)
        is_stray = fault is not None or _are_rows(lines.taken, header)
        # Programs often write TSV with no quoting at all, and then a quote is just a character of the text.
        if is_stray and (header.delimiter in "\t|" or (fault and header.delimiter == _NO_DELIMITER)):
            text, fault = lines.end_row(1), None
            row = text.rstrip("\r\n").split(header.delimiter)
            source.count(line, "row", "with an unpaired quote read as it stands")
        else:
            outcome = "read with a quoted cell whose lines look like rows; check for a stray quote"
            source.count(line, "row", outcome, is_stray and not fault)
            text = lines.end_row(1 if fault else len(lines.taken))
        with source.skipping():
            source.check_bytes(text, line)
            if fault:
                raise source.error(
                    line, f"unpaired quotes in this row ({fault}). Quote the cell, and double those in it."
                )
            yield line, row


def _are_rows(lines: list[str], header: _Header) -> bool:
    """Whether the lines that quotes have made one row would each be a row without them."""
    if len(lines) < 2:
        return False
    rows = [line.split(header.delimiter) for line in lines if line.strip()]
    if header.delimiter in "\t|":
        whole = [len(row) == len(header.cells) for row in rows]
        return whole[0] and sum(whole[1:]) > len(whole[1:]) / 2
    if header.delimiter == _NO_DELIMITER:
        return len(rows) > _MAX_LINES_IN_A_CELL
    return len(rows) > 2 and all(len(row) >= len(header.cells) and re.fullmatch(r"[\w-]*\d", row[0]) for row in rows)


def _lines_above(source: Source, header: _Header) -> int:
    above = source.head_lines[: header.line - 1]
    return sum(bool(line.strip(" " + _DELIMITERS)) and not line.startswith("sep=") for line in above)


def _header(source: Source) -> _Header | None:
    column = source.options.text_column
    others = () if column else (*TOKEN_KEYS, *OTHER_TEXT_KEYS, "annotation_id")
    return _header_with(source, [(column or "text").strip().lower()]) or _header_with(source, list(others))


def _header_with(source: Source, wanted: list[str]) -> _Header | None:
    alone = None
    for number, line in enumerate(source.head_lines[: _MAX_LINES_ABOVE_HEADER + 1], 1):
        for delimiter in _DELIMITERS:
            row = next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in row]
            found = [index for index, cell in enumerate(cells) if cell.lower() in wanted]
            if found and not _is_under_rows(source.head_lines[: number - 1], delimiter, cells):
                if len(cells) > 1:
                    return _Header(number, delimiter, cells, found[0])
                alone = alone or _Header(number, _NO_DELIMITER, cells, 0)
        if alone and number > alone.line + 1:
            break
    return alone


def _is_under_rows(above: list[str], delimiter: str, cells: list[str]) -> bool:
    """Whether a cell that says "text" is in a table under another header, rather than under a title."""
    for line in reversed(above):
        filled = sum(
            bool(cell.strip()) for cell in next(csv.reader([line.replace("\r", " ")], delimiter=delimiter), [])
        )
        if not filled or line.startswith(("sep=", "#")):
            break
        if filled >= sum(map(bool, cells)):
            return True
    return bool(above) and any(cell.isdecimal() for cell in cells[:1])


def _dialect(source: Source, header: _Header) -> dict[str, Any]:
    spaced = header.delimiter in ",;" and f"{header.delimiter} " in source.head_lines[header.line - 1]
    dialect: dict[str, Any] = {"delimiter": header.delimiter, "strict": True, "skipinitialspace": spaced}
    if header.delimiter in ",;":
        return dialect
    try:
        list(csv.reader(source.head_lines[header.line :], **dialect))
    except csv.Error as error:
        if source.is_short or not str(error).startswith("unexpected end"):
            return dialect | {"quoting": csv.QUOTE_NONE}
    return dialect


def _names(headings: list[str]) -> list[str]:
    names: dict[str, None] = {}
    lower = [heading.lower() for heading in headings]
    known = {
        "id",
        "entities",
        SOURCE_KEY,
        *((*mention_table.COLUMNS, mention_table.MENTION_FIELDS) if "mention" in lower else ()),
    }
    for number, heading in enumerate(headings, 1):
        name = folded if (folded := heading.lower().replace(" ", "_")) in known else heading or f"column_{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
