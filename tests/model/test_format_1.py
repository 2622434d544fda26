"""A stored folder of format 1 must give the same entities in every later version. Never regenerate its files."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import sgtgeo

FIXTURE = Path(__file__).parent / "format_1"


def with_weights(folder):
    """The fixture as a model folder. Its weights are a formula, so only their names and shapes are stored."""
    shutil.copytree(FIXTURE / "model", folder)
    shapes = json.loads((FIXTURE / "shapes.json").read_text())
    weights = {}
    for place, (name, shape) in enumerate(shapes.items()):
        noise = torch.sin(place + torch.arange(math.prod(shape)).double() ** 1.5).float().view(shape)
        is_gain = len(shape) == 1 and name.endswith("weight")
        weights[name] = is_gain + noise * (0.05 if len(shape) == 1 else shape[1] ** -0.5)
    save_file(weights, folder / "model.safetensors")
    return folder


def test_it_gives_the_stored_entities(tmp_path):
    [expected] = sgtgeo.read(FIXTURE / "expected.jsonl")
    [found] = sgtgeo.Tagger.from_pretrained(with_weights(tmp_path / "model"), device="cpu").predict(expected.text)
    assert len(expected.entities) > 5
    assert [entity.key for entity in found.entities] == [entity.key for entity in expected.entities]
    assert [e.score for e in found.entities] == pytest.approx([e.score for e in expected.entities], abs=1e-4)
