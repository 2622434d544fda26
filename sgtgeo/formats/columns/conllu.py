"""CoNLL-U, with entity tags among the attributes of its last column."""

import re
from collections.abc import Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.tags import NO_TAG, OUTSIDE, USUAL_TYPE, is_tag, with_prefix
from sgtgeo.formats.annotations.tokens import token_ranges
from sgtgeo.formats.columns.sentences import Marker, Sentence, blocks, drafts, marker
from sgtgeo.formats.plumbing.source import Source, shown

_ID = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})|(\.[0-9]+))?")
_ENTITY_KEY = re.compile("(?i)name|ner?|ner_?tag|entity|named_?entity")
# In a file without those, any other attribute may hold the tags, unless it is known for something else.
_TAG_KEY = re.compile("(?i)|tag|label|bio|iob2?")
_OTHER_KEY = re.compile("(?i)chunk|mwe|gloss|translit|lemma|form")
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
    return (
        has_heads
        and NO_TAG in source.head
        and not any(re.fullmatch(r"B-\w+", cell) for row in rows for cell in row[3:9])
    )


def read(source: Source) -> Iterator[Document]:
    rows = [row for row in map(_cells, source.head_lines) if len(row) == _WIDTH and row[0][:1].isdecimal()]
    source.learnt["names entities"] = any(_ENTITY_KEY.fullmatch(key) for row in rows for key, _ in _attributes(row))
    has_tags = any(_tag(source, 0, row) != NO_TAG for row in rows)
    source.count_labels(None, "file", "read without the columns other than words and entities")
    for draft in drafts(source, _parts(source), [[0]]):
        yield draft.build(has_tag_column=has_tags)


def _parts(source: Source) -> Iterator[Sentence | Marker]:
    text = None
    for lines, line in blocks(source):
        if lines:
            yield _sentence(source, [(number, _cells(row)) for number, row in lines], text)
            text = None
        if start := marker(line):
            yield start
        elif written := _TEXT.match(line):
            text = written[1]


def _sentence(source: Source, rows: list[tuple[int, list[str]]], text: str | None) -> Sentence:
    """``Ann's`` is its two words. ``zum``, for ``zu dem``, is one, with the first tag of those that it stands for."""
    groups: list[list[tuple[int, list[str]]]] = []
    covered = 0
    for number, row in rows:
        if len(row) != _WIDTH or not (id := _ID.fullmatch(row[0])):
            raise source.error(number, "CoNLL-U has a word's number and 9 more columns. Correct it, or pass --from.")
        if not id[3] and (int(id[1]) > covered or not groups):
            groups.append([(number, row)])
            covered = int(id[2] or 0)
        elif not id[3]:
            groups[-1].append((number, row))
    tokens, tags, pieces = list[str](), list[str](), []
    for (number, token), *words in groups:
        own, parts = _tag(source, number, token), [_tag(source, *word) for word in words]
        pieces.append(token[1] + " " * ("SpaceAfter=No" not in token[-1].split("|")))
        if own in OUTSIDE and "".join(word[1] for _, word in words) == token[1]:
            tokens += [word[1] for _, word in words]
            tags += parts
            continue
        tokens.append(token[1])
        tags.append(next((tag for tag in (own, *parts) if tag not in OUTSIDE), "O" if "O" in parts else own))
        is_widened = own in OUTSIDE and len({tag[2:] for tag in parts}) > 1
        source.count_labels(number, "mention", "widened to a whole contraction", is_widened)
    if text is None or token_ranges(tokens, text) is None:
        text = "".join(pieces).rstrip(" ")
    return Sentence(rows[0][0], tokens, {0: tags}, text if token_ranges(tokens, text) else None)


def _attributes(row: list[str]) -> list[tuple[str, str]]:
    """Those of MISC, then those of FEATS."""
    return [attribute.rpartition("=")[::2] for attribute in _ATTRIBUTE.findall(f"{row[-1]}|{row[5]}")]


def _tag(source: Source, line: int, row: list[str]) -> str:
    for key, value in [] if source.options.text_only else _attributes(row):
        if _ENTITY_KEY.fullmatch(key):
            if is_tag(value) or value.isalpha():
                return with_prefix({"Yes": "I", "No": "O"}.get(value, value))
            source.count(line, "token", f"with {shown(key)} that is no tag left unread", bool(line))
        elif source.learnt["names entities"] or _OTHER_KEY.search(key):
            continue
        elif _TAG_KEY.fullmatch(key) and ((is_tag(value) and value != NO_TAG) or USUAL_TYPE.fullmatch(value)):
            return with_prefix(value)
        elif re.fullmatch("[BIESLU]-[A-Z_]{2,}", value):
            source.count(line, "token", f"read with {shown(key)} as the entity tag", bool(line))
            return value
    return NO_TAG


def _cells(line: str) -> list[str]:
    return line.rstrip().split("\t") if "\t" in line else line.split()
