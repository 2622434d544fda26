import pytest

from sgtgeo import Document, Entity, SgtgeoError, score
from sgtgeo.corpus.labelled import gold_only
from sgtgeo.metrics import warn_of_unknown_types

DONE = Document("Ada", [Entity(0, 3, "PER")])
HAS_NONE = Document("nobody", [])
TO_DO = Document("Bo", labelled=False)


def test_documents_that_are_not_labelled_are_left_out_and_counted_once(caplog):
    assert list(gold_only([TO_DO, DONE, HAS_NONE, TO_DO], "a.json")) == [DONE, HAS_NONE]
    assert caplog.messages == ["a.json: left out 2 of 4 documents as not labelled."]


def test_it_is_an_error_if_there_are_documents_and_none_is_labelled():
    assert list(gold_only([], "a.json")) == []
    with pytest.raises(SgtgeoError, match=r"a\.json: no document is labelled"):
        list(gold_only([TO_DO], "a.json"))


def test_types_that_a_model_lacks_are_named(caplog):
    report = score([DONE], [DONE])
    warn_of_unknown_types(report, ["PER"])
    warn_of_unknown_types(report, ["ORG"])
    assert caplog.messages == ["types that the model was not trained on count as misses: PER"]


def test_score_leaves_out_and_counts_the_pairs_whose_gold_is_not_labelled(caplog):
    guess = Document("Bo", [Entity(0, 2, "PER")])
    report = score([DONE, TO_DO, Document("Bo", [])], [DONE, guess, guess])
    assert (report.documents, report.predicted, report.correct) == (2, 2, 1)
    assert caplog.messages == ["gold: left out 1 of 3 documents as not labelled."]
    with pytest.raises(SgtgeoError, match="gold: no document is labelled"):
        score([TO_DO], [guess])


def test_a_text_that_nothing_tagged_costs_recall(caplog):
    assert score([DONE, DONE], [DONE, Document("Ada", labelled=False)]).recall == 0.5
    assert "1 of 2 documents are not tagged" in caplog.text
