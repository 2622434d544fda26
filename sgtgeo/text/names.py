"""Which mentions in a text are one entity: a name with its spellings, parts, initials and short forms."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from sgtgeo.text.abbreviations import long_form_start
from sgtgeo.text.spelling import name_of_words, unaccented, words_of
from sgtgeo.text.words import Range

_PERSON = re.compile(r"(?<![a-z])(per(s|son[aes]?)?|people|patient|doctor|nombre)(?![a-z])|^(sur|full.?)?name$")
_PLACE = re.compile(r"(?<![a-z])(loc|gpe|location|place|city|country|state|region|territorio|pais)(?![a-z])")
_MEN = {"mr", "sir", "lord", "herr", "herrn", "monsieur", "señor", "sr", "signor"}
_WOMEN = {"mrs", "ms", "miss", "dame", "lady", "frau", "madame", "mme", "mlle", "señora", "sra", "doña", "signora"}
_OFFICES = {"dr", "dra", "doctor", "prof", "professor", "rev", "judge", "president", "senator", "minister", "captain"}
TITLES = frozenset({*_MEN, *_WOMEN, *_OFFICES})
GENERATIONS = frozenset({"jr", "sr", "ii", "iii", "iv"})
_TITLE_BEFORE = re.compile(rf"\b(?:{'|'.join(sorted(_MEN | _WOMEN))})\.?\s$", re.IGNORECASE)
_LONGEST_TITLE = 10
_POSSESSIVE = re.compile(r"(?<=\w)\s?['’]s?$")
_BRACKETED = re.compile(r"\s{0,9}\(([^(),;]{2,20})[),;]")
_ALIAS = re.compile(
    r"""["'”’) ]*[,(][\s,(;)]*(?:(?:also|better|now|later|often|or|and|\w+ly) ){0,3}"""
    r"""(?:(?:known|referred to) (?:\w+ly )?as|(?<=\w )called|born|n[ée]e|formerly|simply|a\.?k\.?a\.?|alias)"""
    r"""(?: the)?[\s"'“‘]+"""
)
# As before a name in its own script: "(Russian: ".
_GLOSS = re.compile(r"\s*\((?:[\w\s]*[:;])?\s*")
_LONGEST_CUE = 50
_DECADE = re.compile(r"\d+0s")
_STATES = {("republic", "of"), ("kingdom", "of")}


class Spelling(NamedTuple):
    """A mention without its article, titles and possessive.

    Attributes:
        name: Equal for two that are spelt alike.
        words: As written, without punctuation.
        keys: The same without case and accents.
        sex: What its titles say: ``m``, ``f`` or nothing.
    """

    name: str
    words: tuple[str, ...]
    keys: tuple[str, ...]
    sex: str = ""


@dataclass(eq=False, slots=True)
class _Name:
    """The mentions of one type and spelling, as a node of a union-find. The offsets are those of the first."""

    label: str
    spelling: Spelling
    start: int
    end: int
    parent: _Name | None = None

    def root(self) -> _Name:
        name = self
        while name.parent:
            name = name.parent
        return name

    def join(self, other: _Name) -> None:
        if not self.parent and other.root() is not self:
            self.parent = other.root()


def group_numbers(text: str, mentions: Sequence[tuple[Sequence[Range], str]]) -> list[int]:
    """The group of each mention, counted from 1. Mentions are given in reading order, as their pieces and type."""
    spellings = [_spelling_at(text, pieces, is_person(label)) for pieces, label in mentions]
    sexes = {(spelling.keys[-1], spelling.sex) for spelling in spellings if spelling.sex}
    names: dict[tuple[str, str], _Name] = {}
    found = []
    for (pieces, label), spelling in zip(mentions, spellings, strict=True):
        if spelling.sex and all((spelling.keys[-1], sex) in sexes for sex in "mf"):
            # The title is what tells Mr Venn from Mrs Venn.
            spelling = spelling._replace(
                name=f"{spelling.sex} {spelling.name}", keys=(f"<{spelling.sex}>", *spelling.keys)
            )
        if (label, spelling.name) not in names:
            names[label, spelling.name] = _Name(label, spelling, pieces[0][0], pieces[-1][1])
        found.append(names[label, spelling.name])
    for (pieces, label), name in zip(mentions, found, strict=True):
        short = _defined_after(text, pieces[0][0], pieces[-1][1])
        if short and (defined := names.get((label, spelling_of(short, is_person(label)).name))):
            defined.join(name)
    _join_short_forms(list(names.values()))
    for ((before, label), name), ((after, _), other) in pairwise(zip(mentions, found, strict=True)):
        if label == other.label and _is_alias(text, before[-1][1], after[0][0], name.spelling, other.spelling):
            other.root().join(name)
    numbers: dict[_Name, int] = {}
    return [numbers.setdefault(name.root(), len(numbers) + 1) for name in found]


@lru_cache(maxsize=256)
def is_person(label: str) -> bool:
    """Whether a type's name says that it is for people, as ``PER``, ``Person`` and ``PATIENT`` do."""
    return _PERSON.search(label.lower()) is not None


def _spelling_at(text: str, pieces: Sequence[Range], of_person: bool) -> Spelling:
    mention, start = " ".join([text[a:b] for a, b in pieces]), pieces[0][0]
    title = of_person and _TITLE_BEFORE.search(text, max(start - _LONGEST_TITLE, 0), start)
    return spelling_of(title[0] + mention if title else mention, of_person)


@lru_cache(maxsize=1 << 14)
def spelling_of(mention: str, of_person: bool) -> Spelling:
    """A person's name may also be turned round at a comma: Venn, Orla."""
    written = words_of(_POSSESSIVE.sub("", mention) if mention.endswith(("'", "’", "'s", "’s")) else mention)
    if of_person and written.count(",") == 1 and "".join(written).rstrip(".").lower().split(",")[1] not in GENERATIONS:
        written = written[written.index(",") + 1 :] + written[: written.index(",")]
    words, titles = [word for word in written if word[0].isalnum()], set()
    while len(words) > 1 and words[0].lower() in (TITLES if of_person else {"the"}):
        written = written[written.index(words[0]) + 1 :]
        titles.add(words.pop(0).lower())
    if not words:
        return Spelling(mention, (mention,), (mention,))
    keys = tuple(map(unaccented, words))
    if "." in written and not any(word[0].isdigit() for word in words):
        written = [word for word in written if word != "."]
    return Spelling(
        # A person has no plural, nor has a year: Williams is not William, and the 1950s are not 1950.
        "".join(keys) if of_person or _DECADE.fullmatch(keys[-1]) else name_of_words(written),
        tuple(words),
        keys,
        "m" if titles & _MEN else "f" if titles & _WOMEN else "",
    )


def _defined_after(text: str, start: int, end: int) -> str | None:
    """The abbreviation in brackets right after ``text[start:end]``, if that holds its long form."""
    if not (match := _BRACKETED.match(text, end)):
        return None
    letters = "".join(filter(str.isalnum, match[1]))
    is_short = len(letters) > 1 and any(map(str.isupper, letters))
    return match[1] if is_short and long_form_start(words_of(text[start:end]), letters.lower()) is not None else None


def _is_alias(text: str, start: int, end: int, one: Spelling, other: Spelling) -> bool:
    """Whether ``text[start:end]``, which lies between two names, says that they are one."""
    if not 0 < end - start < _LONGEST_CUE:
        return False
    if not _GLOSS.fullmatch(text, start, end):
        return _ALIAS.fullmatch(text, start, end) is not None
    if len(one.words) == 1 < len(other.words) and one.words[0].isupper():
        return len(one.keys[0]) > 1 and long_form_start(other.words, one.keys[0]) == 0
    scripts = {unicodedata.name(name[0], "").partition(" ")[0] for name in (one.name, other.name) if name.isalpha()}
    return len(scripts) == 2 and "LATIN" in scripts and min(len(one.name), len(other.name)) > 1


def _join_short_forms(names: list[_Name]) -> None:
    """Join each name to the longer one that it is short for: the only one, or else the only one before it."""
    with_word: dict[tuple[str, str], list[_Name]] = defaultdict(list)
    with_acronym: dict[tuple[str, str], list[_Name]] = defaultdict(list)
    for name in sorted(names, key=lambda name: (-len(name.spelling.keys), -len(name.spelling.name))):
        label, (_, words, keys, _) = name.label, name.spelling
        sharing = min((with_word[label, key] for key in keys if not _is_initial(key)), key=len, default=[])
        fitting = [other for other in sharing if _is_part(name, other)]
        if (letters := "".join(words)).isupper() and len(letters) > 1:
            fitting += with_acronym[label, letters]
        for candidates in (fitting, [other for other in fitting if other.start < name.start]):
            if len({other.root() for other in candidates}) == 1:
                name.join(candidates[0])
        for key in set(keys):
            with_word[label, key].append(name)
        initials = "".join([word[0] for word in words])
        for acronym in {initials.upper(), "".join(filter(str.isupper, initials))}:
            with_acronym[label, acronym].append(name)


def _is_initial(key: str) -> bool:
    return len(key) == 1 and key.islower()


def _is_part(name: _Name, other: _Name) -> bool:
    short, long, written = name.spelling.keys, other.spelling.keys, other.spelling.words
    if is_person(name.label):
        is_father = len(short) > 1 and long[-1] in GENERATIONS and short[-1] != long[-1]
        # Like "Venn's mother".
        is_phrase = written[-1].islower() and written[0][0].isupper() and "s" in long
        rest = iter(long)
        return not (is_father or is_phrase) and all(
            any(key == whole or (_is_initial(key) and key == whole[0]) for whole in rest) for key in short
        )
    if long[-len(short) :] == short and long[: -len(short)][-2:] in _STATES:
        return True
    # York is not New York, nor the Bank of York, and Apollo is not Apollo 11.
    is_proper = all(word[0].isupper() for word in (name.spelling.words[0], written[0], written[-1]))
    if not is_proper or name.start < other.end or _PLACE.search(name.label.lower()) or not len(short) == 1 < len(long):
        return False
    if long[0] == short[0]:
        return not (_is_initial(long[-1]) or long[-1] in GENERATIONS)
    return long[-1] == short[0] and written[-2][0].isupper()
