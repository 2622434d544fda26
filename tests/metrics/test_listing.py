import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo import Document, Entity, SgtgeoError, score
from sgtgeo.metrics import Counts, error_frame, mention_frame
from sgtgeo.metrics.analysis import analyse
from sgtgeo.metrics.listing import error_rows

TEXT = "Ada left the Bank of York. Rome froze. Ada slept."
GOLD = Document(TEXT, [Entity(0, 3, "P"), Entity(13, 25, "O"), Entity(27, 31, "L"), Entity(39, 42, "P")], "a")
PREDICTED = Document(
    TEXT, [Entity(13, 17, "O", score=0.6), Entity(27, 31, "P", score=0.9), Entity(32, 42, "L", score=0.7)]
)


def cells(frame, *columns):
    chosen = frame[list(columns)].astype(object)
    return chosen.where(chosen.notna(), None).values.tolist()


def test_each_error_is_a_row_with_its_sentence():
    frame = error_frame([Document("x", labelled=False), GOLD], [Document("x", [Entity(0, 1, "P")]), PREDICTED])
    assert cells(frame, "kind", "gold", "gold_label", "predicted", "predicted_start", "score", "sentence") == [
        ["missed", "Ada", "P", None, None, None, "Ada left the Bank of York."],
        ["boundary", "Bank of York", "O", "Bank", 13, 0.6, "Ada left the Bank of York."],
        ["type", "Rome", "L", "Rome", 27, 0.9, "Rome froze."],
        ["spurious", None, None, "froze. Ada", 32, 0.7, "Rome froze. Ada slept."],
        ["missed", "Ada", "P", None, None, None, "Ada slept."],
    ]
    assert cells(frame, "document", "id") == [[1, "a"]] * 5
    assert list(error_frame([GOLD], [GOLD]).columns) == list(frame.columns)


mentions = st.lists(
    st.builds(
        lambda start, width, label: Entity(start, start + width, label),
        st.integers(0, 7),
        st.integers(1, 3),
        st.sampled_from("XY"),
    ),
    max_size=6,
)


@given(st.text("aB. \n", min_size=10, max_size=10), mentions, mentions)
def test_the_rows_are_the_errors_that_are_counted(text, gold, predicted):
    sides = [Document(text, gold)], [Document(text, predicted)]
    rows = list(error_rows(*sides))
    assert Counter(row.kind for row in rows) == Counter(vars(score(*sides).errors))
    for row in rows:
        assert all(mention in row.sentence for mention in (row.gold, row.predicted) if mention)
        if row.kind == "boundary":
            assert row.gold_label == row.predicted_label
            assert max(row.gold_start, row.predicted_start) < min(row.gold_end, row.predicted_end)


def test_each_mention_is_a_row_with_its_sentence():
    entity = Entity(16, 21, "L", score=0.5, meta={"concept": "Q1", "label": "a", "meta_label": "b"})
    documents = [Document(""), Document("Am 9. Mai ist's Arden. Gut.", [entity], "d")]
    assert mention_frame(documents, language="de").to_dict("records") == [
        {"document": 1, "id": "d", "start": 16, "end": 21, "label": "L", "mention": "Arden", "score": 0.5}
        | {"sentence": "Am 9. Mai ist's Arden.", "concept": "Q1", "meta_meta_label": "a", "meta_label": "b"}
    ]
    assert list(mention_frame([]).columns) == list(mention_frame([GOLD]).columns)


def test_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(SgtgeoError, match="pip install pandas"):
        mention_frame([GOLD])


def test_the_commonest_errors_and_the_thresholds():
    analysis = analyse(list(error_rows([GOLD], [PREDICTED])), [GOLD], [PREDICTED])
    assert analysis.misses == [("Ada", "P", 2), ("Bank of York", "O", 1), ("Rome", "L", 1)]
    assert analysis.false_finds == [("Bank", "O", 1), ("Rome", "P", 1), ("froze. Ada", "L", 1)]
    assert analysis.confusions == [("L", "P", 1)]
    assert analysis.by_threshold == {
        at: Counts(gold=4, predicted=count, correct=0) for at, count in {0.6: 3, 0.7: 2, 0.8: 1, 0.9: 1}.items()
    }
    assert analyse([], [GOLD], [GOLD]).by_threshold == {}
