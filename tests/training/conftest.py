import json
import logging

import pytest

import sgtgeo
from tests.tiny import QUICK

FEW = QUICK | {"small_data": None, "swapped_copies": 0, "folds": 0}
# What a run with --init may set.
ONWARDS = {
    name: FEW[name] for name in ("epochs", "batch_tokens", "learning_rate", "precision", "swapped_copies", "folds")
}


@pytest.fixture
def train_few(tiny_encoder, tmp_path, caplog):
    """Trains with the preset for few labels, but quickly. Gives the tagger and its record."""
    caplog.set_level(logging.INFO, logger="sgtgeo")

    def run(data, settings=None, out="model", **options):
        usual = ONWARDS if options.get("init") else FEW | {"encoder": str(tiny_encoder)}
        tagger = sgtgeo.train(data, out=tmp_path / out, settings=usual | (settings or {}), device="cpu", **options)
        return tagger, json.loads((tmp_path / out / "sgtgeo.json").read_text())["training"]

    return run
