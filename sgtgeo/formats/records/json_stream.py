"""The objects of a JSON file one at a time, whether they stand a line each or in one array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.records.record import Record

_START = re.compile(r"""\s*(?:\[\s*)?\{\s*(?:"[^"\n]*"\s*:|'\w+'\s*:|\})|\s*\[\s*\]\s*\Z""")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
# The parser blames the start of a cut word or escape, which is at most this far from the cut.
_LONGEST_ATOM = 16


def matches(source: Source) -> bool:
    return _START.match(source.head) is not None


def records(source: Source) -> Iterator[Record]:
    scanner = _Scanner(source)
    while char := scanner.peek():
        if char != "[":
            yield scanner.record()
            continue
        scanner.skip()
        while scanner.peek() != "]":
            yield scanner.record()
            if scanner.peek() == ",":
                scanner.skip()
        scanner.skip()


class _Scanner:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._chunks = source.chunks()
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

    def record(self) -> Record:
        if not self.peek():
            raise self._source.error(self._line, "the file ends inside a JSON array. Copy or export it again.")
        if self.peek() != "{":
            found = shown(self._buffer[self._position : self._position + 80].partition("\n")[0])
            raise self._source.error(
                self._line,
                f'expected a JSON object such as {{"text": "..."}}, not {found}. Correct it, or pass --from.',
            )
        fields, end = self._parse()
        self._source.check_size(end - self._position, self._line)
        record = Record(self._source, self._line, fields)
        record.check_depth()
        self._move_to(end)
        return record

    def _parse(self) -> tuple[dict[str, Any], int]:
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

    def _invalid(self, error: json.JSONDecodeError) -> SgtgeoError:
        lines_in = self._buffer.count("\n", self._position, error.pos)
        where = f"on line {self._line + lines_in}" if lines_in else f"at character {error.pos - self._position + 1}"
        return self._source.error(
            self._line,
            f"not valid JSON: {error.msg.removesuffix(' at')} {where}. Correct it, or pass --from.",
        )
