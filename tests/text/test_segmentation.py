from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo import Document
from sgtgeo.text import SplitBy, segment
from sgtgeo.text.words import all_words, split_words
from tests.text.splitting import sentences


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("IL-2 (5.5 mg).", "IL - 2 ( 5 . 5 mg ) ."),
        ("snake_case", "snake _ case"),
        ("cafe\u0301 ﬁn İz", "cafe\u0301 ﬁn İz"),
        ("so\u00adft a\u200bb\x00c", "so\u00adft a b c"),
        ("👩‍👩‍👧🇫🇷!", "👩‍👩‍👧 🇫🇷 !"),
        ("在北京的IBM公司", "在 北 京 的 IBM 公 司"),
        ("東京タワーへ", "東 京 タ ワ ー へ"),
        ("서울에서", "서 울 에 서"),
        ("Москва, مَرحبا", "Москва , مَرحبا"),
        ("\u200b \u00ad\r\n", ""),
    ],
)
def test_words(text, words):
    assert segment(Document(text)).words == words.split()


@pytest.mark.parametrize(
    "expected",
    [
        ["It works.", "Does it?", '"Yes!"', "(Really.)", "p53 binds."],
        ["Dr. J. Smith of the U.S. Army saw E. coli, e.g. in Fig. 2, at 5.5 mg."],
        ["She took vitamin D.", "The pain eased."],
        ["Acme Inc. Chair R. De Vries met Mrs. May on Jan. 5 (Berg et al. 2020) in the sun.", "Ida left."],
        ["It poured.[4, 5]", "It stopped."],
        ["A hard-wrapped New\nYork line."],
        ["all in lower case, e.g. this.", "and 5.5 mg more."],
        ["It ended.", "- Next item.", "• And one."],
        ["Он пришёл.", "Она ушла."],
        ["你好。", "再见！"],
        ["هل أنت؟", "نعم.", "شكرا"],
    ],
)
def test_sentences(expected):
    assert sentences(" ".join(expected)) == expected


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \t\n", "\r\r", "\f"])
def test_a_blank_line_ends_a_sentence(gap):
    assert sentences(f"A title{gap}and a body") == ["A title", "and a body"]


def test_a_corpus_s_own_boundaries_stand():
    document = Document("One. Two ab-cd rest", sentences=[(0, 8), (9, 14)], words=[(9, 10), (10, 14)])
    assert sentences(document) == ["One. Two", "ab-cd", "rest"]
    assert segment(document).words == ["One", ".", "Two", "a", "b", "-", "cd", "rest"]


def test_a_long_sentence_is_cut_where_an_entity_is_unlikely():
    assert sentences("a b c d, New York x", max_sentence_words=6) == ["a b c d,", "New York x"]
    assert sentences("a, b c d\nNew, York x", max_sentence_words=7, line_breaks="space") == ["a, b c d", "New, York x"]


def test_compounds_are_the_same_in_raw_and_tokenised_text():
    raw, tokenised = (segment(Document(text)) for text in ("(IL-2), now.", "( IL-2 ) , now ."))
    assert raw.continues_compound.tolist() == tokenised.continues_compound.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


@given(st.text(max_size=80) | st.text("aB. \n-", max_size=80), st.integers(1, 9), st.integers(1, 9))
def test_every_letter_is_in_one_word_of_one_section(text, sentence_words, section_words):
    whole = segment(Document(text), SplitBy(max_sentence_words=sentence_words), as_typeset=True)
    assert [c for word in whole.words for c in word if c.isalnum()] == [c for c in text if c.isalnum()]
    assert all(0 < length <= sentence_words for length in np.diff(whole.bounds))
    sections = list(whole.sections(section_words))
    assert [word for section in sections for word in section.words] == whole.words
    assert sum(section.num_sentences for section in sections) == whole.num_sentences
    assert all(section.num_words <= section_words + sentence_words for section in sections)


@given(st.text(max_size=30) | st.text(st.characters(max_codepoint=127), max_size=30), st.lists(st.integers(0, 30)))
def test_the_fast_split_against_the_plain_one(text, cuts):
    cuts = [cut for cut in cuts if cut <= len(text)]
    expected = [word for piece in pairwise(sorted({0, len(text), *cuts})) for word in split_words(text, *piece)]
    offsets, words = all_words(text, cuts)
    assert list(map(tuple, offsets.tolist())) == expected
    assert words == [text[start:end] for start, end in expected]


def test_a_sentence_ends_where_the_space_after_it_is_missing():
    parts = ["We left Arden.", "Ida Berg stayed till 1999.", "Did she (really)?", "A ship came."]
    assert sentences("".join(parts)) == parts
    whole = "Dr.Berg of St.Louis mailed ida.Berg@arden.org about www.arden.Org and Paint.NET or java.util.List today."
    assert sentences(whole) == [whole]
