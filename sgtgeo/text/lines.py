"""Which line breaks end a sentence, and which only wrap one; and the tabs between cells."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

import regex

from sgtgeo.text.words import first_unbreakable

LineBreaks = Literal["auto", "space", "sentence"]

# In characters. Nobody wraps prose narrower than the first or wider than the last.
_NARROWEST, _WIDE, _USUAL, _WIDEST = 20, 55, 80, 160
# In a proportional font, full lines differ in how many characters they have.
_FULL_SHARE = 0.8
# More than the items of a list tend to have.
_CLAUSE_WORDS = 5

_BREAK = re.compile(r"[\n\r\v\x85\u2028]")
_TAB_AFTER_TEXT = re.compile(r"(?<=\S) *+\t(?=[ \t]*+\S)")
_ITEM = regex.compile(r"\s*+(?:[\p{Pd}•◦▪‣*+]|\d{1,3}[.)]|\p{Lu}[\w-]*+:)\s")
_LEAD_IN = regex.compile(r"\s*+(?:[\p{Pd}•◦▪‣*+]|\(?(?:\d{1,3}|\p{Ll})[.)]|(?P<field>\p{Lu}[\w -]{0,30}+:))\s++(?=\S)")
_HEADING_OR_ROW = regex.compile(r"\s*+(?:#++\s|\||[^\t]++\t\s*+\S)")
_HYPHEN_AT_END = regex.compile(r"(?r)\w[-‐\u00ad]\s*+\Z")
_SENTENCE_END = regex.compile(r"(?<!\b\w)[.!?…][\p{Pe}\p{Pf}\p{No}\"']*+(?!\S)|[。！？؟।]")
_NO_CAPITAL_FIRST = regex.compile(r"\s*+[\p{Ll}\p{Lo}]")


def line_ends(text: str, line_breaks: LineBreaks, function_words: frozenset[str]) -> Iterator[int]:
    """Ascending offsets of the line breaks that end a sentence."""
    if line_breaks == "space" or not _BREAK.search(text):
        return
    offset = 0
    for is_blank, group in groupby(text.splitlines(keepends=True), str.isspace):
        lines = list(group)
        if is_blank or line_breaks == "sentence":
            wraps = [False] * len(lines)
        else:
            # The marks of a quoted e-mail count as indentation.
            wraps = _wraps([line.rstrip().replace(">", " ") for line in lines], function_words)
        for line, wrapped in zip(lines, wraps, strict=True):
            offset += len(line)
            if not wrapped:
                yield offset


def cell_ends(text: str, function_words: frozenset[str]) -> Iterator[int]:
    """Ascending offsets of the tabs, unless they stand for all the spaces of a line of prose."""
    offset = 0
    for line in text.splitlines(keepends=True) if "\t" in text else ():
        if not _is_prose_by_word(line.strip().split("\t"), function_words):
            yield from (offset + tab.start() for tab in _TAB_AFTER_TEXT.finditer(line))
        offset += len(line)


def _wraps(lines: Sequence[str], function_words: frozenset[str]) -> list[bool]:
    """For each line of a paragraph, whether its sentence may go on in the next."""
    if _is_prose_by_word(lines, function_words):
        return [True] * (len(lines) - 1) + [False]
    items = [_ITEM.match(line) is not None for line in lines]
    # One mark by itself may be a dash or a number that wrapping has put first.
    has_items = sum(items) > 1
    alone = [_HEADING_OR_ROW.match(line) is not None for line in lines]
    wraps = [False] * len(lines)
    first = 0
    for index, line in enumerate(lines):
        is_open = index + 1 < len(lines) and not (alone[index] or alone[index + 1] or (has_items and items[index + 1]))
        if is_open and (_HYPHEN_AT_END.search(line) or _last_word(line) in function_words):
            wraps[index] = True
        elif not (is_open and _is_full(lines, index)):
            if index > first and _is_prose(lines[first : index + 1], function_words):
                wraps[first:index] = [True] * (index - first)
            first = index + 1
    for index in _over_hanging_indents(lines):
        wraps[index] = True
    return wraps


def _over_hanging_indents(lines: Sequence[str]) -> Iterator[int]:
    """The lines of a bullet or a field that go on in the next, which is indented to where their text starts."""
    for first, line in enumerate(lines):
        if lead_in := _LEAD_IN.match(line):
            column, last = len(lead_in[0].expandtabs()), first
            while last + 1 < len(lines) and _indent(lines[last + 1]) == column and not _LEAD_IN.match(lines[last + 1]):
                last += 1
            # A field of more lines is as often an address or a list of names.
            if not lead_in["field"] or last == first + 1:
                yield from range(first, last)


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())


def _is_prose_by_word(lines: Sequence[str], function_words: frozenset[str]) -> bool:
    """Whether the lines are sentences with each word on its own line, as some PDFs give them."""
    is_by_word = not function_words.isdisjoint(lines) and not any(" " in line for line in lines)
    return is_by_word and any(map(_SENTENCE_END.search, lines))


def _last_word(line: str) -> str:
    return line.rpartition(" ")[2]


def _is_full(lines: Sequence[str], index: int) -> bool:
    """Whether the next line's first word would not have fitted, in the width of this line and its neighbours."""
    width = min(max(map(len, lines[max(index - 1, 0) : index + 2])), _USUAL)
    needed = len(lines[index]) + 1 + len(first_unbreakable(lines[index + 1]))
    return len(lines[index]) <= _WIDEST and needed > max(_FULL_SHARE * width, _NARROWEST)


def _is_prose(lines: Sequence[str], function_words: frozenset[str]) -> bool:
    """Whether two or more lines, all full but the last, are wrapped prose and not items of much the same length."""
    has_sentences = any(map(_SENTENCE_END.search, lines))
    runs_on = any(map(_NO_CAPITAL_FIRST.match, lines[1:]))
    if max(map(len, lines[:-1])) >= _WIDE:
        return has_sentences or runs_on or len(lines) == 2
    if runs_on:
        return has_sentences or all(len(line.split()) >= _CLAUSE_WORDS for line in lines[:2])
    is_heading = all(not word.islower() or word in function_words for word in lines[0].split())
    is_indented = lines[1][:1].isspace() and not lines[0][:1].isspace()
    return has_sentences and len(lines) == 2 and (is_indented or not is_heading)
