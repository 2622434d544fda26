"""Where a text gives away a name that was found once: its repeats, and its parts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import regex

from sgtgeo.document import Document, Entity
from sgtgeo.text import SplitBy, segment
from sgtgeo.text.languages import language
from sgtgeo.text.names import GENERATIONS, TITLES, is_person
from sgtgeo.text.occurrences import PhraseMatcher
from sgtgeo.text.spelling import stem, unaccented, words_of
from sgtgeo.text.words import is_unspaced

_PARTICLES = {"de", "del", "della", "der", "den", "di", "da", "dos", "du", "la", "le", "van", "von", "al", "el", "bin"}
_SHORTEST_STEM, _LONGEST_ENDING, _SHORTEST_NUMBER = 4, 3, 5
# The runs inside a word such as OrlaVenn84.
_RUN = regex.compile(r"\p{Lu}?[\p{Ll}\p{M}]+|\p{Lu}+(?!\p{Ll})|\d+")
_GAP = r"(?: ?[\-'’] ?| (?:(?:" + "|".join(sorted(_PARTICLES)) + r") )*|(?<=\b\p{Lu})\. ?)"
# Also the rest of a name such as N'golo.
_WORD_AFTER = regex.compile(rf"{_GAP}((?:\p{{Lu}}|(?<=\b\p{{Lu}}['’])\p{{L}}{{2}})[\p{{L}}\p{{M}}]*+)")
# Not a sentence's first word, whose capital says nothing.
_WORD_BEFORE = regex.compile(rf"(?r)(?<=[\p{{L}},] )(\p{{Lu}}[\p{{L}}\p{{M}}]*){_GAP}")
# Ivan the Terrible, John of Islay. After a full name, it would be an employer.
_EPITHET = regex.compile(r" (?:of|the) \p{Lu}[\p{L}\p{M}]*+")
_INITIALS = regex.compile(r"\b\p{Lu}(?:(?:\. ?)?\p{Lu}){1,4}\b")
_MOST_ADDED, _REACH = 3, 60


class Repeats:
    """Finds again some mentions, each given as its text and type, in any text."""

    def __init__(self, mentions: Iterable[tuple[str, str]], language_code: str, *, initials: bool = True) -> None:
        self._splitting, self._common = SplitBy(language_code), language(language_code).function_words
        self._names: dict[str, str] = {}
        self._parts: dict[str, str] = {}
        self._initials: dict[str, str] = {}
        phrases = []
        for text, label in dict.fromkeys(mentions):
            words = words_of(text)
            for phrase in [words, *(_short_forms(words) if is_person(label) else ())] if len(text) > 1 else ():
                phrases.append(phrase)
                self._names.setdefault("".join(map(_key, phrase)), label)
            telling = [word for word in words if self._is_telling(word, label)]
            if initials:
                self._initials.setdefault("".join(word[0] for word in telling), label)
            for word in telling:
                if is_person(label) or unaccented(word) not in self._parts:
                    self._parts[unaccented(word)] = label
        self._matcher = PhraseMatcher(phrases, _key)

    def __call__(self, text: str) -> Iterator[Entity]:
        """They may overlap."""
        split = segment(Document(text), self._splitting)
        words, starts, ends = split.words, split.starts.tolist(), split.ends.tolist()
        for first, last in self._matcher(replace(split, bounds=split.bounds[[0, -1]])):
            if first < last or words[first] not in self._common:
                yield Entity(starts[first], ends[last], self._names["".join(map(_key, words[first : last + 1]))])
        for word, start, end in zip(words, starts, ends, strict=True):
            runs = [] if word.isalpha() and word[1:].islower() else _RUN.findall(word)
            if label := next(filter(None, map(self._label_of, [word, *runs])), None):
                yield Entity(start, end, label)
        for match in _INITIALS.finditer(text):
            if label := self._initials.get("".join(filter(str.isalpha, match[0]))):
                yield Entity(match.start(), match.end(), label)

    def _is_telling(self, word: str, label: str) -> bool:
        if word.isdigit():
            return len(word) >= _SHORTEST_NUMBER
        if len(word) < 2 or (lower := word.lower()) in TITLES | GENERATIONS:
            return False
        if is_person(label):
            return not (word.islower() and (lower in self._common or lower in _PARTICLES)) and lower != "the"
        return not word.islower() and lower not in self._common

    def _label_of(self, word: str) -> str | None:
        """A person's name counts in lower case too, as in an address, and with the ending of a grammatical case."""
        key, is_lower = unaccented(word), word.islower()
        if label := self._parts.get(key):
            is_name = is_person(label) and key not in self._common and key not in _PARTICLES
            return label if is_name or not is_lower else None
        cuts = range(0 if is_lower else len(key) - 1, max(len(key) - _LONGEST_ENDING, _SHORTEST_STEM) - 1, -1)
        return next((label for cut in cuts if is_person(label := self._parts.get(key[:cut], ""))), None)


def _short_forms(words: list[str]) -> list[list[str]]:
    """Like O. Venn and ovenn. Chinese and Japanese given names mostly have two characters, as Japanese surnames do."""
    if len(words) < 2:
        return []
    if is_unspaced(words[0]):
        return [words[:2], words[-2:]]
    return [[words[0][0], *stop, words[-1]] for stop in ([], ["."])] if len(words[-1]) >= _SHORTEST_STEM else []


def whole_name(text: str, mention: Entity, language_code: str) -> Entity:
    """A proper name with the capitalised words beside it, since a model often finds half a name."""
    start, end, common = mention.start, mention.end, language(language_code).function_words | TITLES
    is_full_name = is_person(mention.label) and " " in mention.text
    if is_person(mention.label) and not is_full_name and (epithet := _EPITHET.match(text, end)):
        end = epithet.end()
    for _ in range(_MOST_ADDED if is_person(mention.label) or mention.text[:1].isupper() else 0):
        if (after := _WORD_AFTER.match(text, end)) and after[1].lower() not in common:
            end = after.end()
        before = _WORD_BEFORE.match(text, max(start - _REACH, 0), start)
        if before and not is_full_name and before[1].lower() not in common:
            start = before.start()
    return Entity(start, end, mention.label, text[start:end], mention.score)


@lru_cache(maxsize=1 << 16)
def _key(word: str) -> str:
    return stem(unaccented(word))
