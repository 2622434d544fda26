"""One input as a reader sees it: its text, its name for messages, and the user's options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BufferedReader, BytesIO
from itertools import chain
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.options import BadInput, ReadOptions, located
from sgtgeo.formats.plumbing.decoding import INVALID, text_chunks
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.schema import LabelSource

_HEAD_CHARS = 1 << 16
# UTF-16 of most alphabets is valid UTF-8 too, with a control character beside each letter.
_TWO_BYTES_A_LETTER = re.compile(r"(?s).?([\0-\x06\x0e])[^\0](?:\1|\0)")


class Source:
    """Text that can be looked into by ``head``, and then read once. A table in memory has rows for lines.

    Attributes:
        stream: The bytes, for a binary format. It must not look at the text as well.
        stem: What names the documents that have no id.
        learnt: What earlier records have shown of the whole file.
        column_types: The Arrow types of a Parquet file's columns.
        lost_mentions: Whether a mention of the current document was skipped.
        apparent: Where the last entities that named no source seem to come from.
        undecided: The documents without entities that came before any such.
    """

    def __init__(
        self, name: str, options: ReadOptions, tally: Tally, stream: BufferedReader | None = None, extension: str = ""
    ) -> None:
        self.name = name
        self.options = options
        self.tally = tally
        self.stream = stream or BufferedReader(BytesIO())
        self.extension = extension
        self.stem = "row"
        self.skipped = 0
        self.learnt: dict[str, Any] = {}
        self.column_types: dict[str, Any] = {}
        self.lost_mentions = False
        self.apparent: LabelSource | None = None
        self.undecided: list[Document] = []
        self._chunks = text_chunks(self.stream, name, options)

    @property
    def is_prose(self) -> bool:
        """Whether the name says that this is plain text."""
        return self.extension in (".txt", ".md")

    @cached_property
    def _ahead(self) -> str:
        ahead = ""
        while len(ahead) <= _HEAD_CHARS and (chunk := next(self._chunks, None)) is not None:
            ahead += chunk
        is_wide = self.options.encoding is None and _TWO_BYTES_A_LETTER.match(ahead)
        if is_wide or ahead.count("\0", 0, 4096) > 2 + len(ahead[:4096]) / 50:
            raise self.error(
                None, "this looks like binary data. If it is text, name its --encoding, such as utf-16-le."
            )
        if self.options.on_bad_record is None:
            self.check_bytes(ahead, 1)
        return ahead

    @cached_property
    def head(self) -> str:
        return self._ahead[:_HEAD_CHARS]

    @property
    def is_short(self) -> bool:
        """Whether ``head`` is the whole text."""
        return len(self._ahead) <= _HEAD_CHARS

    @cached_property
    def newline(self) -> str:
        return "\r" if "\r" in self.head and "\n" not in self._ahead else "\n"

    @cached_property
    def head_lines(self) -> list[str]:
        """The whole lines of ``head``, without their ends."""
        lines = [bare(line) for line in self.head.split(self.newline)]
        return lines[:-1] if len(lines) > 1 and not self.is_short else lines

    def chunks(self, *, checked: bool = True) -> Iterator[str]:
        """Unless ``checked``, the reader must call ``check_bytes`` on each record."""
        line = 1
        for chunk in chain([self._ahead], self._chunks):
            if checked:
                self.check_bytes(chunk, line)
                line += chunk.count("\n")
            yield chunk

    def text(self) -> str:
        pieces, size = [], 0
        for chunk in self.chunks():
            pieces.append(chunk)
            size += len(chunk)
            self.check_size(size, None)
        return "".join(pieces)

    def raw_lines(self, *, checked: bool = True) -> Iterator[str]:
        """Lines without their ``newline``. Unlike ``str.splitlines``, no Unicode separator in a text ends a line."""
        pending: list[str] = []
        size, number = 0, 1
        for chunk in self.chunks(checked=checked):
            *lines, rest = chunk.split(self.newline)
            if lines:
                lines[0], pending, size = "".join([*pending, lines[0]]), [], 0
                if max(map(len, lines)) > self.options.max_document_chars:
                    for index, line in enumerate(lines):
                        self.check_size(len(line), number + index)
                yield from lines
                number += len(lines)
            pending.append(rest)
            size += len(rest)
            self.check_size(size, number)
        if size:
            yield "".join(pending)

    def lines(self, *, checked: bool = True) -> Iterator[tuple[int, str]]:
        """Numbered lines without their ends."""
        return enumerate(map(bare, self.raw_lines(checked=checked)), 1)

    def place(self, line: int | None) -> str:
        return self.name if line is None else f"{self.name}:{line}"

    def error(self, line: int | None, message: str) -> BadInput:
        return located(self.name, line, message)

    def skip(self, error: BadInput) -> None:
        """Stop at a bad record, or hand it to the caller who chose to go on."""
        self.options.skip(error)
        self.skipped, self.lost_mentions = self.skipped + 1, False

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Around the reading of one record, to ``skip`` it if it is bad."""
        try:
            yield
        except BadInput as error:
            self.skip(error)

    def count(self, line: int | None, noun: str, outcome: str, count: int = 1) -> None:
        if count:
            self.tally.add(noun, outcome, self.place(line), count)

    def count_labels(self, line: int | None, noun: str, outcome: str, count: int = 1) -> None:
        """``count``, for what became of annotations, which is no news when only the text is wanted."""
        if not self.options.text_only:
            self.count(line, noun, outcome, count)

    def check_bytes(self, text: str, line: int) -> None:
        """Refuse text, which starts on ``line``, if its bytes were not valid."""
        if INVALID in text:
            raise self.error(
                line + text.count("\n", 0, text.index(INVALID)),
                f"the bytes here are not valid {self.options.encoding or 'utf-8'}. "
                "Name the file's encoding with --encoding (Windows and Excel often use cp1252).",
            )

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
        self.count_labels(line, "bad mention", "skipped, which leaves the text partly labelled")
        self.lost_mentions = True


def bare(line: str) -> str:
    # Files that were joined by `cat` have byte order marks in the middle.
    line = line.rstrip("\r\n")
    return line[1:] if line[:1] == "\ufeff" and line[1:2] not in " \t" else line


def shown(value: object) -> str:
    """A value from a file, short enough to quote in a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
