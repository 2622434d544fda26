"""Finding a dictionary's entries in a text."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sgtgeo.document import Entity
from sgtgeo.text.abbreviations import definitions, long_form_start
from sgtgeo.text.occurrences import PhraseMatcher
from sgtgeo.text.segmentation import Segmentation
from sgtgeo.text.spelling import caseless, name_of_words, normalised, stem, words_of

logger = logging.getLogger(__name__)

_LONGEST_ACRONYM = 6


class _Entry(NamedTuple):
    words: tuple[str, ...]
    label: str
    id: str = ""


_Matches = dict[tuple[int, int], list[_Entry]]
"""For a first and a last word, the entries that read so."""


class Dictionary:
    """Names with their types. They match whole words, in any spacing and any Unicode form.

    Attributes:
        with_several_ids: The names that match, but get no id.

    Args:
        entries: A type, a name and perhaps an id. A name with several types is left out.
        loose: Also match the spellings that ``_is_variant`` allows, and follow the text's definitions of abbreviations.
        is_common: Whether a word in lower case is an everyday one. A name with a capital does not match such a word.
            Without it, only a short name in capitals is kept from lower case, unless the whole list is in capitals.
    """

    def __init__(
        self, entries: Sequence[Sequence[str]], *, loose: bool, is_common: Callable[[str], bool] | None = None
    ) -> None:
        self._is_common = is_common
        self._by_words: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
        self._by_name: dict[str, list[_Entry]] = defaultdict(list)
        self._by_id: dict[str, list[_Entry]] = defaultdict(list)
        self._written = [row[1] for row in entries]
        self._is_in_capitals = all(name == name.upper() for name in self._written)
        for label, name, *id in entries:
            entry = _Entry(_split(name), label, *id)
            self._by_words[entry.words].append(entry)
            self._by_name[name_of_words(entry.words)].append(entry)
            if entry.id and len(entry.words) > 1:
                self._by_id[entry.id].append(entry)
        # The loose matcher finds every other exact match too, which halves the memory of a long list.
        exact = (words for words in self._by_words if not (loose and all(map(stem, words[:1] + words[-1:]))))
        self._exact = PhraseMatcher(exact, _exact_key)
        self._loose = PhraseMatcher(self._by_words, stem) if loose else None
        shared = {" ".join(words): found for words, found in self._by_words.items() if len(found) > 1}
        self.with_several_ids = [
            name for name, found in shared.items() if _has_one_type(found) and len(_ids(found)) > 1
        ]
        if unclear := [name for name, found in shared.items() if not _has_one_type(found)]:
            logger.warning(
                "dictionary: names with several types, such as %r, are left out: %d", unclear[0], len(unclear)
            )

    @property
    def names(self) -> dict[str, str]:
        """The type of each name that is not left out, with single spaces."""
        same = {" ".join(name.split()): self._by_words[_split(name)] for name in self._written}
        return {name: found[0].label for name, found in same.items() if _has_one_type(found)}

    def find(self, text: Segmentation) -> list[Entity]:
        """Matches that do not overlap. The longest wins, and then the first."""
        return [entity for entity, _ in self.find_with_ids(text)]

    def find_with_ids(self, text: Segmentation) -> list[tuple[Entity, str | None]]:
        """``find``, with the id of each match that has just one."""
        joined = _over_full_stops(text)
        matches = {span: self._by_words[_words(text, span)] for span in self._exact(joined)}
        if self._loose:
            openers = set(text.bounds.tolist())
            for span in set(self._loose(joined)) - matches.keys():
                written, opens = _words(text, span), span[0] in openers
                alike = self._by_name.get(name_of_words(written), ())
                matches[span] = self._by_words.get(written) or [
                    entry for entry in alike if self._is_variant(entry.words, written, opens)
                ]
            matches |= self._abbreviations(text, matches)
        found = []
        for first, last in sorted(_longest_first(matches)):
            entries = matches[first, last]
            entity, ids = Entity(int(text.starts[first]), int(text.ends[last]), entries[0].label), _ids(entries)
            found.append((entity, ids.pop() if len(ids) == 1 else None))
        return found

    def _abbreviations(self, text: Segmentation, matches: _Matches) -> _Matches:
        """What the text defines stands for its long form, whatever else the list has under those letters."""
        if not (defined := list(definitions(text))):
            return {}
        first_of = {last: first for first, last in _longest_first(matches)}
        meanings: dict[tuple[str, ...], list[_Entry]] = {}
        for short, (first, last) in defined:
            letters, long_form = _words(text, short), _words(text, (first, last))
            if first_of.get(last, last + 1) <= first:
                meanings[letters] = matches[first_of[last], last]
            elif letters not in meanings and letters in self._by_words:
                meanings[letters] = [entry for entry in self._by_words[letters] if self._may_mean(entry, long_form)]
        return {span: meanings[_words(text, span)] for span in PhraseMatcher(meanings, _exact_key)(text)}

    def _may_mean(self, short: _Entry, long_form: Sequence[str]) -> bool:
        """Not if the list spells it out under its id, and only with other words than the text does."""
        letters = "".join(filter(str.isalnum, "".join(short.words))).lower()
        synonyms = (
            [entry.words for entry in self._by_id[short.id] if len(entry.words) > len(short.words)] if short.id else []
        )
        spelt_out = [set(map(stem, words)) for words in synonyms if long_form_start(words, letters) == 0]
        written = set(map(stem, long_form))
        return not spelt_out or any(2 * len(words & written) >= len(words) for words in spelt_out)

    def _is_variant(self, listed: Sequence[str], written: Sequence[str], opens_sentence: bool) -> bool:
        """Whether two spellings with one ``name_of`` are close enough for a match, which nothing checks afterwards.

        A capital marks a proper name, which is no common word (``SWIFT``) and has no plural (``Williams``).
        """
        listed, written = list(filter(stem, listed)), list(filter(stem, written))
        if list(map(stem, listed)) != list(map(stem, written)) or sum(map(str.isalpha, "".join(listed))) <= 2:
            return False
        loses_capital = len(listed) == 1 and not listed[0].islower() and written[0][opens_sentence:].islower()
        is_acronym = listed[0].isupper() and len(listed[0]) <= _LONGEST_ACRONYM and not self._is_in_capitals
        if loses_capital and (self._is_common(written[0].lower()) if self._is_common else is_acronym):
            return False
        return all(
            caseless(one) == caseless(other) or one.islower() or other.islower() or _is_acronym_s_plural(one, other)
            for one, other in zip(listed, written, strict=True)
        )


def _over_full_stops(text: Segmentation) -> Segmentation:
    """Without the sentence ends at a mark: a name can only match across one if it has the mark too ("Yahoo! Japan")."""
    kept = [bound in (0, text.num_words) or text.words[bound - 1] not in ".!?" for bound in text.bounds.tolist()]
    return replace(text, bounds=text.bounds[kept])


def _is_acronym_s_plural(one: str, other: str) -> bool:
    """Like ``NSAID`` and ``NSAIDs``, in either order."""
    shorter, longer = sorted((one, other), key=len)
    return shorter.isupper() and longer == f"{shorter}s"


def _split(name: str) -> tuple[str, ...]:
    return tuple(map(normalised, words_of(name)))


def _exact_key(word: str) -> str:
    return f"{normalised(word)}\n"


def _words(text: Segmentation, span: tuple[int, int]) -> tuple[str, ...]:
    return tuple(map(normalised, text.words[span[0] : span[1] + 1]))


def _has_one_type(entries: Iterable[_Entry]) -> bool:
    return len({entry.label for entry in entries}) == 1


def _ids(entries: Iterable[_Entry]) -> set[str]:
    return {entry.id for entry in entries if entry.id}


def _longest_first(matches: _Matches) -> Iterator[tuple[int, int]]:
    """Those with one type that overlap none before them."""
    covered: set[int] = set()
    for first, last in sorted(matches, key=lambda span: (span[0] - span[1], span[0])):
        if _has_one_type(matches[first, last]) and covered.isdisjoint(range(first, last + 1)):
            covered.update(range(first, last + 1))
            yield first, last
