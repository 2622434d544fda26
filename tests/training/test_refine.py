"""The second stage, on a corpus in which a mention's type shows only in its twin's sentence."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from sgtgeo.settings import Settings
from sgtgeo.training.calibration import GoldMentions, fit_to
from tests.tiny import QUICK, corpus, marked

SETTINGS = {**QUICK, "context": "none", "epochs": 2, "batch_tokens": 100}
NAMES = ["Anja", "Pell", "Dov", "Arden", "Kessel", "Lindow"]
TELLING = {"PERSON": "[{}]PERSON went.", "PLACE": "It rained in [{}]PLACE."}


def twin_corpus(count, seed):
    """Each document names one person and one place, so only the right twin tells which is which."""
    generator = random.Random(seed)
    documents = []
    for _ in range(count):
        pairs = list(zip(generator.sample(NAMES, 2), TELLING, strict=True))
        sentences = [TELLING[label].format(name) for name, label in pairs]
        sentences += [f"Then [{name}]{label} happened." for name, label in pairs]
        documents.append(marked(" ".join(generator.sample(sentences, 4))))
    return documents


def train(encoder, out=None, **settings):
    data, dev = twin_corpus(120, 0), twin_corpus(60, 1)
    return sgtgeo.train(data, dev=dev, out=out, encoder=encoder, settings=SETTINGS | settings, device="cpu")


def scored(tagger):
    return [(e.key, e.score) for document in tagger.predict(twin_corpus(10, 2)) for e in document.entities]


def recall_where_the_sentence_does_not_tell(tagger):
    gold = twin_corpus(100, 2)
    return np.mean(
        [
            entity.key in [found.key for found in guess.entities]
            for truth, guess in zip(gold, tagger.predict(gold), strict=True)
            for entity in truth.entities
            if truth.text.startswith(" happened", entity.end)
        ]
    )


@pytest.fixture(scope="module")
def folder(tiny_encoder, tmp_path_factory):
    train(tiny_encoder, out := tmp_path_factory.mktemp("refine") / "model")
    return out


def test_identical_edges_tell_the_type_and_nested_ones_do_not(folder, tmp_path):
    assert recall_where_the_sentence_does_not_tell(Tagger.from_pretrained(folder, settings={"refine": "graph"})) > 0.95
    settings = {"freeze_scorer": True, "graph": "nested", "refine": "graph"}
    nested = sgtgeo.train(twin_corpus(60, 3), init=folder, settings=settings, device="cpu")
    assert recall_where_the_sentence_does_not_tell(nested) < 0.7


def test_it_learns_to_go_against_the_vote_where_that_is_wrong(folder):
    def other_way(document):
        swapped = {"PERSON": "PLACE", "PLACE": "PERSON"}
        told = [not document.text.startswith(" happened", e.end) for e in document.entities]
        entities = [
            e if keep else replace(e, label=swapped[e.label]) for e, keep in zip(document.entities, told, strict=True)
        ]
        return replace(document, entities=entities)

    tagger = sgtgeo.train(list(map(other_way, twin_corpus(300, 3))), init=folder, settings={"freeze_scorer": True})
    assert tagger.evaluate(map(other_way, twin_corpus(50, 4))).f1 > 0.95


def test_a_model_takes_each_value_of_refine_as_if_it_had_been_trained_so(folder, tiny_encoder, tmp_path):
    plain = train(tiny_encoder, tmp_path / "plain", graph="none", refine="vote")
    changed = Tagger.from_pretrained(folder, settings={"refine": "vote"}, device="cpu")
    assert scored(changed) == scored(plain) != []
    changed.save_pretrained(tmp_path / "saved")
    assert scored(Tagger.from_pretrained(tmp_path / "saved", device="cpu")) == scored(changed)
    back, graph = (Tagger.from_pretrained(f, settings={"refine": "graph"}) for f in (tmp_path / "saved", folder))
    assert scored(back) == scored(graph) != scored(changed)


def test_the_default_is_what_scored_highest_on_held_out_text(folder):
    record = json.loads((folder / "sgtgeo.json").read_text())["training"]
    f1 = {refine: row["f1"] for refine, row in record["refine"].items()}
    assert list(f1) == ["graph", "vote", "none"]
    assert record["dev"]["f1"] == f1[record["best_refine"]] == max(f1.values()) > f1["none"] + 0.1
    assert scored(Tagger.from_pretrained(folder)) == scored(
        Tagger.from_pretrained(folder, settings={"refine": record["best_refine"]})
    )


def test_a_graph_that_could_not_be_checked_is_not_the_default(folder, tmp_path):
    sgtgeo.train(twin_corpus(1, 5), init=folder, settings={"freeze_scorer": True}, out=tmp_path)
    assert json.loads((tmp_path / "sgtgeo.json").read_text())["training"]["best_refine"] != "graph"


def test_a_graph_that_loses_is_not_the_default(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("sgtgeo.training.refiner._LEARNING_RATE", 50.0)
    tagger = train(tiny_encoder, tmp_path)
    assert scored(tagger) == scored(Tagger.from_pretrained(tmp_path, settings={"refine": "vote"}))


def test_no_reported_score_comes_from_text_that_was_fitted(tiny_encoder, tmp_path):
    """The types are drawn at random for each text, so only what has seen a text can know them."""
    generator = random.Random(0)
    words = list("abcdefghijklmnopqrstuvwx".upper())
    documents = [marked(f"Then [{word}]{generator.choice('AB')} happened.") for word in words]
    settings = QUICK | {
        "small_data": True,
        "swapped_copies": 0,
        "subword_masking": 0,
        "epochs": 30,
        "batch_tokens": 150,
    }
    tagger = sgtgeo.train(documents, out=tmp_path, encoder=tiny_encoder, settings=settings | {"refine": "none"})
    assert tagger.evaluate(documents).f1 > 0.9
    assert (
        max(row["f1"] for row in json.loads((tmp_path / "sgtgeo.json").read_text())["training"]["refine"].values())
        < 0.75
    )


def test_a_part_is_cut_at_the_threshold_that_the_other_parts_give():
    gold = GoldMentions([Document("a b", [Entity(0, 1, "A")])] * 3, ["A"])
    mentions = np.array([[0, 0, 1, 0], [1, 0, 1, 0], [2, 0, 1, 0]])
    fit = fit_to(gold, mentions, np.array([0.9, 0.9, 0.22]), Settings(calibration=False))
    assert (fit.threshold, fit.is_kept.tolist(), fit.counts.correct) == (0.2, [True, True, False], 2)


@pytest.mark.parametrize(
    ("settings", "refine", "message"),
    [
        ({"graph": "none"}, "graph", "no graph layers takes only none or vote"),
        ({"node_features": "vectors"}, "vote", "span vectors takes only graph"),
    ],
)
def test_a_value_of_refine_that_the_model_lacks_is_refused(tiny_encoder, tmp_path, settings, refine, message):
    sgtgeo.train(corpus(4), out=tmp_path / "model", encoder=tiny_encoder, settings=SETTINGS | settings)
    with pytest.raises(SgtgeoError, match=message):
        Tagger.from_pretrained(tmp_path / "model", settings={"refine": refine})


def test_a_threshold_for_one_call(folder):
    tagger, texts = Tagger.from_pretrained(folder, settings={"refine": "none"}), twin_corpus(10, 2)
    strict = Tagger.from_pretrained(folder, settings={"refine": "none", "threshold": 0.9})
    assert tagger.predict(texts, threshold=0.9) == strict.predict(texts) != tagger.predict(texts)
    with pytest.raises(SgtgeoError, match="threshold=2"):
        tagger.predict(texts, threshold=2)


def test_the_limit_on_edges_can_be_changed_for_tagging(folder):
    with pytest.raises(SgtgeoError, match="over max_edges=1"):
        Tagger.from_pretrained(folder, settings={"refine": "graph", "max_edges": 1}).predict(twin_corpus(2, 2))
