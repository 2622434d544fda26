import json
import logging
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import sgtgeo
from sgtgeo import SgtgeoError, Tagger
from tests.tiny import corpus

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


def resume(name, data="train.jsonl", **options):
    sgtgeo.train(
        data, dev="dev.jsonl", config=f"{name}.json", out=f"{name}-stopped", resume=True, device="cpu", **options
    )
    return json.loads(Path(f"{name}-stopped/sgtgeo.json").read_text())


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_opens_whole_and_is_saved_again_without_its_mentions(preset):
    before, weights = json.loads(Path(preset, "sgtgeo.json").read_text()), load_file(f"{preset}/model.safetensors")
    assert_tags_as_it_did(preset, preset)
    Tagger.from_pretrained(preset).save_pretrained(preset)
    assert not Path(preset, "mentions.json").exists()
    assert_tags_as_it_did(preset, preset)
    before["settings"] |= {"encoder": "./bert", "line_breaks": "space", "refine": None, "from_vote": False}
    before["settings"] |= {"thresholds": None, "small_data": False, "unlabelled_words": 0}
    after = json.loads(Path(preset, "sgtgeo.json").read_text())
    assert after == before | {"format_version": 3, "checksums": after["checksums"]}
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
    assert epochs[-1] == pytest.approx(expected[-1], abs=1e-3)
    assert_tags_as_it_did(f"{preset}-stopped", preset, tolerance=1e-3)


def test_a_checkpoint_whose_subwords_have_changed_goes_on(caplog):
    caplog.set_level(logging.INFO, logger="sgtgeo")
    shutil.move("dev.jsonl", "right.jsonl")
    sgtgeo.write(corpus(6, seed=1), "dev.jsonl")
    with pytest.raises(SgtgeoError, match="digest was"):
        resume("byte-level")
    shutil.move("right.jsonl", "dev.jsonl")
    assert len(resume("byte-level")["training"]["epochs"]) == 4
    assert "epoch 4/4" in caplog.text
    assert "epoch 3/4" not in caplog.text


def test_a_checkpoint_of_data_that_reads_differently_needs_both_flags():
    with pytest.raises(SgtgeoError, match=r"digest was .* pass both flags"):
        resume("default", corpus(9))
    assert len(resume("default", corpus(9), overwrite=True)["training"]["epochs"]) == 10
