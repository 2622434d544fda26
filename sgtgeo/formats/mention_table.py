"""The CSV that sgtgeo writes: a row for each mention, with a document's text in the first of its rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.fitting import continuous
from sgtgeo.formats.jsonl import passed_fields, to_json
from sgtgeo.formats.mentions import Mention, build_document
from sgtgeo.formats.record import Record
from sgtgeo.formats.source import Source
from sgtgeo.formats.tally import Tally

_MENTION_COLUMNS = ("start", "end", "label", "mention", "score")
COLUMNS = ("id", *_MENTION_COLUMNS, "text")
# A spreadsheet would run such a cell as a formula. One more apostrophe before it keeps it text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def has_header(source: Source) -> bool:
    return source.head.startswith(_csv([COLUMNS]).rstrip())


def matches(record: Record) -> bool:
    return record.fields.keys() >= {"start", "end", "label", "mention", "text"}


def read(records: Iterable[Record]) -> Iterator[Document]:
    first, mentions = None, list[Mention]()
    for record in records:
        row = record.within({_unguarded(key): _unguarded(cell) for key, cell in record.fields.items()})
        found = _mentions(row)
        if first and found and not row.fields["text"] and row.id("id") in (first.id("id"), None):
            mentions += found
            continue
        if found and not row.fields["text"]:
            raise row.error("no text in the first row of this document. Undo any sorting of the rows.")
        if first:
            yield _document(first, mentions)
        first, mentions = row, found
    if first:
        yield _document(first, mentions)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """The first document's other fields become columns too."""
    extra = None
    for document in documents:
        fields = passed_fields(document, COLUMNS, tally)
        if extra is None:
            extra = list(fields)
            yield _csv([[*COLUMNS, *extra]])
        lost = len(fields.keys() - set(extra))
        tally.add("field", "left out for want of a column in the first document", document.id, lost)
        found = [[e.start, e.end, e.label, e.text, e.score] for e in continuous(document, tally)]
        first, *rest = found or [[None] * len(_MENTION_COLUMNS)]
        # Without an id, the row of an empty text would be blank.
        id = document.id if f"{document.id or ''}{document.text}".strip() else "empty"
        others = [fields.get(key) for key in extra]
        yield _csv([[id, *first, document.text, *others], *([id, *row, None, *others] for row in rest)])
    if extra is None:
        yield _csv([COLUMNS])


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    # Quoting all text keeps a cell whole in spreadsheets that split at semicolons or tabs as well.
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_guarded, row) for row in rows)
    return buffer.getvalue()


def _guarded(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return to_json(cell)
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguarded(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell


def _mentions(row: Record) -> list[Mention]:
    start, end, label, text, score = (row.fields.get(key) for key in _MENTION_COLUMNS)
    if all(cell in (None, "") for cell in (start, end, label)):
        return []
    with suppress(ValueError):
        score = float(str(score).replace(",", "."))
    return row.mentions([{"start": start, "end": end, "label": label, "text": text, "score": score}])


def _document(first: Record, mentions: list[Mention]) -> Document:
    meta = first.others(*COLUMNS)
    return build_document(first.source, first.line, first.text(), mentions, id=first.id("id"), meta=meta)
