"""Documents from the formats that hold tokens instead of text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document, Range
from sgtgeo.formats.annotations.mentions import Mention, build_document
from sgtgeo.formats.plumbing.source import Source, shown


def token_ranges(tokens: Sequence[str], text: str) -> list[Range] | None:
    """Where each token stands, if the text is the tokens and nothing else but spaces."""
    ranges, position = [], 0
    for token in tokens:
        start = text.find(token, position)
        if start < 0 or text[position:start].strip():
            return None
        position = start + len(token)
        ranges.append((start, position))
    return None if text[position:].strip() else ranges


class TokenDocument:
    """Collects sentences. The text joins tokens by a space and sentences by a newline."""

    def __init__(self, source: Source, id: str | None = None) -> None:
        self.id = id
        self.sentences: list[Range] = []
        self._source = source
        self._line: int | None = None
        self._texts: list[str] = []
        self._ranges: list[Range] = []
        self._mentions: list[Mention] = []

    def add_sentence(
        self, line: int, tokens: Sequence[str], mentions: Sequence[Mention] = (), text: str | None = None
    ) -> None:
        """Add tokens, and mentions whose pieces count this sentence's tokens, the end exclusive.

        ``text`` is the sentence as it was written, which ``token_ranges`` must have accepted.
        """
        self._line = self._line or line
        first = len(self._ranges)
        start = position = self.sentences[-1][1] + 1 if self.sentences else 0
        for token in () if text else tokens:
            # An empty token starts where the next one starts, and ends where the last one ended.
            self._ranges.append((position, position + (len(token) or -1)))
            position += len(token) + bool(token)
        if text:
            self._ranges += [(start + a, start + b) for a, b in token_ranges(tokens, text) or []]
            position += len(text) + 1
        self._source.check_size(position, self._line)
        if position > start:
            self._texts.append(text or " ".join(filter(None, tokens)))
            self.sentences.append((start, position - 1))
        self.add_mentions(mentions, first)

    def add_mentions(self, mentions: Sequence[Mention], first: int = 0) -> None:
        """Add mentions whose pieces count from the document's token ``first``."""
        count = len(self._ranges) - first
        for mention in mentions:
            start, end = mention.pieces[0]
            span = (
                (self._ranges[first + start][0], self._ranges[first + end - 1][1])
                if 0 <= start < end <= count
                else None
            )
            if span and span[0] < span[1]:
                self._mentions.append(replace(mention, pieces=(span,)))
            else:
                self._source.bad_mention(
                    mention.line,
                    f"{shown(mention.label)} at token {start} is not a range of the {count} tokens there",
                )

    def build(self, meta: dict[str, Any] | None = None, **labelling: Any) -> Document:
        return build_document(
            self._source,
            self._line,
            "\n".join(self._texts),
            self._mentions,
            id=self.id,
            sentences=self.sentences,
            words=[(start, end) for start, end in self._ranges if start < end],
            meta=meta or {},
            **labelling,
        )
