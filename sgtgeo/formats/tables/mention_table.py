"""The CSV that sgtgeo writes: a row for each document, then a row for each of its mentions."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.annotations.fitting import count_lost_meta
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import passed_fields, to_json
from sgtgeo.formats.records.record import Record, Shape
from sgtgeo.schema import SOURCE_KEY, plain

_MENTION_COLUMNS = ("start", "end", "label", "mention", "score")
COLUMNS = ("id", *_MENTION_COLUMNS, "text")
MENTION_FIELDS = "mention_fields"
_NOT_LABELLED = "(not labelled)"
# A spreadsheet would run such a cell as a formula. One more apostrophe before it keeps it text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def _matches(record: Record) -> bool:
    return record.fields.keys() >= {"start", "end", "label", "mention", "text"}


def _has_mention(row: Record) -> bool:
    return any(row.fields[key] not in (None, "") for key in ("start", "end", "label"))


def _continues(rows: list[Record], row: Record) -> bool:
    first = rows[0]
    if not _has_mention(row) or row.id("id") not in (first.id("id"), None):
        return False
    if not row.fields["text"] or _has_mention(rows[-1]):
        return not row.fields["text"]
    differs = row.fields["text"] != first.fields["text"]
    row.source.count(row.line, "row", "with the id above but another text read as a new document", differs)
    return not differs


def _read(records: list[Record]) -> Document:
    rows = [row.within({_unguarded(key): _unguarded(cell) for key, cell in row.fields.items()}) for row in records]
    first = rows[0]
    if _has_mention(first) and not first.fields["text"]:
        raise first.error("no text in the first row of this document. Undo any sorting of the rows.")
    for row in rows[1:]:
        cells = row.others(*COLUMNS, SOURCE_KEY, MENTION_FIELDS).items()
        lost = sum(cell not in (None, "", first.fields.get(key)) for key, cell in cells)
        row.source.count(row.line, "cell", "left out for differing from the document's first row", lost)
    return first.document(
        first.text(),
        [mention for row in filter(_has_mention, rows) for mention in _mentions(row)],
        id=first.id("id"),
        meta=first.others(*COLUMNS, MENTION_FIELDS),
        labelled=first.fields["mention"] != _NOT_LABELLED,
    )


SHAPE = Shape(_matches, _read, _continues)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """The first document's other fields become columns too. So do its mentions' fields, as one column of JSON."""
    extra = None
    for document in documents:
        fields = passed_fields(document, [*COLUMNS, MENTION_FIELDS], tally)
        entities = document.entities
        if extra is None:
            extra = [SOURCE_KEY, *fields, *([MENTION_FIELDS] if any(entity.meta for entity in entities) else [])]
            yield csv_text([[*COLUMNS, *extra]])
        lost = len(fields.keys() - set(extra))
        tally.add("field", "left out for want of a column in the first document", document.id, lost)
        for entity in entities:
            count_lost_meta(entity, entity.meta if MENTION_FIELDS in extra else (), document, tally)
        # Without an id, the row of an empty text would be blank.
        id = document.id if f"{document.id or ''}{document.text}".strip() else "empty"
        rows = [
            {"start": e.start, "end": e.end, "label": e.label, "mention": e.text, "score": e.score}
            | {MENTION_FIELDS: plain(e.meta) or None}
            for e in entities
        ]
        rows.insert(0, {"mention": None if document.labelled else _NOT_LABELLED})
        # Twice, so that the text outlives any one row, and the rows of mentions stand without the others.
        for row in rows[:2]:
            row["text"] = document.text
        yield csv_text(
            map((fields | row | {"id": id, SOURCE_KEY: document.label_source}).get, [*COLUMNS, *extra]) for row in rows
        )
    if extra is None:
        yield csv_text([[*COLUMNS, SOURCE_KEY]])


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    # Quoting all text keeps a cell whole in spreadsheets that split at semicolons or tabs as well.
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(map(guarded, row) for row in rows)
    return buffer.getvalue()


def guarded(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return to_json(cell)
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguarded(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell


def _mentions(row: Record) -> list[Mention]:
    start, end, label, text, score = (row.fields.get(key) for key in _MENTION_COLUMNS)
    with suppress(ValueError):
        score = float(str(score).replace(",", "."))
    found = row.mentions([{"start": start, "end": end, "label": label, "text": text, "score": score}])
    return [replace(mention, meta=mention.meta | _mention_fields(row)) for mention in found]


def _mention_fields(row: Record) -> dict[str, Any]:
    if not (cell := row.fields.get(MENTION_FIELDS)):
        return {}
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(str(cell)), dict):
            row.within(fields).check_depth()
            return fields
    return {MENTION_FIELDS: cell}
