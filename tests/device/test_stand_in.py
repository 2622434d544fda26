"""The code that a GPU takes, on a stand-in for one: it must agree with the CPU, and seldom make the host wait."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PAPER = {"preset": "paper", "candidates": "runs"}
SCENARIOS = {
    "default": ("bert", {}),
    "context": ("roberta", {"context": "both", "max_tokens": 24}),
    "full": ("bert", {"graph": "full"}),
    "none": ("bert", {"graph": "none"}),
    "fast": ("bert", {"encoder_layers": 0}),
    "paper": ("bert", PAPER),
    "paper, full": ("bert", PAPER | {"graph": "full"}),
    "modernbert": ("modernbert", {}),
    "mpnet": ("mpnet", {}),
}


@pytest.fixture(scope="module")
def played():
    command = [sys.executable, "-m", "tests.device.scenarios"]
    return json.loads(subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True).stdout)


def test_the_stand_in_counts_calls_that_are_known_to_wait(played):
    assert played["known"] == [0, 1, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_step_waits_once_at_most_and_a_batch_of_tagging_four_times(played, name):
    device = played[name]["device"]
    # For an architecture with no fused attention, transformers reads the mask in each call.
    in_encoder = name == "mpnet"
    assert sum(device["step"].values()) <= 1 + in_encoder, device["step"]
    assert 1 <= sum(device["tagging"].values()) <= 4 + in_encoder, device["tagging"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_it_learns_and_finds_what_the_cpu_does(played, name):
    cpu, device = played[name]["cpu"], played[name]["device"]
    assert device["losses"] == pytest.approx(cpu["losses"], rel=1e-3)
    assert np.shape(cpu["scores"]) == (6, 3)
    assert np.array(device["scores"]) == pytest.approx(np.array(cpu["scores"]), rel=1e-2)
    assert bool(device["attended"]) == bool(cpu["attended"]) == (name not in ("paper, full", "none"))
