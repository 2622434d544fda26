"""What ``splitting=fine`` leaves to the model."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.graph.gold import place_entities
from sgtgeo.text import SplitBy, segment, segment_for_model
from sgtgeo.text.parts import _CUT, parts_of
from tests.corpora import DATA, needs_corpora
from tests.tiny import QUICK, marked, save_encoder

FINE = SplitBy(splitting="fine")


@pytest.mark.parametrize(
    "word",
    [
        *("40|km", "Fe|2|O|3", "h|TERT", "NSAID|s", "DR|A|lberto", "IL|β", "Ruiz|Correo", "anti|viral", "cafe\u0301|X"),
        *("ו|ב|ארדן", "בְּ|אַרְדֶן", "ל|Arden", "و|ب|أردن", "ل|ل|قاهرة", "በ|አዲስ"),
        *("Arden", "NATO", "21st", "McLeod", "antigen", "של", "أردن", "a1" * 30),
    ],
)
def test_parts(word):
    assert "|".join(parts_of(word.replace("|", ""))) == word


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("de", "§ 7 Unterabs. 3 Buchst. A SeeG"),
        ("de", "Vell, Seerecht, Rdnr. 9"),
        ("en", "Ida Berg and Anr. Vs. The Arden Board"),
        ("en", "Vell (Mfrs.) Union"),
        ("en", "77 Cal. Rptr. 3d 12"),
        ("en", "Ardenia lutea subsp. K12"),
        ("en", "St . Arden"),
        ("es", "Ctra. De Arden, km. 9"),
        ("es", "C/. Mayor 19. 4 Izq"),
        ("ru", "мкр. Арден, стр. 5"),
    ],
)
def test_no_list_is_needed_to_keep_a_name_in_one_sentence(code, name):
    document, entities = Document(f"x, {name}, x"), [Entity(3, 3 + len(name), "X")]
    misses = [
        next(place_entities(entities, segment_for_model(document, SplitBy(code, splitting=value)))).miss
        for value in ("fine", "coarse")
    ]
    assert misses == [None, "crosses a sentence boundary"]


@pytest.mark.parametrize(
    "text",
    [
        *("We left Vell. The sea was splendid. Ida came in 1999. Berg did not! Ida left.", "We left Vell.Ida stayed."),
        *("We left Vell.\n\nIda stayed.", "Vell.\tIda", "- Port Vell.\n- Ida Berg."),
    ],
)
def test_no_entity_crosses_a_sure_end(text):
    split = segment_for_model(Document(text), FINE)
    assert split.num_sentences > 1
    assert not split.runs_on.any()


def test_a_corpus_s_own_sentences_are_sure_and_a_passage_is_no_longer_than_a_sentence():
    assert not segment_for_model(Document("Ida. Berg.", sentences=[(0, 4), (5, 10)]), FINE).runs_on.any()
    assert segment_for_model(Document("Ida. " * 5), FINE._replace(max_sentence_words=6)).runs_on.tolist() == [
        0,
        1,
        1,
        0,
        1,
    ]


def test_no_word_that_has_a_cut_is_passed_over():
    for letters in product(["", "a", "B", "1", "anti", "Non", "tumor", "β"], repeat=4):
        assert parts_of(word := "".join(letters)) == tuple(_CUT.split(word))


@given(st.text("aB1בβ  ..\n-\u00ad\u0301²", max_size=60), st.integers(1, 9))
def test_parts_make_up_the_whole_words_in_every_section(text, section_words):
    split = segment_for_model(Document(text), FINE)
    assert split.whole.words == segment(Document(text)).words
    sections = [section.in_parts() for section in split.whole.sections(section_words)]
    assert [word for section in sections for word in section.words] == split.words
    assert [flag for section in sections for flag in section.runs_on] == split.runs_on.tolist()
    for section in sections:
        assert not section.runs_on[0]
        whole = section.whole
        for index, (first, last) in enumerate(section.spans_in_parts(np.arange(whole.num_words)[:, None])):
            own = slice(first, last + 1)
            assert "".join(section.words[own]) == whole.words[index]
            assert (section.starts[first], section.ends[last]) == (whole.starts[index], whole.ends[index])
            assert set(section.word_sentence[own]) == {whole.word_sentence[index]}
            if last > first:
                assert [
                    text[a:b] for a, b in zip(section.starts[own], section.ends[own], strict=True)
                ] == section.words[own]


@needs_corpora
@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("bc5cdr/CDR_DevelopmentSet.PubTator.txt", "en"),
        ("anatem/dev.jsonl", "en"),
        ("materials/dev.jsonl", "en"),
        ("meddocan/dev.jsonl", "es"),
    ],
)
def test_corpora_are_within_reach(path, code):
    splitting = SplitBy(code, splitting="fine")
    documents = sgtgeo.read(DATA / path)
    misses = [placed.miss for d in documents for placed in place_entities(d.entities, segment_for_model(d, splitting))]
    assert sum(miss is not None for miss in misses) < 0.003 * len(misses)


def test_a_model_learns_entities_inside_words_and_across_full_stops(tmp_path):
    names = ["Anja", "Pell", "Kessel", "Dov"]
    documents = [
        marked(f"Then [Abx. {one}]PLACE hired p[{other}]PERSON. The day ended.")
        for one, other in product(names, repeat=2)
    ]
    settings = QUICK | {"encoder": str(save_encoder(tmp_path)), "holdout": 0, "graph": "none"}
    found = sgtgeo.train(documents, settings=settings, device="cpu").predict([d.text for d in documents])
    assert [[e.key for e in d.entities] for d in found] == [[e.key for e in d.entities] for d in documents]
