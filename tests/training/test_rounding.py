import sys
from dataclasses import replace

import pytest
import torch

from sgtgeo import Tagger
from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.storage import loading, saving
from sgtgeo.training.engine.processes import Process
from sgtgeo.training.rounding import check_int8
from tests.tiny import corpus

DEV = corpus(70, seed=2)


@pytest.fixture
def model(tiny_model):
    return loading.load(tiny_model).with_settings({"precision": "auto"})


def checked(model, dev):
    builder = ToSpanGraph(model.subwords, settings=model.settings, labels=model.label_space.labels)
    check_int8(model, dev, builder, Process(torch.device("cpu")))
    assert model.network.encoder.precision == "fp32"
    return model.training.get("int8")


def precision_of(folder, **settings):
    return Tagger.from_pretrained(folder, device="cpu", settings=settings)._model.network.encoder.precision


def test_auto_takes_int8_only_after_the_check_and_with_the_extra(model, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    saving.save(model, tmp_path)
    assert precision_of(tmp_path) == "fp32"
    assert checked(model, DEV) == {"documents": 70, "f1_change": 0, "agreement": 1, "is_safe": True}
    saving.save(model, tmp_path)
    assert "int8 moves F1 by +0.00" in (tmp_path / "README.md").read_text(encoding="utf-8")
    assert (precision_of(tmp_path), precision_of(tmp_path, precision="fp32")) == ("int8", "fp32")
    monkeypatch.setattr("onnxruntime.__version__", "1.9.0")
    assert precision_of(tmp_path) == "fp32"
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert precision_of(tmp_path) == "fp32"


@pytest.mark.parametrize("labels_show_it", [True, False])
@torch.no_grad()
def test_a_model_that_rounding_harms_stays_as_it_is(model, labels_show_it, tmp_path):
    # A channel that is too small to outlast rounding carries a large value, which the bias takes away again.
    layer = model.network.encoder.transformer.encoder.layer[-1]
    layer.intermediate.dense.weight[0], layer.intermediate.dense.bias[0] = 0, 2e-4
    layer.output.dense.weight[:, 0] = 1e5 * torch.linspace(-1, 1, 32)
    layer.output.dense.bias -= 1e-4 * layer.output.dense.weight[:, 0]
    unknown = [replace(d, entities=[replace(e, label=e.label.lower()) for e in d.entities]) for d in DEV]
    result = checked(model, DEV if labels_show_it else unknown)
    assert not result["is_safe"]
    assert (result["f1_change"] < 0) == labels_show_it
    saving.save(model, tmp_path)
    assert precision_of(tmp_path) != "int8"


def test_too_little_text_decides_nothing(model):
    assert checked(model, DEV[:10]) is None
