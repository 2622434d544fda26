"""What splitting knows of each language: abbreviations from ``yasbd-lib``, function words from ``stopwords``."""

import logging
from functools import cache
from importlib import import_module
from typing import NamedTuple

import regex
import stopwords
from yasbd.rules import get_supported_langs
from yasbd.rules.base import Rules

logger = logging.getLogger(__name__)

_ABBREVIATION_KINDS = ("TITLE", "DOTTED_GEOPOL", "CORP_ENTITY", "REFERENCE", "INLINE_ONLY")
_DOTTED_ORDINALS = ("cs", "da", "de", "eu", "fi", "hu", "lv", "no", "pl", "sk", "sl", "tr")
_ALIASES = {"nb": "no", "nn": "no"}


class Language(NamedTuple):
    """All words are in lower case.

    Attributes:
        function_words: Words that seldom stand inside a name.
        abbreviations: The last run of letters of each abbreviation that takes a full stop.
        dates: Those for months and days. They count only before a number, as many are words too ("sun").
        dotted_ordinals: "9." is how it writes "9th".
    """

    function_words: frozenset[str]
    abbreviations: frozenset[str]
    dates: frozenset[str]
    dotted_ordinals: bool


@cache
def language(code: str) -> Language:
    """The language of a code such as ``de`` or ``pt-BR``. An unknown one has only international abbreviations."""
    code = plain_code(code)
    rules = getattr(import_module(f"yasbd.rules.{code}"), f"{code.title()}Rules") if code in _with_rules() else Rules
    listed = stopwords.get_stopwords(code) if code in stopwords.LANGUAGE_MAPPING else []
    abbreviations = [entry for kind in _ABBREVIATION_KINDS for entry in getattr(rules, f"{kind}_ABBRVS")]
    return Language(
        function_words=frozenset(word.lower() for word in (*listed, *rules.COMMON_SENT_STARTERS) if word),
        abbreviations=frozenset(word for entry in abbreviations for word in regex.findall(r"\w+", entry.lower())[-1:]),
        dates=frozenset(entry.lower() for entry in rules.DATE_ABBRVS),
        dotted_ordinals=code in _DOTTED_ORDINALS,
    )


def known_codes() -> list[str]:
    """The languages that have function words or abbreviations of their own."""
    return sorted({*_with_rules(), *map(plain_code, stopwords.LANGUAGE_MAPPING)})


def warn_if_unknown(code: str) -> None:
    if plain_code(code) not in known_codes():
        logger.warning(
            "language %r is not known, so its abbreviations may end sentences, and its function words become "
            "candidates. The known codes are: %s.",
            code,
            ", ".join(known_codes()),
        )


def plain_code(code: str) -> str:
    """``pt`` for ``pt-BR``."""
    plain = code.strip().lower().replace("_", "-").partition("-")[0]
    return _ALIASES.get(plain, plain)


def _with_rules() -> set[str]:
    return set(get_supported_langs()) - {"auto"}
