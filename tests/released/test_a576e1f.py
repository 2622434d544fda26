import json
import logging
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import sgtgeo
from sgtgeo import Tagger


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "a576e1f", tmp_path / "stored"))


def assert_tags_as_it_did(folder, name, **settings):
    expected = list(sgtgeo.read(f"{name}-tagged.jsonl"))
    found = Tagger.from_pretrained(folder, device="cpu", settings=settings).predict([d.text for d in expected])
    assert sum(len(document.entities) for document in expected) > 10
    for now, then in zip(found, expected, strict=True):
        assert [e.key for e in now.entities] == [e.key for e in then.entities]
        assert [e.score for e in now.entities] == pytest.approx([e.score for e in then.entities], abs=1e-4)


@pytest.mark.parametrize("name", ["default", "from-vote", "paper", "few"])
def test_a_model_finds_what_it_found_also_when_saved_again(name):
    assert_tags_as_it_did(name, name)
    Tagger.from_pretrained(name).save_pretrained("again")
    assert_tags_as_it_did("again", name)


@pytest.mark.parametrize("refine", ["vote", "none"])
def test_a_model_keeps_what_it_fitted_for_each_value_of_refine(refine):
    assert_tags_as_it_did("default", f"default-{refine}", refine=refine)


@pytest.mark.parametrize(
    ("name", "options"),
    [("default", {"dev": "dev.jsonl"}), ("paper", {"dev": "dev.jsonl"}), ("few", {"unlabelled": "bare.jsonl"})],
)
def test_a_checkpoint_ends_with_the_scorer_that_the_release_ended_with(name, options, caplog):
    caplog.set_level(logging.INFO, logger="sgtgeo")
    settings = {key: value for key, value in json.loads(Path(f"{name}.json").read_text()).items() if key != "from_vote"}
    sgtgeo.train(
        "train.jsonl", settings=settings | {"folds": 0}, out=f"{name}-stopped", resume=True, device="cpu", **options
    )
    assert "going on from step" in caplog.text
    then, now = (json.loads(Path(f, "sgtgeo.json").read_text())["training"] for f in (name, f"{name}-stopped"))
    assert now["epochs"][:-1] == then["epochs"][:-1]
    then, now = (load_file(f"{folder}/model.safetensors") for folder in (name, f"{name}-stopped"))
    for weight in (weight for weight in then if weight.startswith("scorer.")):
        torch.testing.assert_close(now[weight], then[weight], atol=1e-3, rtol=0)
