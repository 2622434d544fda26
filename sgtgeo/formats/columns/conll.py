"""CoNLL columns: a token a line, with one tag column or several."""

import re
from collections.abc import Iterator, Sequence

from sgtgeo.document import Document
from sgtgeo.formats.annotations.tags import is_tag
from sgtgeo.formats.annotations.unread import count_inline_marks
from sgtgeo.formats.columns.layout import LANGUAGE, Layout, layout, paired_layout
from sgtgeo.formats.columns.nesting import NestingCheck
from sgtgeo.formats.columns.sample import is_section
from sgtgeo.formats.columns.sentences import Marker, Sentence, drafts, marker
from sgtgeo.formats.plumbing.source import Source, shown

# Its export has one marker, and then each task as one sentence.
_LABEL_STUDIO = re.compile(r"-DOCSTART- -X- O\s+\S+ -X- _ ")


def read(source: Source) -> Iterator[Document]:
    found = layout(source)
    columns = [] if source.options.text_only else found.tags
    if not found.tags:
        count_inline_marks(source, None, source.head)
    nesting = NestingCheck(source) if len(columns) > 1 and not source.options.tag_columns else None
    parts = _parts(source, found, columns)
    if _LABEL_STUDIO.match(source.head):
        tasks = (part for part in parts if isinstance(part, Sentence))
        parts = (part for task in tasks for part in (Marker(may_be_unopened=True), task))
    for draft in drafts(source, parts, [columns], nesting):
        yield draft.build(has_tag_column=bool(found.tags))


def read_pairs(source: Source) -> Iterator[tuple[Document, Document]]:
    """Each document with its gold and with its predicted tags: the last two columns, as conlleval has them."""
    found = paired_layout(source)
    for draft in drafts(source, _parts(source, found, found.tags), [[column] for column in found.tags]):
        yield draft.build(0, has_tag_column=True), draft.build(1, has_tag_column=True)


def _parts(source: Source, found: Layout, columns: Sequence[int]) -> Iterator[Sentence | Marker]:
    rows: list[list[str]] = []
    first = size = 0
    for number, row in _rows(source, found):
        if isinstance(row, list):
            first = first if rows else number
            rows.append(row)
            size += len(row[found.sample.token]) + 1
            if size > source.options.max_document_chars:
                source.check_size(size, first)
            continue
        if rows:
            tokens = [cells[found.sample.token] for cells in rows]
            if found.has_language:
                tokens = [token[code.end() :] if (code := LANGUAGE.match(token)) else token for token in tokens]
            text = "".join(token or " " for token in tokens) if found.is_by_character else None
            tokens = [token.strip() for token in tokens] if text else tokens
            yield Sentence(first, tokens, {column: found.tags_of(rows, column) for column in columns}, text)
            rows, size = [], 0
        if row:
            yield row


def _rows(source: Source, found: Layout) -> Iterator[tuple[int, list[str] | Marker | None]]:
    """Each token's cells, each start of a document, and ``None`` for each end of a sentence."""
    sample, sentence, document, is_inside = found.sample, "", "", False
    flags = sample.headings.index("MISC") if "MISC" in sample.headings else None
    for number, line in source.lines():
        row = sample.split(line)
        if not row and found.skips_blanks:
            continue
        holds = found.holds(row) and bool(found.tags or not line.startswith("# "))
        is_comment = line.startswith("#")
        start = marker(line) if ("-" in line[:8] and not is_comment) or not (holds and found.tags) else None
        if start or not row or row[0] == found.boundary or (not holds and is_section(row)):
            source.count(number, "section line", "read as a sentence break", not start and is_section(row))
            is_inside = False
            yield number, start
            continue
        if number <= sample.header_line or row == sample.header:
            source.count(number, "line", "above the header skipped", number < sample.header_line and not is_comment)
            continue
        if not holds:
            if is_comment and not (is_inside and len(row) == found.width and not line.startswith("# ")):
                continue
            if not (mended := found.mended(line, row)):
                raise source.error(number, _complaint(row, found))
            row = mended[0]
            source.count(number, "line", f"read as one {mended[1]}", not found.is_by_character)
        if found.document is not None and row[found.document] not in (document, ""):
            document = row[found.document]
            yield number, Marker(document)
        if found.sentence is not None and row[found.sentence] not in (sentence, ""):
            sentence = row[found.sentence]
            yield number, None
        is_inside = True
        yield number, row
        if flags is not None and "EndOfSentence" in row[flags]:
            yield number, None
    yield 0, None


def _complaint(row: list[str], found: Layout) -> str:
    if len(row) != found.width:
        return (
            f"{len(row)} column{'s' * (len(row) > 1)} where the other lines have {found.width}. "
            "Give each token its tags, or pass --from if these are not tokens with tags."
        )
    tag = next(row[column] for column in found.tags if not is_tag(found.tags_of([row], column)[0]))
    way_out = "Name the numbers with --tag-names" if tag.isdecimal() else "Correct it"
    return f"tag {shown(tag)} is not O or PREFIX-TYPE. {way_out}, or pass --tag-column if another column has the tags."
