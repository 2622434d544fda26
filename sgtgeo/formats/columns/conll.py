"""CoNLL columns: a token a line, with one tag column or several."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tags import NO_TAG, OUTSIDE, are_bare_types, is_tag, tagged_mentions, with_prefix
from sgtgeo.formats.annotations.tokens import TokenDocument
from sgtgeo.formats.columns.nesting import NestingCheck
from sgtgeo.formats.plumbing.source import Source, shown

_MARKER = re.compile(
    r"\s*(?:O\s+)?(?i:-DOCSTART-)(?:\s|$)"
    r"|#\s*(?:newdoc\s*$|(?:newdoc[ _]id|doc(?:ument)?[ _]id)\s*[=:]\s*(?P<id>.*))"
)
_QUOTED = re.compile('"((?:[^"]|"")*)"')
_CHUNK_TYPES = {
    "NP",
    "VP",
    "PP",
    "ADJP",
    "ADVP",
    "SBAR",
    "PRT",
    "CONJP",
    "INTJ",
    "LST",
    "UCP",
    "NC",
    "VC",
    "PC",
}
_TAG_HEADINGS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "ne", "bio", "iob", "entity"}


@dataclass(frozen=True)
class _Layout:
    """Columns count from 0. ``bare`` tag columns hold types without prefixes.

    Attributes:
        boundary: A first cell that ends a sentence, as a blank line does.
        lenient: Whether anything passes for a tag.
    """

    width: int
    token: int
    tags: Sequence[int]
    bare: Sequence[int]
    boundary: str | None = None
    lenient: bool = False

    def holds(self, row: list[str]) -> bool:
        if len(row) != self.width:
            return False
        return (self.lenient and row[0][:1] != "#") or all(is_tag(self.tag(row, column)) for column in self.tags)

    def tag(self, row: list[str], column: int) -> str:
        return with_prefix(row[column]) if column in self.bare else row[column]


def csv_delimiter(source: Source) -> str | None:
    """The comma or semicolon between token and tag, if a spreadsheet saved the two columns as CSV."""
    for delimiter in ",;":
        rows = [row for line in source.head_lines[:200] if any(row := _csv_cells(line, delimiter))]
        tags = [row[1] for row in rows if len(row) == 2]
        if len(tags) > 0.9 * len(rows) and _is_surely_tags(tags) and any(tag[1:2] == "-" for tag in tags):
            return delimiter
    return None


def matches(source: Source) -> bool:
    if any(line.startswith("-DOCSTART-") for line in source.head_lines[:5]):
        return True
    rows = _sample(source)
    if len(rows) == 1:
        return "\t" in source.head and re.fullmatch("[BISU]-[A-Z]+", rows[0][-1]) is not None
    columns = [column for column in _columns(rows) if len(column) >= 0.6 * len(rows)]
    return any(map(_is_surely_tags, columns[1:])) or _has_tags_first(columns)


def read(source: Source) -> Iterator[Document]:
    layout = _layout(source)
    columns = [] if source.options.text_only else layout.tags
    nesting = NestingCheck(source) if len(columns) > 1 and not source.options.tag_columns else None
    return (draft.build(0) for draft in _drafts(source, layout, [columns], nesting))


def read_pairs(source: Source) -> Iterator[tuple[Document, Document]]:
    """Each document with its gold and with its predicted tags: the last two columns, as conlleval has them."""
    layout = _paired_layout(source)
    return ((draft.build(0), draft.build(1)) for draft in _drafts(source, layout, [[i] for i in layout.tags], None))


class _Draft:
    """One document's sentences so far, once for each of ``sides``, which are sets of tag columns."""

    def __init__(self, source: Source, layout: _Layout, sides: Sequence[Sequence[int]]) -> None:
        self.id: str | None = None
        self.announced_unlabelled = False
        self._layout = layout
        self._sides = [(columns, TokenDocument(source)) for columns in sides]
        self._has_tags = False

    def __len__(self) -> int:
        return len(self._sides[0][1].sentences)

    def add(self, line: int, rows: list[list[str]]) -> dict[int, list[Mention]]:
        """Add a sentence, and return its mentions by column."""
        tags = {column: [self._layout.tag(row, column) for row in rows] for side, _ in self._sides for column in side}
        self._has_tags = self._has_tags or any(tag != NO_TAG for column in tags.values() for tag in column)
        found = {column: list(tagged_mentions(line, tags[column])) for column in tags}
        tokens = [row[self._layout.token] for row in rows]
        for columns, document in self._sides:
            document.add_sentence(line, tokens, [mention for column in columns for mention in found[column]])
        return found

    def build(self, side: int) -> Document:
        document = self._sides[side][1]
        document.id = self.id
        return document.build(labelled=self._has_tags or bool(self._layout.tags and not self.announced_unlabelled))


def _drafts(
    source: Source, layout: _Layout, sides: Sequence[Sequence[int]], nesting: NestingCheck | None
) -> Iterator[_Draft]:
    marked = any(map(_MARKER.match, _head(source)))
    group = source.options.sentences_per_document
    draft, started = _Draft(source, layout, sides), False
    for line, block in _blocks(source, layout):
        if isinstance(block, list):
            if not marked:
                outcome = f"without document markers read {group} to a document; --sentences-per-document sets that"
                source.count(None, "sentence", outcome)
                if len(draft) == group:
                    yield draft
                    draft = _Draft(source, layout, sides)
            found = draft.add(line, block)
            if nesting and any(found.values()):
                nesting.add(found)
            continue
        id = (block["id"] or "").strip() or None
        if id is not None and id == draft.id and "newdoc" not in block[0]:
            continue
        # A comment and a -DOCSTART- line may both announce one document.
        if len(draft) or (started and (id is None) == (draft.id is None)):
            yield draft
            draft = _Draft(source, layout, sides)
        draft.id = id or draft.id
        draft.announced_unlabelled |= block.string.split() == ["-DOCSTART-", NO_TAG]
        marked = started = True
    if nesting:
        nesting.check(at_end=True)
    if len(draft) or started:
        yield draft


def _blocks(source: Source, layout: _Layout) -> Iterator[tuple[int, list[list[str]] | re.Match[str]]]:
    """Sentences as rows, and document markers, each with its first line's number."""
    rows: list[list[str]] = []
    first = size = 0
    delimiter = csv_delimiter(source)
    for number, saved in source.lines():
        line = _plain(saved, delimiter)
        row = _split(line)
        marker = None if line.startswith("#") and layout.tags and layout.holds(row) else _MARKER.match(line)
        if marker or not row or row[0] == layout.boundary:
            if rows:
                yield first, rows
            if marker:
                yield number, marker
            rows, size = [], 0
        elif not first and _is_heading(row):
            continue
        elif layout.holds(row) and (layout.tags or not line.startswith("# ")):
            first = first if rows else number
            rows.append(row)
            size += len(line)
            source.check_size(size, first)
        elif not line.startswith("#") or (rows and len(row) == layout.width and not line.startswith("# ")):
            raise source.error(number, _complaint(row, layout))
    if rows:
        yield first, rows


def _complaint(row: list[str], layout: _Layout) -> str:
    if len(row) != layout.width:
        return (
            f"{len(row)} column{'s' * (len(row) > 1)} where the other lines have {layout.width}. "
            "Give each token its tags, and separate the columns by tabs if a token holds a space."
        )
    tag = next(row[column] for column in layout.tags if not is_tag(layout.tag(row, column)))
    return f"tag {shown(tag)} is not O or PREFIX-TYPE. If the tags are in another column, pass --tag-column."


def _split(line: str) -> list[str]:
    if not line.strip().strip("\u200b\ufeff"):
        return []
    line = line.rstrip(" \t")
    if "\t" in line.lstrip("\t"):
        return [cell.strip(" ") for cell in re.split("\t+", line.lstrip("\t"))]
    return re.split(" +", line.lstrip(" \t"))


def _plain(line: str, delimiter: str | None) -> str:
    """A line as it was before a spreadsheet saved it."""
    if delimiter:
        return "\t".join(_csv_cells(line, delimiter))
    if '"' not in line or "\t" not in line:
        return line
    # Quotes go around every cell, or around those that hold a quote or a comma.
    cells = line.rstrip("\t").split("\t")
    quoted = [_QUOTED.fullmatch(cell) for cell in cells]
    return "\t".join(
        match[1].replace('""', '"') if match and (quoted[-1] or '"' in match[1] or "," in match[1]) else cell
        for cell, match in zip(cells, quoted, strict=True)
    )


def _csv_cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True), [])
    except csv.Error:
        return [line]


def _head(source: Source) -> list[str]:
    delimiter = csv_delimiter(source)
    return [_plain(line, delimiter) for line in source.head_lines]


def _is_heading(row: list[str]) -> bool:
    return len(row) > 1 and row[-1].lower() in _TAG_HEADINGS


def _sample(source: Source) -> list[list[str]]:
    rows = [row for line in _head(source) if not _MARKER.match(line) and (row := _split(line))]
    rows = [row for row in rows if not row[0].startswith("#")] or [row for row in rows if is_tag(row[-1])]
    return rows[1:] if rows and _is_heading(rows[0]) else rows


def _columns(rows: list[list[str]]) -> list[tuple[str, ...]]:
    width = mode(map(len, rows)) if rows else 0
    return list(zip(*(row for row in rows if len(row) == width), strict=True))


def _holds_tags(column: Sequence[str]) -> bool:
    tags = [tag for tag in column if is_tag(tag)]
    return len(tags) >= len(column) / 2 and any(tag == "O" or tag[1:2] == "-" for tag in tags)


def _is_surely_tags(column: Sequence[str]) -> bool:
    """Whether these are tags, if misspelt ones. Prose has words such as ``L-dopa`` too, but not so many."""
    prefixed = [tag for tag in column if re.match(r"[BIESLUM](?:[-_][^\W\d]|$)|[bi]-[^\W\d]", tag)]
    outside = column.count("O") + (column.count("o") if prefixed else 0)
    if len(column) < 2:
        return False
    if outside:
        return outside + len(prefixed) > len(column) / 2 or (len(column) > 2 and are_bare_types(column))
    return len(prefixed) == len(column) and re.match("[BISU]-", column[0]) is not None


def _has_tags_first(columns: list[tuple[str, ...]]) -> bool:
    return len(columns) == 2 and _holds_tags(columns[0]) and _is_surely_tags(columns[0]) and not _holds_tags(columns[1])


def _holds_chunks(column: Sequence[str]) -> bool:
    types = [tag[2:] for tag in column if tag not in OUTSIDE]
    return sum(label in _CHUNK_TYPES for label in types) > len(types) / 2


def _layout(source: Source) -> _Layout:
    columns = _columns(_sample(source)) or [(), ()]
    width, chosen = len(columns), [column - 1 for column in source.options.tag_columns]
    found = _tag_columns(columns)
    if chosen and max(chosen) >= width:
        # The flag may be meant for another file that is read with this one.
        if len(found) > 1:
            raise source.error(None, f"--tag-column is {max(chosen) + 1}, but the lines have {width} columns.")
        source.count_labels(None, "file", "too narrow for --tag-column read by the only column of tags")
        chosen = []
    if not chosen and _has_tags_first(columns):
        return _Layout(2, token=1, tags=[0], bare=[], lenient=source.options.text_only)
    layout = _with_tags(columns, chosen or found, lenient=source.options.text_only)
    if not chosen:
        used = [i for i in range(layout.token + 1, width) if not OUTSIDE.issuperset(columns[i])]
        nested, others = ([str(i + 1) for i in used if (i in found) == is_tags] for is_tags in (True, False))
        outcome = f"read with columns {', '.join(nested)} as nested tags; --tag-column picks others"
        source.count_labels(None, "file", outcome, len(nested) > 1)
        outcome = f"read without column {', '.join(others)}, where there are no entity tags"
        source.count_labels(None, "file", outcome, bool(others))
    return layout


def _paired_layout(source: Source) -> _Layout:
    columns = _columns(_sample(source))
    width = len(columns)
    tags = [column - 1 for column in source.options.tag_columns] or [width - 2, width - 1]
    if len(set(tags)) != 2 or max(tags) >= width or min(tags) < 1:
        problem = f"the lines have {width} columns" if len(set(tags)) == 2 else "--tag-column must name both"
    elif not source.options.tag_columns and not _may_be_gold(*columns[-2:]):
        problem = f"column {width - 1} holds no entity tags"
    else:
        return _with_tags(columns, tags, boundary="-X-")
    raise source.error(
        None, f"a file alone needs a column of gold tags and one of predicted tags, but {problem}. Or give two files."
    )


def _may_be_gold(column: Sequence[str], predicted: Sequence[str]) -> bool:
    return (_holds_tags(column) or are_bare_types(column)) and (_holds_chunks(predicted) or not _holds_chunks(column))


def _tag_columns(columns: list[tuple[str, ...]]) -> list[int]:
    width, last = len(columns), len(columns) - 1
    found = [i for i in range(1, width) if _holds_tags(columns[i]) and (i == last or not _holds_chunks(columns[i]))]
    # A column for nested mentions may hold nothing but placeholders at first.
    blank = [i for i in range(min(found, default=width), width) if OUTSIDE.issuperset(columns[i])]
    return sorted({*found, *blank}) or ([last] if last else [])


def _with_tags(
    columns: list[tuple[str, ...]], tags: list[int], *, boundary: str | None = None, lenient: bool = False
) -> _Layout:
    numbered = tags and min(tags) > 1 and _counts_up(columns[0])
    bare = [i for i in tags if are_bare_types(columns[i])]
    return _Layout(len(columns), 1 if numbered else 0, tags, bare, boundary, lenient)


def _counts_up(column: Sequence[str]) -> bool:
    if len(column) < 2 or not all(re.fullmatch("[0-9]{1,9}", cell) for cell in column):
        return False
    return all(after in (0, 1, before + 1) for before, after in pairwise(map(int, column)))
