import json
import logging
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import sgtgeo
from sgtgeo import Document, SgtgeoError
from sgtgeo.model.encoder.precision import has_bfloat16
from sgtgeo.training.calibration import fit_threshold
from tests.tiny import QUICK, corpus, marked, save_encoder


@pytest.fixture
def train(tiny_encoder):
    def run(data, dev=None, out=None, device="cpu", **values):
        return sgtgeo.train(
            data, dev=dev, out=out, encoder=tiny_encoder, settings=QUICK | values, overwrite=True, device=device
        )

    return run


def record(folder):
    return json.loads((folder / "sgtgeo.json").read_text())["training"]


@pytest.mark.parametrize("values", [{}, {"graph": "full"}, {"precision": "bf16"}], ids=str)
def test_one_seed_gives_one_model(train, tmp_path, values):
    weights = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(corpus(8), out=tmp_path / name, epochs=2, seed=seed, **values)
        weights.append((tmp_path / name / "model.safetensors").read_bytes())
    assert weights[0] == weights[1] != weights[2]


def test_a_graph_of_scores_leaves_the_first_pass_as_it_is_without_one(train, tmp_path):
    for graph in ("sparse", "none"):
        train(corpus(8), out=tmp_path / graph, epochs=1, graph=graph)
    sparse, none = (load_file(tmp_path / graph / "model.safetensors") for graph in ("sparse", "none"))
    assert none.keys() < sparse.keys()
    assert all(torch.equal(sparse[name], weight) for name, weight in none.items())


@pytest.mark.parametrize(("num_gold", "expected"), [(10, 0.75), (1000, 0.5)])
def test_the_threshold_leaves_one_half_only_for_a_clear_gain(num_gold, expected):
    scores = np.array([0.9] * num_gold + [0.72])
    assert fit_threshold(scores, scores > 0.8, num_gold) == expected


def test_a_failed_run_leaves_the_old_model(train, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    with pytest.raises(SgtgeoError, match="the loss is not finite"):
        train(corpus(8), out=folder, learning_rate=1e30)
    assert (folder / "model.safetensors").read_bytes() == (tiny_model / "model.safetensors").read_bytes()


def test_blank_documents_and_unknown_dev_types_are_borne(train, caplog):
    caplog.set_level(logging.INFO, logger="sgtgeo")
    dev = [Document("", []), marked("It [rained]WEATHER.")]
    train([Document(" ", []), Document("of the", []), *corpus(2)], dev, epochs=1, batch_tokens=1)
    assert "dev data: 1 of 1 entities can never be found (of a type that training lacks: 1)" in caplog.text
    assert "epoch 1/1" in caplog.text


@pytest.mark.parametrize(("entities", "is_warned"), [(99, True), (100, False)])
def test_a_small_dev_set_is_pointed_out(train, caplog, entities, is_warned):
    train(corpus(2), [marked("[Anja]PERSON left. " * entities)], epochs=1)
    assert (f"dev data: only {entities} entities" in caplog.text) == is_warned


def test_text_that_may_be_unannotated_is_pointed_out(train, caplog):
    train([*corpus(2), Document("Anja left. " * 30, [], id="todo")], corpus(1, seed=1), epochs=1)
    assert "such as 'todo', are labelled as having no entities" in caplog.text


def test_an_encoder_whose_weights_do_not_match_is_refused(tmp_path):
    weights = save_encoder(tmp_path) / "model.safetensors"
    save_file({f"backbone.{name}": value for name, value in load_file(weights).items()}, weights)
    with pytest.raises(SgtgeoError, match="weights are missing"):
        sgtgeo.train(corpus(4), encoder=tmp_path)


def test_an_encoder_that_fails_in_bfloat16_gets_one_line_or_float32(tmp_path):
    save_encoder(tmp_path)
    config = transformers.DebertaConfig(
        vocab_size=500, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
    )
    transformers.DebertaModel(config).save_pretrained(tmp_path)
    with pytest.raises(SgtgeoError, match="Set precision=fp32"):
        sgtgeo.train(corpus(4), encoder=tmp_path, settings=QUICK | {"precision": "bf16"})
    sgtgeo.train(corpus(4), out=tmp_path / "m", encoder=tmp_path, settings=QUICK | {"precision": "auto", "epochs": 1})
    assert record(tmp_path / "m")["precision"] == "fp32"


@pytest.mark.parametrize(
    ("data", "dev", "message"),
    [
        ([Document("No labels.", [])], None, "training data: no entities"),
        ([], None, "training data: no entities"),
        (corpus(2), [Document("No labels.", [])], "dev data: no entities"),
    ],
)
def test_data_without_entities_is_refused_before_the_encoder_loads(tmp_path, data, dev, message):
    with pytest.raises(SgtgeoError, match=message):
        sgtgeo.train(data, dev=dev, encoder=tmp_path)


def test_one_short_document_cannot_be_split(train):
    with pytest.raises(SgtgeoError, match="pass --dev"):
        train(corpus(1))


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("graph", ["sparse", "full"])
def test_training_on_cuda(train, tmp_path, graph):
    tagger = train(corpus(40), corpus(10, seed=1), tmp_path, "cuda", graph=graph, precision="auto")
    precision = "bf16" if has_bfloat16(torch.device("cuda")) else "fp32"
    assert (record(tmp_path)["device"], record(tmp_path)["precision"]) == ("cuda", precision)
    assert tagger.evaluate(corpus(10, seed=2)).f1 > 0.9


def test_the_best_dev_epoch_is_kept(train, tmp_path):
    # Dev holds only a boundary that training speaks against, so more training makes its score worse.
    dev = [marked("[Mira]PERSON [Holt]PERSON went to [Port]PLACE [Vell]PLACE.")]
    tagger = train(corpus(20), dev, tmp_path, threshold=0.02, calibration=False, graph="none", refine="none")
    scores = [epoch["f1"] for epoch in record(tmp_path)["epochs"]]
    assert scores[-1] < max(scores) == scores[record(tmp_path)["best_epoch"] - 1] == tagger.evaluate(dev).f1
