"""CoNLL-2012, the ``*_gold_conll`` files of OntoNotes. Each part of a file is a document."""

import re
from collections.abc import Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tokens import TokenDocument
from sgtgeo.formats.columns.sentences import blocks
from sgtgeo.formats.plumbing.source import Source, shown

_BEGIN = re.compile(r"#\s*begin document\b\s*(?:\((?P<name>[^;]*)\))?(?:;\s*part\s+(?P<part>\S+))?")
_BRACKETS = re.compile(r"((?:\([^()*]+)*)\*?(\)*)")
_WORD, _ENTITIES = 3, 10

Row = tuple[int, list[str]]


def matches(source: Source) -> bool:
    begin = _BEGIN.match(source.head.lstrip())
    return begin is not None and (not source.is_prose or any(begin.groups()))


def read(source: Source) -> Iterator[Document]:
    source.count_labels(None, "file", "read without the columns other than words and entities")
    document = TokenDocument(source)
    for lines, line in blocks(source):
        _add_sentence(source, document, [(number, re.split("[ \t]+", row.strip(" \t"))) for number, row in lines])
        if begin := _BEGIN.match(line):
            if document.sentences:
                yield document.build()
            document = TokenDocument(source, "_".join(filter(None, begin.groups())) or None)
    if document.sentences:
        yield document.build()


def _add_sentence(source: Source, document: TokenDocument, rows: list[Row]) -> None:
    mentions, opened = [], list[tuple[int, str]]()
    for index, (number, row) in enumerate(rows):
        if len(row) <= _ENTITIES:
            raise source.error(
                number, f"{len(row)} columns, but CoNLL-2012 has at least 11. Correct it, or pass --from."
            )
        if row[_WORD] == "[WORD]":
            raise source.error(number, "this skeleton has no words. Give the *_gold_conll file made from it.")
        brackets = _BRACKETS.fullmatch("*" if row[_ENTITIES] == "-" or source.options.text_only else row[_ENTITIES])
        if not brackets:
            raise source.error(number, f"column 11 is {shown(row[_ENTITIES])}, not like (ORG*, * or *). Correct it.")
        opened += [(index, label) for label in brackets[1].split("(")[1:]]
        for _ in brackets[2]:
            if opened:
                start, label = opened.pop()
                mentions.append(Mention(number, ((start, index + 1),), label))
            else:
                source.bad_mention(number, "a mention closes here that was never opened")
    for start, label in opened:
        source.bad_mention(rows[start][0], f"mention {shown(label)} is not closed in its sentence")
    if rows:
        document.add_sentence(rows[0][0], [row[_WORD] for _, row in rows], mentions)
