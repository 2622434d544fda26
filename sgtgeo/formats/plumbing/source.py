"""One input as a reader sees it: its text, its name for messages, and the user's options."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.tally import Tally

_HEAD_CHARS = 1 << 16


class Source:
    """Text that can be looked into by ``head``, and then read once. A table in memory has rows for lines."""

    def __init__(self, name: str, options: ReadOptions, tally: Tally, chunks: Iterable[str] = ()) -> None:
        self.name = name
        self.options = options
        self.tally = tally
        self._chunks = iter(chunks)
        self._ahead = ""
        while len(self._ahead) <= _HEAD_CHARS and (chunk := next(self._chunks, None)) is not None:
            self._ahead += chunk
        self.head = self._ahead[:_HEAD_CHARS]
        self.is_short = len(self._ahead) <= _HEAD_CHARS
        self._newline = "\r" if "\r" in self.head and "\n" not in self._ahead else "\n"

    @cached_property
    def head_lines(self) -> list[str]:
        """The whole lines of ``head``, without their ends."""
        lines = [_bare(line) for line in self.head.split(self._newline)]
        return lines[:-1] if len(lines) > 1 and not self.is_short else lines

    def chunks(self) -> Iterator[str]:
        return chain([self._ahead], self._chunks)

    def text(self) -> str:
        pieces, size = [], 0
        for chunk in self.chunks():
            pieces.append(chunk)
            size += len(chunk)
            self.check_size(size, None)
        return "".join(pieces)

    def raw_lines(self) -> Iterator[str]:
        """Lines with their ends. Unlike ``str.splitlines``, no Unicode separator in a text ends a line."""
        line_or_rest = re.compile(f"[^{self._newline}]*{self._newline}|[^{self._newline}]+")
        pending: list[str] = []
        size, number = 0, 1
        for chunk in self.chunks():
            for piece in line_or_rest.findall(chunk):
                pending.append(piece)
                size += len(piece)
                self.check_size(size, number)
                if piece[-1] == self._newline:
                    yield "".join(pending)
                    pending, size, number = [], 0, number + 1
        if pending:
            yield "".join(pending)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines without their ends."""
        return enumerate(map(_bare, self.raw_lines()), 1)

    def place(self, line: int | None) -> str:
        return self.name if line is None else f"{self.name}:{line}"

    def error(self, line: int | None, message: str) -> SgtgeoError:
        return SgtgeoError(f"{self.place(line)}: {message}")

    def count(self, line: int | None, noun: str, outcome: str, count: int = 1) -> None:
        self.tally.add(noun, outcome, self.place(line), count)

    def count_labels(self, line: int | None, noun: str, outcome: str, count: int = 1) -> None:
        """``count``, for what became of annotations, which is no news when only the text is wanted."""
        if not self.options.text_only:
            self.count(line, noun, outcome, count)

    def check_size(self, chars: int, line: int | None) -> None:
        """Refuse a document that takes up more of the file than the limit allows."""
        if chars > self.options.max_document_chars:
            raise self.error(
                line,
                f"one document takes over {self.options.max_document_chars:,} characters. "
                "Split it, or raise --max-document-chars.",
            )

    def bad_mention(self, line: int | None, cause: str) -> None:
        """Stop at a mention that can't be placed, or count it if the user chose to skip those."""
        if not (self.options.skip_bad_mentions or self.options.text_only):
            raise self.error(line, f"{cause}. Correct it, or pass --skip-bad-mentions.")
        self.count_labels(line, "bad mention", "skipped")


def _bare(line: str) -> str:
    # Files that were joined by `cat` have byte order marks in the middle.
    line = line.rstrip("\r\n")
    return line[1:] if line.startswith("\ufeff") and line[1:2] not in " \t" else line


def shown(value: object) -> str:
    """A value from a file, short enough to quote in a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
