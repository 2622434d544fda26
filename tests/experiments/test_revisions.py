"""A short run of each part of the model, beside what it gave at that part's revision."""

from itertools import islice

import pytest

import sgtgeo
from experiments.revisions import REVISIONS, revision_of
from sgtgeo import sample
from sgtgeo.settings import Settings
from tests.tiny import SMALL

PAPER = {"preset": "paper", "candidates": "runs", "learning_rate": 2e-3}
# The settings; the revision; and the last epoch's loss, and the sum of the scores that it then gives.
PROBES = [
    ({"graph": "none"}, "scorer 1", (6.617422, 13.81921)),
    ({"graph": "none", **PAPER}, "scorer 1", (8.214348, 2.533943)),
    ({"graph": "none", "refine": "vote"}, "scorer 1, vote 2", (6.617422, 13.85691)),
    ({}, "scorer 1, scores 3", (13.16368, 14.1681)),
    ({"from_vote": True}, "scorer 1, scores 3", (13.16368, 13.8998)),
    (PAPER, "scorer 1, vectors 1", (7.759315, 3.688773)),
]


@pytest.mark.parametrize(("settings", "revision", "expected"), PROBES)
def test_code_that_gives_other_results_has_another_revision(tiny_encoder, settings, revision, expected):
    documents = list(islice(sgtgeo.read(sample.TRAIN), 6))
    settings = SMALL | {"epochs": 3, "calibration": False, "threshold": 0.5} | settings
    tagger = sgtgeo.train(documents[:4], dev=documents[4:5], encoder=tiny_encoder, settings=settings, device="cpu")
    scores = [entity.score for document in tagger.predict(documents, threshold=1e-3) for entity in document.entities]
    found = tagger._model.training["epochs"][-1]["loss"], sum(scores)
    assert revision_of("sgtgeo", Settings(**settings).model_dump()) == revision
    assert found == pytest.approx(expected, rel=3e-5), "Raise the part's number in experiments/revisions.py, and here."


def test_training_on_few_labels_that_gives_other_results_has_another_revision(tiny_encoder):
    documents, settings = islice(sgtgeo.read(sample.TRAIN), 1), SMALL | {"small_data": None, "graph": "none"}
    epochs = sgtgeo.train(documents, encoder=tiny_encoder, settings=settings, device="cpu")._model.training["epochs"]
    found = REVISIONS["small"], len(epochs), epochs[2]["loss"]
    assert found == pytest.approx((2, 5, 5.45723), rel=1e-4), "Raise the number in experiments/revisions.py, and here."


def test_every_part_has_a_probe():
    probed = {part.split()[0] for _, revision, _ in PROBES for part in revision.split(", ")}
    assert probed | {"small"} == REVISIONS.keys()
