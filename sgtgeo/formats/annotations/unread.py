"""Spotting annotations in a shape that is not read, so that they never pass for a text without entities."""

import re

from sgtgeo.document import Document
from sgtgeo.formats.annotations.tags import USUAL_TYPE
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.schema import whole_number

_INLINE = re.compile(
    r"<(?i:ENAMEX|TIMEX|NUMEX|NE|entity|name|cons|\w{2,20}) (?i:type|label|category|sem)=[^<>]{1,40}>[^<>\n]{1,80}</"
    r"|<([A-Z][A-Z_]{2,20}|(?i:per|person|loc|location|org))>[^<>\n]{1,80}</\1>"
    r"|<START:\w+>|\[(?:PER|LOC|ORG|MISC|PERSON|GPE) [^\[\]\n]{1,80}\]|\[[^\[\]\n]{1,80}\]\([A-Z_]{3,20}\)"
    r"|[/|=][BI]-[A-Z]{3,20}\s|[ \t]B-(\w{2,20})\r?\n\S{1,80}[ \t]I-\2\b|<(?:pers|place|org)Name\b"
    rf"|[/|\]\t](?:{USUAL_TYPE.pattern})[\s\]]|(?:\]\(|\{{\{{|\[)(?i:{USUAL_TYPE.pattern})[:)]"
    r"|[/|_]B-[A-Za-z]{2}\S* \S*[/|_](?:O\b|[BI]-)|\tO O O\b|[ \t]B-[A-Z]{3,20} (?:O\b|I-[A-Z])"
    r"|\[[^\[\]\n]{1,80}\](?:\([a-z_]{2,30}(?::[\w ]{1,40})?\)|\[?\{ *\"entity\")|\[[a-z_]{3,30} : [^\[\]\n]{1,80}\]"
    r"""|['"]entities['"]: *\[[(\[]"""
)
_ANNOTATION_NAME = re.compile(
    rf"(?i)entit|mention|notation|(?:^|_)(?:spans?|ents|ners?|[bi]io|iob2?|starts|offsets)(?:_|$)"
    rf"|^(?:{USUAL_TYPE.pattern})$"
)
_TAGS_NAME = re.compile(r"(?i)tag|label")
_START_NAME = re.compile(r"(?i)start|begin|offset|span")
_TYPE_NAME = re.compile(r"(?i)label|type|tag|entity|class|category")
_TAGS = re.compile(
    r"""^B-[A-Z]{3,}$|(?:^|[\s,'"])[BISU]-[A-Za-z][\w.-]*(?:[\s,'"]+(?:O\b|[BIESLU]-))|\bO[\s,'"]+[BISU]-[A-Z]"""
)
_MAY_HOLD = re.compile(r"[-(\[{]")
_MAY_BE_MARKED = re.compile(r"[/|\]]")
_SPAN_COLUMN = re.compile(r"(?i)(?P<offset>(?:start|begin)(?:_\w+)?|\w+_start)|entity|mention|span")
_TRIPLE = re.compile(r"""[(\[]\d+, *\d+, *['"]""")
# Marks show early in an annotated text, and a book need not be searched.
_CHARS_TO_SEARCH = 1 << 16


def count_inline_marks(source: Source, line: int | None, text: str) -> None:
    if not source.options.text_only and (mark := _INLINE.search(text, 0, _CHARS_TO_SEARCH)):
        outcome = "read with what look like inline annotations left in as text; give them as offsets or in columns"
        source.tally.add("text", outcome, f"{source.place(line)}, {shown(mark[0])}")


def count_unread_fields(source: Source, line: int, document: Document) -> None:
    if document.entities or source.options.text_only:
        return
    if not document.labelled and _MAY_BE_MARKED.search(document.text):
        count_inline_marks(source, line, document.text)
    if not document.labelled and (key := _span_column(document)):
        outcome = f"with {shown(key)} passed through; to read a mention, give it as in the docs"
        source.count(line, "record", outcome)
    for key, value in document.meta.items():
        if not (_MAY_HOLD.search(value, 0, 1000) if isinstance(value, str) else isinstance(value, list | dict)):
            continue
        is_for_each_word = isinstance(value, list) and 0 < len(value) == len(document.words or ())
        is_tags = is_for_each_word and (_TAGS_NAME.search(key) or value.count(0) > 1)
        is_suspect = not document.labelled and (is_tags or _is_named(key, value) or _quotes(value, document.text))
        if is_suspect or _holds_annotations(value):
            outcome = f"with {shown(key)} passed through; if it holds entities, rename or reshape it as in the docs"
            source.count(line, "record", outcome)


def _span_column(document: Document) -> str | None:
    """A field by which the record is itself a mention: its offset, or its words."""
    for key, value in document.meta.items():
        if not (match := _SPAN_COLUMN.fullmatch(key)) or not any(map(_TYPE_NAME.search, document.meta.keys() - {key})):
            continue
        offset = whole_number(value)
        is_inside = offset is not None and 0 <= offset < len(document.text)
        if is_inside if match["offset"] else value and str(value) in document.text:
            return key
    return None


def _is_named(key: str, value: object) -> bool:
    is_filled = value.lstrip()[:1] in ("[", "{") and len(value) > 2 if isinstance(value, str) else False
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    if _TAGS_NAME.search(key) and any(isinstance(item, dict | list) for item in items):
        return True
    return (is_filled or (isinstance(value, list | dict) and bool(value))) and bool(_ANNOTATION_NAME.search(key))


def _quotes(value: object, text: str) -> bool:
    """Whether a list starts with an object that has a type and words of the text."""
    first = value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
    is_quoted = any(isinstance(item, str) and item[2:] and item in text for item in first.values())
    return is_quoted and any(_TYPE_NAME.search(str(key)) for key in first)


def _holds_annotations(value: object, depth: int = 4) -> bool:
    """Whether there are tags in it, or offsets beside a type."""
    if isinstance(value, str):
        return bool(_TAGS.search(value, 0, 1000) or _TRIPLE.search(value, 0, 1000))
    if isinstance(value, dict) and depth:
        keys = " ".join(map(str, value))
        is_span = _START_NAME.search(keys) and _TYPE_NAME.search(keys)
        return bool(is_span) or any(_holds_annotations(item, depth - 1) for item in value.values())
    if isinstance(value, list) and value and depth:
        if all(isinstance(item, str) for item in value):
            return _holds_annotations(" ".join(value))
        kinds = [type(item) for item in value[:5]]
        return (kinds.count(int) == 2 and str in kinds) or any(_holds_annotations(v, depth - 1) for v in value[:50])
    return False
