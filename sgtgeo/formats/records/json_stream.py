"""The objects of a JSON file one at a time, whether they stand a line each or in one array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sgtgeo.formats.options import BadInput
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.records.record import Record

_START = re.compile(
    r"""\s*(?:\[\s*)?(?:\{\s*(?:"[^"\n]*"\s*:|'\w+'\s*:|\})|\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*\{)|\s*\[\s*\]\s*\Z"""
)
_LINE = re.compile(r"""\s*(?:[\]\[{}",]|[\]\[\d\s,.eE+-]*$|(?:true|false|null),?\s*$)""")
_TEXT_FIELD = re.compile(r'(?i)"(?:\w*text|tokens|words|sentences|data|passages|entities)"\s*:')
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_ARRAY = re.compile(r"\[\s*+(?:[\[\]{]|\Z)")
# The parser blames the start of a cut word or escape, which is at most this far from the cut.
_LONGEST_ATOM = 16
# BioC, PubTator 3, and the annotators that write spaCy's pairs.
_COLLECTIONS = {"documents": None, "PubTator3": None, "annotations": "classes"}


def matches(source: Source) -> bool | None:
    if not _START.match(source.head):
        return False
    if not source.is_prose:
        return True
    has_text = source.options.text_column or _TEXT_FIELD.search(source.head)
    is_closed = source.head.rstrip()[-1] in "]}" or not source.is_short
    return (is_closed and has_text and all(map(_LINE.match, source.head_lines))) or None


def records(source: Source) -> Iterator[Record]:
    scanner = _Scanner(source)
    while scanner.peek():
        if not scanner.is_at_array():
            yield from scanner.records(in_array=False)
            continue
        scanner.skip()
        while scanner.peek() != "]":
            yield from scanner.records(in_array=True)
            if scanner.peek() == ",":
                scanner.skip()
        scanner.skip()


def _records(source: Source, line: int, value: Any, size: int) -> list[Record]:
    """An object or spaCy's ``[text, {"entities": ...}]`` is a record, unless it is a collection of them."""
    if isinstance(value, list) and [type(item) for item in value] == [str, dict]:
        value = value[1] | {source.options.text_column or "text": value[0]}
    if not isinstance(value, dict):
        example = '{"text": "..."}'
        raise source.error(
            line, f"expected a JSON object such as {example}, not {shown(value)}. Correct it, or pass --from."
        )
    record = Record(source, line, value, size)
    for key, beside in _COLLECTIONS.items():
        if key in value and record.has_list(key) and not record.has_text and (beside is None or beside in value):
            return [found for item in value[key] if item is not None for found in _records(source, line, item, 1)]
    return [record]


class _Scanner:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._chunks = source.chunks(checked=False)
        self._decode = json.JSONDecoder().raw_decode
        self._buffer = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """The next character after any space, or nothing at the end."""
        while not (match := _NOT_SPACE.search(self._buffer, self._position)):
            self._move_to(len(self._buffer))
            if not self._grow():
                return ""
        self._move_to(match.start())
        return match[0]

    def skip(self) -> None:
        self._position += 1

    def is_at_array(self) -> bool:
        """Whether a list of records starts here, rather than a list that is one."""
        if self.peek() == "[" and len(self._buffer) - self._position < 80:
            self._grow()
        return _ARRAY.match(self._buffer, self._position) is not None

    def records(self, *, in_array: bool) -> list[Record]:
        """Those of the next value; none if it is bad and the caller goes on."""
        if not self.peek():
            raise self._source.error(self._line, "the file ends inside a JSON array. Copy or export it again.")
        source, line = self._source, self._line
        try:
            value, end = self._parse()
        except BadInput as error:
            # Only in JSON Lines is it known where the next record starts.
            spans_lines = self._buffer.startswith(("{\n", "{\r"), self._position) and source.extension != ".jsonl"
            if in_array or spans_lines or error.line is None:
                raise
            source.skip(error)
            self._skip_line()
            return []
        text = self._buffer[self._position : end]
        self._move_to(end)
        try:
            source.check_bytes(text, line)
            source.check_size(len(text), line)
            if text.count("[") + text.count("{") > source.options.max_json_depth:
                Record(source, line, value if isinstance(value, dict) else {"": value}).check_depth()
            return _records(source, line, value, len(text))
        except BadInput as error:
            source.skip(error)
            if not in_array and not isinstance(value, dict):
                self._skip_line()
            return []

    def _skip_line(self) -> None:
        while (end := self._buffer.find(self._source.newline, self._position)) < 0:
            self._position = len(self._buffer)
            if not self._grow():
                return
        self._move_to(end + 1)

    def _parse(self) -> tuple[Any, int]:
        while True:
            try:
                return self._decode(self._buffer, self._position)
            except RecursionError:
                raise Record(self._source, self._line, {}).too_deep() from None
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + _LONGEST_ATOM > len(self._buffer)
                if not (cut and self._grow()):
                    raise self._invalid(error) from None
            except ValueError:
                raise self._source.error(self._line, "a number has thousands of digits. Quote it.") from None

    def _grow(self) -> bool:
        """Double what is left to parse, so that a long record is parsed only a few times."""
        pieces = [self._buffer[self._position :]]
        self._source.check_size(len(pieces[0]), self._line)
        added = 0
        while added <= len(pieces[0]) and (chunk := next(self._chunks, None)) is not None:
            pieces.append(chunk)
            added += len(chunk)
        if added:
            self._buffer, self._position = "".join(pieces), 0
        return added > 0

    def _move_to(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _invalid(self, error: json.JSONDecodeError) -> BadInput:
        lines_in = self._buffer.count("\n", self._position, error.pos)
        where = f"on line {self._line + lines_in}" if lines_in else f"at character {error.pos - self._position + 1}"
        return self._source.error(
            self._line,
            f"not valid JSON: {error.msg.removesuffix(' at')} {where}. Correct it, or pass --from.",
        )
