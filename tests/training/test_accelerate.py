"""Accelerate's state is shared by the whole program, which may use it for other models too."""

import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from safetensors.torch import load_file

import sgtgeo
from tests.tiny import SMALL, corpus


@pytest.fixture
def train(tiny_encoder, tmp_path):
    def weights(name="model"):
        settings = SMALL | {"epochs": 1}
        sgtgeo.train(
            corpus(4), dev=corpus(2, seed=1), out=tmp_path / name, encoder=tiny_encoder, settings=settings, device="cpu"
        )
        return load_file(tmp_path / name / "model.safetensors")

    AcceleratorState._reset_state(reset_partial_state=True)
    yield weights
    AcceleratorState._reset_state(reset_partial_state=True)


def test_training_and_another_model_s_accelerator_leave_each_other_alone(train, monkeypatch):
    before = train("before")
    monkeypatch.setenv("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "1000")
    other = Accelerator(cpu=True, mixed_precision="bf16")
    torch.testing.assert_close(train("after"), before, atol=0, rtol=0)
    assert other.mixed_precision == "bf16"


@pytest.mark.parametrize("kind", ["DEEPSPEED", "FSDP", "MEGATRON_LM"])
def test_a_sharded_launch_is_refused(train, monkeypatch, kind):
    monkeypatch.setenv(f"ACCELERATE_USE_{kind}", "true")
    with pytest.raises(sgtgeo.SgtgeoError, match=f"under {kind} is not supported"):
        train()
