import json
import logging
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import sgtgeo
from sgtgeo import SgtgeoError
from sgtgeo.training.dev import DevScorer
from sgtgeo.training.engine.learner import Learner
from tests.tiny import QUICK, corpus

SETTINGS = QUICK | {"epochs": 4}
TRAIN, DEV = corpus(30), corpus(5, seed=1)


def progress(checkpoint):
    """From one reading: safetensors opens a path twice, and a running job may replace the file in between."""
    content = checkpoint.read_bytes()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads(header["__metadata__"]["sgtgeo"])["progress"]


def record(folder):
    return json.loads((folder / "sgtgeo.json").read_text())["training"] | {"seconds": None}


@pytest.fixture(scope="module")
def train(tiny_encoder):
    def run(out, data=TRAIN, resume=True, overwrite=False, init=None, **values):
        sgtgeo.train(
            data,
            dev=DEV,
            out=out,
            encoder=None if init else tiny_encoder,
            init=init,
            settings=SETTINGS | values,
            resume=resume,
            overwrite=overwrite,
            device="cpu",
        )
        return out

    return run


@pytest.fixture(scope="module")
def unbroken(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("unbroken") / "model", resume=False)


@pytest.fixture(scope="module")
def stop(tiny_encoder, tmp_path_factory):
    """Starts the command, sends it a signal in its second epoch, and gives the folder that holds what it left."""

    def run(number):
        folder = tmp_path_factory.mktemp("stopped")
        sgtgeo.write(TRAIN, folder / "train.jsonl")
        sgtgeo.write(DEV, folder / "dev.jsonl")
        (folder / "settings.json").write_text(json.dumps(SETTINGS | {"checkpoint_minutes": 0}))
        command = "train train.jsonl --dev dev.jsonl --config settings.json --out model --device cpu --encoder"
        process = subprocess.Popen(
            [sys.executable, "-m", "sgtgeo", *command.split(), tiny_encoder],
            cwd=folder,
            # A shell's background job inherits an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        checkpoint = folder / "model.checkpoint"
        while not (checkpoint.exists() and (state := progress(checkpoint))["history"] and state["epoch_loss"]):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait() != 0
        assert not (folder / "model").exists()
        return folder

    return run


@pytest.fixture(scope="module")
def killed(stop):
    return stop(signal.SIGKILL)


@pytest.fixture
def stopped(killed, tmp_path):
    return shutil.copytree(killed, tmp_path / "run")


def assert_same_model(folder, unbroken):
    assert (folder / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()
    assert record(folder) == record(unbroken)


def test_a_killed_run_ends_as_an_unbroken_one(train, stopped, unbroken, caplog):
    caplog.set_level(logging.INFO, logger="sgtgeo")
    step = progress(stopped / "model.checkpoint")["step"]
    assert_same_model(train(stopped / "model"), unbroken)
    assert f"going on from step {step}" in caplog.text
    assert "epoch 1/4" not in caplog.text
    assert sorted(path.name for path in stopped.iterdir()) == [
        "dev.jsonl",
        "model",
        "model.held-out.json",
        "settings.json",
        "train.jsonl",
    ]


def test_ctrl_c_leaves_a_whole_checkpoint(train, stop, unbroken):
    folder = stop(signal.SIGINT)
    assert progress(folder / "model.checkpoint")["history"]
    assert_same_model(train(folder / "model"), unbroken)


def test_a_full_disk_leaves_the_last_checkpoint(train, stopped, unbroken):
    before = (stopped / "model.checkpoint").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(SgtgeoError, match=r"model.checkpoint: the checkpoint can't be written.*free space"):
            train(stopped / "model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (stopped / "model.checkpoint").read_bytes() == before
    assert not list(stopped.glob(".*"))
    assert_same_model(train(stopped / "model"), unbroken)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"epochs": 5}, "epochs was 4 in that run and is 5 now"), ({"data": corpus(30, seed=5)}, "the data's digest was")],
)
def test_another_run_s_checkpoint_is_refused_and_kept(train, stopped, change, message):
    with pytest.raises(SgtgeoError, match=message):
        train(stopped / "model", **change)
    assert progress(stopped / "model.checkpoint")["step"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-100], "damaged"),
        (lambda content: content.replace(b"weight/scorer.classifier", b"weight/scorer.classifiex"), "damaged"),
        (lambda content: content.replace(rb"format_version\": 3", rb"format_version\": 9"), "Upgrade sgtgeo"),
    ],
)
def test_a_checkpoint_that_cannot_be_read_gets_one_line(train, stopped, spoil, message):
    checkpoint = stopped / "model.checkpoint"
    checkpoint.write_bytes(spoil(checkpoint.read_bytes()))
    with pytest.raises(SgtgeoError, match=f"model.checkpoint: .*{message}"):
        train(stopped / "model")


def test_an_unfinished_run_is_replaced_only_when_asked(train, stopped):
    before = (stopped / "model.checkpoint").read_bytes()
    with pytest.raises(SgtgeoError, match=r"unfinished run.*--resume.*--overwrite"):
        train(stopped / "model", resume=False)
    assert (stopped / "model.checkpoint").read_bytes() == before
    assert len(record(train(stopped / "model", resume=False, overwrite=True, epochs=1))["epochs"]) == 1


def test_with_no_checkpoint_it_starts_from_the_beginning(train, tmp_path, caplog):
    train(tmp_path / "model", epochs=1)
    assert "no checkpoint, so training starts from the beginning" in caplog.text


def test_a_run_keeps_its_schedule_where_the_settings_leave_it_open(train, stopped, unbroken):
    assert_same_model(train(stopped / "model", batch_tokens=None, learning_rate=None, epochs=None), unbroken)


def test_resume_needs_a_folder(train):
    with pytest.raises(SgtgeoError, match="resume needs out"):
        train(None)


def interrupted(monkeypatch, step, action):
    """Makes ``action`` happen in the middle of that step."""
    take = Learner.step

    def taking(self, number, prepared):
        if number == step:
            monkeypatch.undo()
            action()
        return take(self, number, prepared)

    monkeypatch.setattr(Learner, "step", taking)


def crash():
    raise KeyboardInterrupt


def test_sigterm_writes_a_checkpoint_after_the_step_that_it_comes_in(train, unbroken, tmp_path, monkeypatch):
    handler = signal.getsignal(signal.SIGTERM)
    interrupted(monkeypatch, 5, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit) as exit:
        train(tmp_path / "model")
    assert (exit.value.code, progress(tmp_path / "model.checkpoint")["step"]) == (143, 6)
    assert signal.getsignal(signal.SIGTERM) == handler
    assert_same_model(train(tmp_path / "model"), unbroken)


def test_sigterm_does_not_wait_for_the_dev_scores(train, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(DevScorer, "__call__", lambda _: signal.raise_signal(signal.SIGTERM) or pytest.fail("went on"))
    with pytest.raises(SystemExit):
        train(tmp_path / "model")
    monkeypatch.undo()
    assert_same_model(train(tmp_path / "model"), unbroken)


def test_a_second_training_on_the_same_folder_is_refused(train, unbroken, tmp_path, monkeypatch):
    def another():
        with pytest.raises(SgtgeoError, match="another training is writing here"):
            train(tmp_path / "model", overwrite=True, seed=1)

    interrupted(monkeypatch, 0, another)
    assert_same_model(train(tmp_path / "model"), unbroken)


def test_a_model_that_appears_meanwhile_is_not_replaced(train, tiny_model, tmp_path, monkeypatch):
    interrupted(monkeypatch, 0, lambda: shutil.copytree(tiny_model, tmp_path / "model"))
    with pytest.raises(SgtgeoError, match="was not replaced"):
        train(tmp_path / "model", epochs=1)
    assert record(tmp_path / "model") == record(tiny_model)


def test_an_overwrite_that_is_killed_before_its_first_checkpoint_is_not_done(
    train, tiny_model, unbroken, tmp_path, monkeypatch
):
    shutil.copytree(tiny_model, tmp_path / "model")
    interrupted(monkeypatch, 0, crash)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model", resume=False, overwrite=True)
    assert_same_model(train(tmp_path / "model"), unbroken)
    assert {path.name for path in tmp_path.iterdir()} == {"model", "model.held-out.json"}


def test_another_init_is_refused(train, tiny_model, unbroken, tmp_path, monkeypatch):
    interrupted(monkeypatch, 2, crash)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model", init=tiny_model, checkpoint_minutes=0)
    with pytest.raises(SgtgeoError, match="the model of --init was"):
        train(tmp_path / "model", init=unbroken)


def test_a_run_that_is_stopped_in_a_fold_does_not_train_the_earlier_scorers_again(train, tmp_path, monkeypatch):
    take, steps, values = Learner.step, [], {"epochs": 1, "folds": 2}
    monkeypatch.setattr(
        Learner, "step", lambda self, n, p: crash() if steps.append(n) or steps.count(0) == 3 else take(self, n, p)
    )
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model", **values)
    assert {path.name for path in tmp_path.iterdir()} == {"model.fold-1.checkpoint", "model.fold-2.checkpoint"}
    train(tmp_path / "model", **values)
    assert steps.count(0) == 4
    assert_same_model(tmp_path / "model", train(tmp_path / "whole", **values))


def test_an_overwrite_that_was_refused_does_not_let_a_later_resume_replace_the_model(train, tiny_model, tmp_path):
    shutil.copytree(tiny_model, tmp_path / "model")
    with pytest.raises(SgtgeoError, match="no entities"):
        train(tmp_path / "model", data=[], resume=False, overwrite=True)
    assert record(train(tmp_path / "model")) == record(tiny_model)


def test_a_graph_that_is_refused_for_its_size_does_not_cost_the_scorer(train, tmp_path, monkeypatch):
    with pytest.raises(SgtgeoError, match="over max_edges"):
        train(tmp_path / "model", epochs=1, graph="full", max_edges=1)
    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("it was trained again"))
    assert record(train(tmp_path / "model", epochs=1))["dev"]["documents"] == len(DEV)
