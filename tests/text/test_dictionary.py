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


@pytest.mark.parametrize(
    ("name", "matches", "others"),
    [
        ("Banks", ["BANKS"], ["bank", "banks", "Bank"]),
        ("Ida Peter", ["IDA PETER", "Ida-Peter"], ["Ida Peters", "IdaPeter"]),
        ("SHARP", ["Sharp"], ["sharp", "sharps"]),
        ("Ibuprofen", ["ibuprofen"], []),
        ("Heart Attack", ["heart attacks"], []),
        ("NSAID", ["NSAIDs"], []),
        ("aid", ["Aid"], ["AIDS"]),
        ("mg", [], ["Mg"]),
        ("atrophy", [], ["a trophy"]),
        ("Velomonas sp. TW4", ["Velomonas sp. TW4"], ["Velomonas. sp. TW4"]),
        ("Go! Ferries", ["GO! FERRIES"], []),
        ("CD4-", ["CD4-"], []),
        ("Holt's café", ["Holt’s cafe\u0301", "HOLT‘S CAFÉ"], ["Holt's cafe"]),
        ("Işık İnşaat", ["IŞIK İNŞAAT", "ışık inşaat"], []),
        ("KX20", ["ＫＸ２０"], ["kx20"]),
    ],
)
def test_which_spellings_match(name, matches, others):
    dictionary = Dictionary([("X", name)], loose=True, is_common=lambda word: word != "ibuprofen")
    text = "We saw " + ", ".join([*others, *matches])
    assert [text[e.start : e.end] for e in dictionary.find(segment(Document(text)))] == matches


def test_an_acronym_is_no_everyday_word_unless_the_list_is_in_capitals():
    def matched(*names):
        dictionary = Dictionary([("X", name) for name in names], loose=True)
        return [entity.start for entity in dictionary.find(segment(Document("a swift fever")))]

    assert (matched("SWIFT", "Fever"), matched("SWIFT", "FEVER")) == ([8], [2, 8])


def test_a_capital_that_only_opens_the_sentence_makes_no_name():
    assert not Dictionary([("X", "SHARP")], loose=True, is_common=bool).find(segment(Document("Sharp words fell.")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rash caused by olvarin (RCO). RCO fades.", [("olvarin", "D1")]),
        ("Take paxolin (PA). PA helps.", [("paxolin", "D2"), ("PA", "D2"), ("PA", "D2")]),
        ("The port authority (PA) met. PA voted.", []),
        ("Pernicious anaemia (PA) is rare.", [("PA", "X1")]),
        ("PA is rare.", [("PA", "X1")]),
        ("A sore throat (ST) is not.", [("ST", "X2")]),
    ],
)
def test_an_abbreviation_means_what_the_text_says(text, expected):
    entries = [("DRUG", "olvarin", "D1"), ("DRUG", "paxolin", "D2"), ("ILL", "ST", "X2")]
    entries += [("ILL", "PA", "X1"), ("ILL", "pernicious anemia", "X1")]
    matches = Dictionary(entries, loose=True).find_with_ids(segment(Document(text)))
    assert [(text[e.start : e.end], id) for e, id in matches] == expected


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
