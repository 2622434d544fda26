import sys

import pytest
import torch

import sgtgeo
from sgtgeo import SgtgeoError, Tagger
from sgtgeo.model.encoder.int8 import quantize
from tests.tiny import corpus


@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_a_layer_is_off_by_no_more_than_rounding(bias):
    torch.manual_seed(0)
    layers, x = torch.nn.Sequential(torch.nn.Linear(64, 24, bias=bias)), torch.randn(3, 5, 64)
    layers[0].weight[0] = 0
    expected = layers(x)
    quantize(layers)
    assert 0 < (layers(x) - expected).abs().max() < 0.05


def test_it_finds_the_same_entities_and_is_not_saved_with_the_model(tagger, tiny_model, tmp_path):
    quick = Tagger.from_pretrained(tiny_model, settings={"precision": "int8"})
    exact, rounded = ([e for d in t.predict(corpus(10, seed=2)) for e in d.entities] for t in (tagger, quick))
    assert [entity.key for entity in rounded] == [entity.key for entity in exact]
    assert [1 - entity.score for entity in rounded] != pytest.approx([1 - entity.score for entity in exact], rel=1e-3)
    quick.save_pretrained(tmp_path)
    for name in ("model.safetensors", "sgtgeo.json", "README.md"):
        assert (tmp_path / name).read_bytes() == (tiny_model / name).read_bytes()
    again = Tagger.from_pretrained(tmp_path, device="cpu").predict(corpus(10, seed=2))
    assert [entity for document in again for entity in document.entities] == exact


def test_training_refuses_it():
    with pytest.raises(SgtgeoError, match="int8 is for tagging"):
        sgtgeo.train(corpus(4), settings={"precision": "int8"})


def test_without_the_extra_it_says_what_to_install(tiny_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SgtgeoError, match=r"needs onnxruntime.* extra int8"):
        Tagger.from_pretrained(tiny_model, device="cpu", settings={"precision": "int8"})
