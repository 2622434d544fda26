import json
import logging
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import sgtgeo
from sgtgeo import Tagger
from sgtgeo.model.storage.migration import model_weights

PRESETS = ["default", "paper"]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "752d27f", tmp_path / "stored"))


def assert_tags_as_it_did(folder, preset, tolerance=1e-4):
    expected = list(sgtgeo.read(f"{preset}-tagged.jsonl"))
    found = Tagger.from_pretrained(folder, device="cpu").predict([document.text for document in expected])
    assert sum(len(document.entities) for document in expected) > 10
    for now, then in zip(found, expected, strict=True):
        assert [e.key for e in now.entities] == [e.key for e in then.entities]
        assert [e.score for e in now.entities] == pytest.approx([e.score for e in then.entities], abs=tolerance)


def resume(name):
    sgtgeo.train(
        "train.jsonl", dev="dev.jsonl", config=f"{name}.json", out=f"{name}-stopped", resume=True, device="cpu"
    )
    return json.loads(Path(f"{name}-stopped/sgtgeo.json").read_text())


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_opens_whole_and_is_saved_again_without_its_mentions(preset):
    before, weights = json.loads(Path(preset, "sgtgeo.json").read_text()), load_file(f"{preset}/model.safetensors")
    assert_tags_as_it_did(preset, preset)
    Tagger.from_pretrained(preset).save_pretrained(preset)
    assert not Path(preset, "mentions.json").exists()
    assert_tags_as_it_did(preset, preset)
    after = json.loads(Path(preset, "sgtgeo.json").read_text())
    assert after["format_version"] == 4
    before["settings"].pop("twin_dropout")
    assert (before["settings"] | {"encoder": "./bert"}).items() <= after["settings"].items()
    assert before["training"].items() <= after["training"].items()
    assert after["scheme"].pop("layers") == []
    assert all(after[name] == before[name] for name in ("scheme", "calibration", "threshold"))
    saved = load_file(f"{preset}/model.safetensors")
    assert not saved.pop("scorer.node_bias").any()
    contents = [sorted(w.numpy().tobytes() for w in all.values()) for all in (weights, saved)]
    assert contents[0] == contents[1]


def test_a_model_opens_without_its_mentions():
    Path("default/mentions.json").unlink()
    assert_tags_as_it_did("default", "default")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_checkpoint_ends_as_that_release_ended_it(preset, caplog):
    caplog.set_level(logging.INFO, logger="sgtgeo")

    def hold_at_zero(module, name, weight):
        if name == "node_bias":
            weight.register_hook(torch.zeros_like)

    # That release had no such weight to learn.
    with torch.nn.modules.module.register_module_parameter_registration_hook(hold_at_zero):
        epochs = resume(preset)["training"]["epochs"]
    assert "going on from step" in caplog.text
    assert "epoch 9/10" not in caplog.text
    expected = json.loads(Path(preset, "sgtgeo.json").read_text())["training"]["epochs"]
    assert epochs[:-1] == expected[:-1]
    then, now = (
        model_weights(load_file(f"{preset}/model.safetensors")),
        load_file(f"{preset}-stopped/model.safetensors"),
    )
    for name in (name for name in then if preset == "paper" or name.startswith("scorer.")):
        torch.testing.assert_close(now[name], then[name], atol=1e-3, rtol=0)


def test_a_checkpoint_whose_subwords_have_changed_goes_on(caplog):
    caplog.set_level(logging.INFO, logger="sgtgeo")
    assert len(resume("byte-level")["training"]["epochs"]) == 4
    assert "not known that its data was the same" in caplog.text
    assert "epoch 4/4" in caplog.text
    assert "epoch 3/4" not in caplog.text
