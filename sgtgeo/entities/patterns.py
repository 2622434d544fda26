"""Entities that have a form: regular expressions from a file, and four built-in types."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import regex

from sgtgeo.document import Entity
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.text.words import Range, without_blanks

_SECONDS, _SECONDS_A_CHARACTER = 2, 1e-5
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"
# linkify misses addresses with accents, or with no space before them.
_EMAIL = regex.compile(rf"{_LETTER}[{_LETTER}.%+'’\-]{{0,63}}+@[{_LETTER}\-]++(?:\.[{_LETTER}\-]++)++", regex.VERSION1)
_IBAN = regex.compile(r"(?<![a-z0-9])[a-z]{2}[0-9]{2}(?:[\s\-]{0,2}[a-z0-9]){11,30}", regex.IGNORECASE)
_PHONE_DIGITS = 9


class Pattern(NamedTuple):
    """An empty ``expression`` stands for the built-in type ``label``. ``place`` is for messages."""

    label: str
    expression: str = ""
    place: str = ""


Patterns = str | PathLike[str] | Iterable[tuple[str, str] | Pattern]


def _emails(text: str) -> Iterator[Range]:
    return (match.span() for match in _EMAIL.finditer(text if "@" in text else ""))


def _urls(text: str) -> Iterator[Range]:
    from linkify_it import LinkifyIt

    finder, addresses = None, {b for _, b in _emails(text)}
    # A word at a time, since its search takes quadratic time over many links.
    for word in regex.finditer(r"(?<!\S)[^\s.:]*+(?:[.:]\S|://)\S*+", text):
        # Slow to make, and it keeps state, so that a server's threads can't share one.
        finder = finder or LinkifyIt(options={"fuzzy_link": True, "fuzzy_email": False})
        for link in finder.match(word[0]) or ():
            if link.schema or word.start() + link.last_index not in addresses:
                yield word.start() + link.index, word.start() + link.last_index


def _phones(text: str) -> Iterator[Range]:
    from phonenumbers import Leniency, PhoneNumberMatcher

    if "+" not in text and sum(map(str.isdigit, text)) < _PHONE_DIGITS:
        return
    # German numbers have every length, so that this region admits the national numbers of the others.
    for match in PhoneNumberMatcher(text, "DE", leniency=Leniency.POSSIBLE, max_tries=len(text)):
        if match.raw_string.startswith("+") or sum(map(str.isdigit, match.raw_string)) >= _PHONE_DIGITS:
            yield match.start, match.end


def _ibans(text: str) -> Iterator[Range]:
    from stdnum import iban

    for match in _IBAN.finditer(text, overlapped=True):
        ends = (word.end() for word in regex.finditer(r"(?r)\w+", match[0]))
        if end := next((end for end in ends if iban.is_valid("".join(match[0][:end].split()))), None):
            yield match.start(), match.start() + end


BUILT_IN: dict[str, Callable[[str], Iterator[Range]]] = {
    "EMAIL": _emails,
    "IBAN": _ibans,
    "PHONE": _phones,
    "URL": _urls,
}


def patterns_of(given: Patterns) -> list[Pattern]:
    """From a file with a type and an expression on each line, or from pairs of those."""
    if isinstance(given, str | PathLike):
        patterns = _read(fspath(given))
    else:
        rows = list(given)
        if not all(
            isinstance(row, tuple | list) and len(row) > 1 and all(isinstance(c, str) for c in row) for row in rows
        ):
            raise SgtgeoError("patterns: give a path, or pairs of a type and a regular expression.")
        patterns = [
            row if isinstance(row, Pattern) else Pattern(*row[:2], f"pattern {n}") for n, row in enumerate(rows, 1)
        ]
    for label, expression, place in patterns:
        if not expression and label not in BUILT_IN:
            raise SgtgeoError(f"{place}: give a type, a tab and a regular expression, or one of {', '.join(BUILT_IN)}.")
        try:
            regex.compile(expression)
        except (regex.error, RecursionError, OverflowError) as error:
            raise SgtgeoError(f"{place}: this is no regular expression: {first_line(error)}. Correct it.") from None
    return patterns


def _read(name: str) -> list[Pattern]:
    try:
        with Path(name).expanduser().open("rb") as stream:
            lines = [(number, line.strip()) for number, line in Source(name, ReadOptions(), Tally(), stream).lines()]
    except OSError as error:
        raise SgtgeoError(f"{name}: {error.strerror}. Give the path of a file of patterns.") from None
    patterns = []
    for number, line in lines:
        if line and not line.startswith("#"):
            label, _, expression = line.partition("\t" if "\t" in line else " ")
            patterns.append(Pattern(label.strip(), expression.strip(), f"{name}:{number}"))
    if not patterns:
        raise SgtgeoError(f"{name}: no patterns. Give a type, a tab and a regular expression on each line.")
    return patterns


def find_patterns(patterns: Iterable[Pattern], text: str) -> Iterator[Entity]:
    """The matches, with the score 1. Those of different patterns may overlap."""
    seconds = _SECONDS + _SECONDS_A_CHARACTER * len(text)
    for label, expression, place in patterns:
        try:
            matches = regex.finditer(expression, text, regex.MULTILINE, timeout=seconds) if expression else None
            ranges = tuple(match.span() for match in matches) if matches else tuple(BUILT_IN[label](text))
        except TimeoutError:
            raise SgtgeoError(
                f"{place}: the pattern for {label} took over {seconds:.0f} seconds on one document. "
                "Write it without a repeat inside a repeat."
            ) from None
        yield from (Entity(start, end, label, score=1.0) for start, end in without_blanks(text, ranges))
