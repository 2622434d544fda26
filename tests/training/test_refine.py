"""One trained model, tagging in its three ways."""

import json

import pytest

import sgtgeo
from sgtgeo import SgtgeoError, Tagger
from tests.tiny import QUICK, corpus
from tests.training.test_twins import twin_corpus

SETTINGS = {**QUICK, "context": "none", "epochs": 1, "batch_tokens": 100}


def train(encoder, out=None, **settings):
    data, dev = twin_corpus(200, 0), twin_corpus(20, 1)
    return sgtgeo.train(data, dev=dev, out=out, encoder=encoder, settings=SETTINGS | settings, device="cpu")


def scored(tagger):
    return [(e.key, e.score) for document in tagger.predict(twin_corpus(10, 2)) for e in document.entities]


@pytest.fixture(scope="module")
def folder(tiny_encoder, tmp_path_factory):
    train(tiny_encoder, out := tmp_path_factory.mktemp("refine") / "model")
    return out


@pytest.mark.parametrize("way", ["vote", "none"])
def test_a_changed_model_tags_as_one_that_was_trained_so_without_a_graph(folder, tiny_encoder, way, tmp_path):
    changed = Tagger.from_pretrained(folder, settings={"refine": way}, device="cpu")
    assert scored(changed) == scored(train(tiny_encoder, graph="none", refine=way)) != []
    changed.save_pretrained(tmp_path / "saved")
    assert scored(Tagger.from_pretrained(tmp_path / "saved", device="cpu")) == scored(changed)
    back = Tagger.from_pretrained(tmp_path / "saved", settings={"refine": "graph"}, device="cpu")
    assert scored(back) == scored(Tagger.from_pretrained(folder, device="cpu")) != scored(changed)


def test_each_way_s_dev_score_is_recorded(folder):
    recorded = json.loads((folder / "sgtgeo.json").read_text())["training"]["refine"]
    assert list(recorded) == ["graph", "vote", "none"]
    for way, row in recorded.items():
        assert Tagger.from_pretrained(folder, settings={"refine": way}).evaluate(twin_corpus(20, 1)).f1 == row["f1"]
    assert recorded["vote"]["f1"] > recorded["none"]["f1"]


def test_enough_dev_data_decides_whether_the_graph_starts_from_the_vote(folder, tiny_encoder, tmp_path, monkeypatch):
    def stored(place):
        config = json.loads((place / "sgtgeo.json").read_text())
        return config["settings"]["from_vote"], config["training"]["dev"]["f1"]

    monkeypatch.setattr("sgtgeo.training.ways._ENTITIES_TO_CHOOSE", 50)
    # With nothing hidden and one epoch, the layers have not yet learnt what the vote knows.
    for name, value in {"open": None, "without": False, "with": True}.items():
        train(tiny_encoder, tmp_path / name, from_vote=value, twin_dropout=0, layers=1, score_channels=2)
    assert stored(tmp_path / "open") == stored(tmp_path / "with")
    assert stored(tmp_path / "with")[1] > stored(tmp_path / "without")[1]
    assert Tagger.from_pretrained(tmp_path / "open").evaluate(twin_corpus(20, 1)).f1 == stored(tmp_path / "open")[1]
    assert "| all types |" in (tmp_path / "open/README.md").read_text()
    assert stored(folder)[0] is False


@pytest.mark.parametrize(
    ("settings", "way", "message"),
    [
        ({"graph": "none"}, "graph", "no graph layers takes only none or vote"),
        ({"node_features": "vectors"}, "vote", "span vectors takes only graph"),
    ],
)
def test_a_way_that_the_model_lacks_is_refused(tiny_encoder, tmp_path, settings, way, message):
    sgtgeo.train(corpus(4), out=tmp_path / "model", encoder=tiny_encoder, settings=SETTINGS | settings)
    with pytest.raises(SgtgeoError, match=message):
        Tagger.from_pretrained(tmp_path / "model", settings={"refine": way})


def test_a_threshold_for_one_call(folder):
    tagger, texts = Tagger.from_pretrained(folder), twin_corpus(10, 2)
    strict = Tagger.from_pretrained(folder, settings={"threshold": 0.995})
    assert tagger.predict(texts, threshold=0.995) == strict.predict(texts) != tagger.predict(texts)
    with pytest.raises(SgtgeoError, match="threshold=2"):
        tagger.predict(texts, threshold=2)
