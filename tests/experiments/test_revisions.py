"""A short run of each part of the model, beside what it gave at that part's revision."""

import json
from itertools import islice

import pytest

import sgtgeo
from experiments.revisions import REVISIONS, revision_of
from sgtgeo import sample
from sgtgeo.settings import Settings
from tests.tiny import SMALL

PAPER = {"preset": "paper", "candidates": "runs", "learning_rate": 2e-3}
FIXED = SMALL | {"splitting": "coarse", "epochs": 3, "calibration": False, "threshold": 0.5, "span_convolution": False}
FITTED = {"graph": "none", "refine": "none", "calibration": True, "threshold": None}
FEW = {"small_data": None, "graph": "none", "refine": "none", "epochs": 1, "folds": 2, "swapped_copies": 2}
# The settings; the revision; and the last epoch's loss, and the sum of the scores that it then gives.
PROBES = [
    ({"graph": "none", "refine": "none"}, "scorer 1", (6.617422, 13.81921)),
    ({"graph": "none", "refine": "none", **PAPER}, "scorer 1", (8.214348, 2.533943)),
    ({"graph": "none", "refine": "vote"}, "scorer 1, vote 2", (6.617422, 13.85691)),
    ({"refine": "graph"}, "scorer 1, scores 4", (6.617422, 12.23814)),
    (PAPER, "scorer 1, vectors 1", (7.759315, 3.688773)),
    (FITTED, "scorer 1, calibration 1", (6.617422, 12.45595)),
    (FITTED | FEW, "scorer 1, calibration 1, small 5", (19.80446, 6.988969)),
    ({"graph": "none", "refine": "none", "span_convolution": None}, "scorer 1, convolution 1", (6.509196, 13.9011)),
]


@pytest.mark.parametrize(("settings", "revision", "expected"), PROBES, ids=[revision for _, revision, _ in PROBES])
def test_code_that_gives_other_results_has_another_revision(tiny_encoder, tmp_path, settings, revision, expected):
    documents, settings = list(islice(sgtgeo.read(sample.TRAIN), 6)), FIXED | settings
    has_draw = settings["small_data"] is None
    dev, out = None if has_draw else documents[4:5], tmp_path / "model"
    tagger = sgtgeo.train(documents[:4], dev=dev, out=out, encoder=tiny_encoder, settings=settings, device="cpu")
    scores = [entity.score for document in tagger.predict(documents, threshold=1e-3) for entity in document.entities]
    found = json.loads((out / "sgtgeo.json").read_bytes())["training"]["epochs"][-1]["loss"], sum(scores)
    assert revision_of("sgtgeo", Settings(**settings).model_dump(), has_draw) == revision
    assert found == pytest.approx(expected, rel=1e-4), "Raise the part's number in experiments/revisions.py, and here."


def test_every_part_has_a_probe():
    assert {part.split()[0] for _, revision, _ in PROBES for part in revision.split(", ")} == REVISIONS.keys()
