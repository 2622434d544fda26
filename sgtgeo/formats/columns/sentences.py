"""From a file's sentences and document markers to its documents."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import Mention
from sgtgeo.formats.annotations.tags import NO_TAG, tagged_mentions
from sgtgeo.formats.annotations.tokens import TokenDocument
from sgtgeo.formats.columns.nesting import NestingCheck
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.schema import LabelSource

_MARKER = re.compile(
    r'[\s",;]*(?:O\s+)?(?i:-DOCSTART-)(?P<source>model|partial)?(?:[\s",;]|$)'
    r"|#\s*(?:newdoc\s*$|(?:newdoc[ _]id|(?:\w+:)?doc(?:ument)?[ _]id)\s*[=:]\s*(?P<id>.*))"
)


@dataclass(frozen=True)
class Sentence:
    """``tags`` are by column. ``text`` is the sentence as it was written, where the file tells."""

    line: int
    tokens: list[str]
    tags: dict[int, list[str]]
    text: str | None = None


@dataclass(frozen=True)
class Marker:
    """The start of a document. Unless it ``is_new``, one that repeats the current id starts nothing."""

    id: str | None = None
    is_new: bool = False
    label_source: LabelSource | None = None
    may_be_unopened: bool = False


def marker(line: str) -> Marker | None:
    if not (match := _MARKER.match(line)):
        return None
    source: Any = "none" if line.split() == ["-DOCSTART-", NO_TAG] else match["source"]
    return Marker((match["id"] or "").strip() or None, "newdoc" in line, source)


def blocks(source: Source) -> Iterator[tuple[list[tuple[int, str]], str]]:
    """Each sentence's numbered lines, perhaps none, with the blank line or comment that ends it."""
    lines, size = list[tuple[int, str]](), 0
    for number, line in source.lines():
        if line.strip() and not line.lstrip().startswith("#"):
            lines.append((number, line))
            source.check_size(size := size + len(line), lines[0][0])
        else:
            yield lines, line.lstrip()
            lines, size = [], 0
    yield lines, ""


class Draft:
    """One document's sentences so far, once for each of ``sides``, which are sets of tag columns."""

    def __init__(self, source: Source, sides: Sequence[Sequence[int]]) -> None:
        self.id: str | None = None
        self.label_source: LabelSource | None = None
        self.may_be_unopened = False
        self._sides = [(columns, TokenDocument(source)) for columns in sides]
        self._has_tags = False

    def __len__(self) -> int:
        return len(self._sides[0][1].sentences)

    def add(self, sentence: Sentence) -> dict[int, list[Mention]]:
        """Add a sentence, and return its mentions by column."""
        self._has_tags = self._has_tags or any(tag != NO_TAG for tags in sentence.tags.values() for tag in tags)
        found = {column: list(tagged_mentions(sentence.line, tags)) for column, tags in sentence.tags.items()}
        for columns, document in self._sides:
            mentions = [mention for column in columns for mention in found[column]]
            document.add_sentence(sentence.line, sentence.tokens, mentions, sentence.text)
        return found

    def build(self, side: int = 0, *, has_tag_column: bool) -> Document:
        document = self._sides[side][1]
        document.id = self.id
        labelled = self._has_tags or (has_tag_column and self.label_source != "none")
        return document.build(labelled=labelled, label_source=self.label_source, may_be_unopened=self.may_be_unopened)


def drafts(
    source: Source,
    parts: Iterable[Sentence | Marker],
    sides: Sequence[Sequence[int]],
    nesting: NestingCheck | None = None,
) -> Iterator[Draft]:
    marked = any(map(_MARKER.match, source.head_lines))
    group = source.options.sentences_per_document
    draft, started = Draft(source, sides), False
    for part in parts:
        if isinstance(part, Sentence):
            if not marked:
                outcome = f"without document markers read {group} to a document; --sentences-per-document sets that"
                source.count(None, "sentence", outcome)
                if len(draft) == group:
                    yield draft
                    draft = Draft(source, sides)
            found = draft.add(part)
            if nesting and any(found.values()):
                nesting.add(found)
            continue
        if part.id is not None and part.id == draft.id and not part.is_new:
            continue
        # A comment and a -DOCSTART- line may both announce one document.
        if len(draft) or (started and (part.id is None) == (draft.id is None)):
            yield draft
            draft = Draft(source, sides)
        draft.id = part.id or draft.id
        draft.label_source, draft.may_be_unopened = part.label_source or draft.label_source, part.may_be_unopened
        marked = started = True
    if nesting:
        nesting.check(at_end=True)
    if len(draft) or started:
        yield draft
