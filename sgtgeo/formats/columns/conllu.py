"""CoNLL-U, with entity tags among the attributes of its last column."""

import re
from collections.abc import Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.tags import NO_TAG, is_tag, with_prefix
from sgtgeo.formats.annotations.tokens import token_ranges
from sgtgeo.formats.columns.sentences import Marker, Sentence, drafts, marker
from sgtgeo.formats.plumbing.source import Source, shown

_ID = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})|(\.[0-9]+))?")
_ENTITY_KEY = re.compile("(?i)name|ner?|ner_?tag|entity|named_?entity")
# Bars part the attributes, and also stack the tags of nested mentions.
_ATTRIBUTE = re.compile(r"(?:[^|=]*=)?[BIESLU]-[^|]*(?:\|[BIESLU]-[^|]*)*|[^|]+")
_TEXT = re.compile(r"#\s*text\s*=\s*(.*\S)")
_WIDTH = 10


def matches(source: Source) -> bool:
    rows = [_cells(line) for line in source.head_lines if line.strip() and not line.startswith("#")]
    if not rows or source.options.tag_columns or not all(len(row) == _WIDTH and _ID.fullmatch(row[0]) for row in rows):
        return False
    # With tags in another column, or in one more, it is read as plain columns.
    has_heads = all(row[6] == NO_TAG or row[6].isdecimal() for row in rows)
    return has_heads and not any(re.fullmatch(r"B-\w+", cell) for row in rows for cell in row[3:9])


def read(source: Source) -> Iterator[Document]:
    has_tags = any(_tag(source, 0, _cells(line)[-1]) != NO_TAG for line in source.head_lines if line[:1].isdecimal())
    source.count_labels(None, "file", "read without the columns other than words and entities")
    for draft in drafts(source, _parts(source), [[0]]):
        yield draft.build(has_tag_column=has_tags)


def _parts(source: Source) -> Iterator[Sentence | Marker]:
    rows: list[tuple[int, list[str]]] = []
    text, size = None, 0
    for number, line in source.lines():
        if line.strip() and not line.startswith("#"):
            rows.append((number, _cells(line)))
            source.check_size(size := size + len(line), rows[0][0])
            continue
        if rows:
            yield _sentence(source, rows, text)
            rows, text, size = [], None, 0
        if start := marker(line):
            yield start
        elif written := _TEXT.match(line):
            text = written[1]
    if rows:
        yield _sentence(source, rows, text)


def _sentence(source: Source, rows: list[tuple[int, list[str]]], text: str | None) -> Sentence:
    """A contraction is one token, with the first tag of the words that it stands for."""
    tokens, tags, pieces, covered = list[str](), list[str](), [], 0
    for number, row in rows:
        if len(row) != _WIDTH or not (id := _ID.fullmatch(row[0])):
            raise source.error(number, "CoNLL-U has a word's number and 9 more columns. Correct it, or pass --from.")
        tag = _tag(source, number, row[-1])
        if id[3]:
            continue
        if int(id[1]) > covered or not tokens:
            tokens.append(row[1])
            tags.append(tag)
            pieces.append(row[1] + " " * ("SpaceAfter=No" not in row[-1]))
            covered = int(id[2] or 0)
        elif tags[-1] in (NO_TAG, "O") and tag != NO_TAG:
            source.count_labels(number, "mention", "widened to a whole contraction", tags[-1] == "O" != tag)
            tags[-1] = tag
    if text is None or token_ranges(tokens, text) is None:
        text = "".join(pieces).rstrip(" ")
    return Sentence(rows[0][0], tokens, {0: tags}, text if token_ranges(tokens, text) else None)


def _tag(source: Source, line: int, attributes: str) -> str:
    for attribute in [] if source.options.text_only else _ATTRIBUTE.findall(attributes):
        key, _, value = attribute.rpartition("=")
        is_named = _ENTITY_KEY.fullmatch(key) is not None
        if is_named and (is_tag(value) or value.isalpha()):
            return with_prefix(value)
        if is_named:
            source.count(line, "token", f"with {shown(key)} that is no tag left unread", bool(line))
        elif "chunk" not in key.lower() and (re.fullmatch("[BIESLU]-[A-Z_]{2,}", value) or attribute == "O"):
            return value
    return NO_TAG


def _cells(line: str) -> list[str]:
    return line.rstrip().split("\t") if "\t" in line else line.split()
