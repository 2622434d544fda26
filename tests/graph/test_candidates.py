from hypothesis import given
from hypothesis import strategies as st

from sgtgeo import Document
from tests.graph.strategies import documents, node_texts, spans_of


@given(documents, st.integers(1, 4))
def test_runs_against_brute_force(make_builder, document, limit):
    expected = []
    for number, sentence in enumerate(document.text.split("\n\n")):
        free = [word not in ("of", ",") for word in sentence.split()]
        for start in range(len(free)):
            for end in reversed(range(start, len(free))):
                is_run = not any(free[max(start - 1, 0) : start] + free[end + 1 : end + 2])
                if all(free[start : end + 1]) and (end - start < limit or is_run):
                    expected.append((number, start, end))
    assert [span[:3] for span in spans_of(make_builder(candidate_words=limit)(document), document)] == expected


def test_compounds_and_capitals(make_builder):
    document = Document("The IL-2 in vitamin A, of WHO (on-off), 0.5 mg, Crohn's.")
    assert node_texts(make_builder()(document), document) == [
        *("IL-2", "IL"),
        *("vitamin A", "vitamin", "A"),
        "WHO",
        *("on-off", "on", "off"),
        *("0.5 mg", "0.5", "mg"),
        *("Crohn's", "Crohn"),
    ]


def test_function_words_are_the_language_s(make_builder, caplog):
    document = Document("Die Fähre nach Arden")
    assert node_texts(make_builder(language="de")(document), document) == ["Fähre", "Arden"]
    assert not caplog.text


def test_in_an_unknown_language_only_punctuation_ends_a_run(make_builder, caplog):
    document = Document("in Arden, so")
    assert node_texts(make_builder(language="xx")(document), document) == ["in Arden", "in", "Arden", "so"]
    assert "language 'xx' is not known" in caplog.text
    assert node_texts(make_builder(language="EN-us")(document), document) == ["Arden"]
    document = Document("北京，大")
    assert node_texts(make_builder()(document), document) == ["北京", "北", "京", "大"]


def test_words_in_parts_change_no_node_and_no_twin(make_builder):
    document = Document(
        "NSAIDs cut pERK2 by 40mg, as one NSAID did. The heat shock factor 1 (HSF1) rose, and HSF1 fell"
    )
    fine, coarse = (make_builder(splitting=value)(document) for value in ("fine", "coarse"))
    assert len(fine.word_offsets) == len(coarse.word_offsets) + 6
    assert node_texts(fine, document) == node_texts(coarse, document)
    assert fine.span_phrase.tolist() == coarse.span_phrase.tolist()
