import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo import Document
from sgtgeo.text import segment
from sgtgeo.text.abbreviations import definitions
from sgtgeo.text.dictionary import Dictionary

ENTRIES = [("DRUG", "nitric oxide"), ("DRUG", "NO"), ("DRUG", "( R)-alpha - amine"), ("ILL", "heart attack")]
phrases = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(tuple)


def found(text, entries=ENTRIES, *, loose):
    return [(text[e.start : e.end], e.label) for e in Dictionary(entries, loose=loose).find(segment(Document(text)))]


@given(st.lists(st.sampled_from("abc"), max_size=12), st.dictionaries(phrases, st.sampled_from("XY"), max_size=5))
def test_the_longest_match_wins_and_then_the_first(words, names):
    free, expected = [True] * len(words), []
    for length in (3, 2, 1):
        for first in range(len(words) - length + 1):
            name = tuple(words[first : first + length])
            if name in names and all(free[first : first + length]):
                free[first : first + length] = [False] * length
                expected.append((2 * first, 2 * (first + length) - 1, names[name]))
    dictionary = Dictionary([(label, " ".join(name)) for name, label in names.items()], loose=False)
    assert [(e.start, e.end, e.label) for e in dictionary.find(segment(Document(" ".join(words))))] == sorted(expected)


@pytest.mark.parametrize(
    ("text", "exact", "only_loose"),
    [
        ("Give (R)-alpha-amine, no NO.", [("(R)-alpha-amine", "DRUG"), ("NO", "DRUG")], []),
        ("NOT a heart.\n\nattack", [], []),
        ("Heart attacks and nitric-oxide", [], [("Heart attacks", "ILL"), ("nitric-oxide", "DRUG")]),
        ("A heart attack (HA). No HA.", [("heart attack", "ILL")], [("HA", "ILL"), ("HA", "ILL")]),
        ("A heart ache (HA).", [], []),
    ],
)
def test_exact_and_loose_matches(text, exact, only_loose):
    assert found(text, loose=False) == exact
    assert found(text, loose=True) == exact + only_loose


def test_a_name_with_two_types_is_left_out_with_a_warning(caplog):
    assert found("cold NO", [*ENTRIES, ("ILL", "cold"), ("WEATHER", "cold")], loose=True) == [("NO", "DRUG")]
    assert "several types, such as 'cold'" in caplog.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We saw atrial fibrillation (AF) twice.", [("AF", "atrial fibrillation")]),
        ("The interleukin-2 (IL-2; n = 3) rose.", [("IL - 2", "interleukin - 2")]),
        ("It rose (P < 0.05) in rats (male) at once (XY).", []),
        ("Atrial fibrillation.\n\n(AF) and (", []),
        ("Atrial fibrillation (AF", []),
        ("( ) ((AF))", []),
    ],
)
def test_definitions(text, expected):
    words = segment(Document(text))
    assert [tuple(" ".join(words.words[a : b + 1]) for a, b in pair) for pair in definitions(words)] == expected
