import tracemalloc

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.text import SplitBy, segment


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Vell³ and Arden¹²,¹³ met.⁴ In 1999² too", "Vell and Arden met . In 1999 too"),
        ("5 km², Ca²⁺, ³H, 10³, Wu¹", "5 km ² , Ca ² ⁺ , ³ H , 10 ³ , Wu ¹"),
        ("the Mu-\nseum", "the Museum"),
        ("the Mu- \r\n   seum²", "the Museum"),
        ("an un-\nbro-\nken run", "an unbroken run"),
        ("thrombo\u00ad\ncytopenia", "thrombocytopenia"),
        ("for the-\nrapy the", "for therapy the"),
        ("cardio-\nvascular or cardiovascular", "cardiovascular or cardiovascular"),
        ("cocaine-\ninduced", "cocaine - induced"),
        ("iron, iron-\nfree", "iron , iron - free"),
        ("IL-\n2, Anglo-\nSaxon, L-dopa-\nfed", "IL - 2 , Anglo - Saxon , L - dopa - fed"),
        ("then -\nlater", "then - later"),
        ("Mu-\n\nseum", "Mu - seum"),
    ],
)
def test_words(text, words):
    assert segment(Document(text)).words == words.split()


def test_the_model_gets_the_graph_of_the_clean_text(make_builder):
    typeset = "Ida¹ left the Ar-\nden Mu-\nseum.² It was Anglo-\nSaxon."
    clean, graph = map(make_builder(), ["Ida left the Arden Museum. It was Anglo-Saxon.", typeset])
    assert all(torch.equal(graph[key], clean[key]) for key in set(clean.keys()) - {"word_offsets", "num_nodes"})
    spans = [typeset[graph.word_offsets[a, 0] : graph.word_offsets[b, 1]] for a, b in graph.span_words]
    assert {"Ida", "Ar-\nden Mu-\nseum"} <= set(spans)


def test_memory_is_linear_in_the_breaks_of_one_word():
    def peak(count):
        tracemalloc.start()
        words = segment(Document("ab\u00ad\n" * count + "ab")).words
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert words == ["ab" * (count + 1)]
        return most

    peak(1)
    assert peak(4000) < 5 * peak(1000)


def test_boundaries_that_are_given_stand():
    assert segment(Document("Mu-\nseum"), SplitBy(line_breaks="sentence")).words == ["Mu", "-", "seum"]
    assert segment(Document("Mu-\nseum", sentences=[(0, 3), (4, 8)])).words == ["Mu", "-", "seum"]
    assert segment(Document("Vell³", words=[(0, 5)])).words == ["Vell", "³"]


def test_columns_keep_marks_and_hyphens(tmp_path):
    sgtgeo.write([Document("Vell³ Mu-\nseum", [Entity(6, 14, "ORG")])], tmp_path / "out.conll")
    (document,) = sgtgeo.read(tmp_path / "out.conll")
    assert (document.text, [entity.text for entity in document.entities]) == ("Vell ³ Mu - seum", ["Mu - seum"])


@given(st.lists(st.sampled_from([*"-\n .,²\u00ad", "-\n", "ab", "Cde", "\r\n"]), max_size=14).map("".join))
def test_every_letter_is_in_one_word_where_its_offsets_say(text):
    split = segment(Document(text))
    assert [c for c in "".join(split.words) if c.isalpha()] == [c for c in text if c.isalpha()]
    for word, start, end in zip(split.words, split.starts, split.ends, strict=True):
        assert word == text[start:end] or word.replace("\u00ad", "") == "".join(filter(str.isalpha, text[start:end]))
    assert (split.starts[1:] >= split.ends[:-1]).all()
