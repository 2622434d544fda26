"""The GPU command, on a CPU."""

import gzip
import json
import math
import os
import re
import shutil
import subprocess
import sys
import warnings
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
import torch

from experiments.corpora import find_corpus
from experiments.gpu import inputs, merge, steps, studies
from experiments.gpu.agreement import compare_entities, relative_errors
from experiments.gpu.journal import Journal
from experiments.gpu.task import Setup
from experiments.gpu.waits import counting_waits
from experiments.processes import Ended, Launcher
from experiments.store import PUBLISHED, Store
from sgtgeo import Document, Entity, SgtgeoError, write
from tests.tiny import corpus

ROOT = Path(__file__).parents[2]
LACKING = (
    *("matplotlib", "fastapi", "starlette", "uvicorn", "ray", "spacy", "benepar", "onnx", "onnxruntime", "datasets"),
    *("sentencepiece", "google.protobuf", "tensorboard", "torch_scatter", "seqeval", "jsonschema", "xdist", "pynvml"),
    *("linkify_it", "phonenumbers", "stdnum"),
)


def packed(source, target):
    shutil.copytree(source, target)
    for path in [path for path in target.rglob("*") if path.is_file()]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return target


@pytest.fixture(scope="module")
def on_the_node(tmp_path_factory):
    """The environment in which Python, and any that it starts, lacks the packages that a GPU node may lack."""
    folder = tmp_path_factory.mktemp("node")
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({LACKING}))")
    return {"PYTHONPATH": str(folder)}


def test_the_cuda_tests_are_collected_without_the_extras(on_the_node):
    arguments = [sys.executable, "-m", "pytest", "-m", "cuda", "--collect-only", "-q", "-p", "no:cacheprovider"]
    environment = os.environ | on_the_node | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(arguments, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert {"tests/nn/kernels/test_gpu.py", "tests/training/test_train.py"} <= set(re.findall("(.*)::", done.stdout))


@pytest.fixture(scope="module")
def command(tmp_path_factory, tiny_encoder, data, on_the_node):
    folder = tmp_path_factory.mktemp("gpu")
    (folder / "plain/bc5cdr").mkdir(parents=True)
    for seed, split in enumerate(("train", "dev", "test")):
        write(corpus(24 if split == "train" else 6, seed), folder / f"plain/bc5cdr/{split}.jsonl")
    shutil.copytree(data / "bc5cdr/dictionary", folder / "plain/bc5cdr/dictionary")
    zipped = packed(folder / "plain", folder / "data")

    def call(out, *more, encoder=tiny_encoder):
        places = ["--data", zipped, "--encoder", encoder, "--out", out, "--models", folder / "models"]
        arguments = [sys.executable, "-m", "experiments.gpu", *places, "--device", "cpu", "--minutes", "20", *more]
        # An empty cache, so that only --encoder can answer to MiniLM's name.
        environment = os.environ | {"HF_HUB_CACHE": str(folder / "cache")} | on_the_node
        return subprocess.run(arguments, cwd=ROOT, env=environment, capture_output=True, text=True)

    return call


def tasks(out):
    return json.loads((out / "measurements.json").read_bytes())["tasks"]


@pytest.fixture(scope="module")
def out(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    done = command(folder, "--only", "fused|model|sparse|sgtgeo, base|classifier, MiniLM|studies")
    assert done.returncode == 0, done.stdout + done.stderr + (folder / "log.txt").read_text()
    return folder


def test_every_step_leaves_its_results_in_a_few_files_without_local_paths(out, tiny_encoder):
    found = tasks(out)
    assert {name[0] for name in found} == set("01234")
    assert {task["state"] for task in found.values()} == {"done"}
    assert all(0 < result["d_bias"] < 0.05 for result in found["1 kernels, fused"]["results"])
    agreeing = {result["refine"] for result in found["1 model"]["results"] if result.get("f1_against_cpu") == 1}
    assert agreeing == {"none", "vote", "graph"}
    assert [row["layer"] for row in found["2 layer, sparse"]["results"]] == ["fused", "scatter", "TransformerConv"]
    tagging = [result for name, task in found.items() if name[0] == "3" for result in task["results"][1:]]
    assert [result.get("refine") for result in tagging] == ["graph", "none", None]
    assert len({result["words"] for result in tagging}) == 1
    reasons = [result.get("reason", "") for result in found["4 studies"]["results"]]
    assert any(reason.startswith("CORPORA/genia: nothing here") for reason in reasons)

    names = ["first_passes.zip", "log.txt", "measurements.json", "runs.csv", "runs.zip"]
    assert sorted(path.name for path in out.iterdir()) == names
    with ZipFile(out / "first_passes.zip") as archive:
        assert archive.namelist() == [f"bc5cdr.{split}.npz.xz" for split in ("dev", "test", "train")]
    rows = Store(out).rows().values()
    assert [(row["encoder"], row["preset"], row["context"]) for row in rows] == [(inputs.ENCODER, "paper", "both")] * 3
    text = (out / "measurements.json").read_text() + (out / "runs.csv").read_text()
    assert str(tiny_encoder.parent) not in text


def test_it_goes_on_where_it_stopped_and_a_failed_task_stops_no_other(out, command, tiny_encoder, tmp_path):
    again, found = shutil.copytree(out, tmp_path / "out"), tasks(out)
    found["1 model"]["state"] = "unfinished"
    (again / "measurements.json").write_text(json.dumps({"device": "cpu", "tasks": found}))
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder", ignore=shutil.ignore_patterns("*.safetensors"))
    done = command(again, "--only", "fused|model|same|first pass of bc5cdr", encoder=encoder)
    ended = re.findall(r"(?m)^(done|failed) +(.*?)(?:  |: )", done.stdout)
    assert (done.returncode, ended) == (1, [("done", "0 machine"), ("failed", "1 model"), ("done", "2 layer, same")])
    assert inputs.ENCODER in tasks(again)["1 model"]["cause"]
    assert Store(again).rows() == Store(out).rows()
    with ZipFile(out / "first_passes.zip") as before, ZipFile(again / "first_passes.zip") as after:
        assert list(map(after.read, after.namelist())) == list(map(before.read, before.namelist()))
    with pytest.raises(SgtgeoError, match="holds results for cpu, not cuda"):
        Journal(again, tmp_path, "cuda", {})


def test_it_stops_when_its_time_is_up(command, tmp_path):
    done = command(tmp_path, "--minutes", "0.1")
    assert (done.returncode, done.stdout.splitlines()[-1][:11]) == (0, "out of time")
    assert not (tmp_path / "runs.zip").exists()


def test_measurements_leave_the_studies_two_thirds_of_every_job(tmp_path, monkeypatch):
    """With a clock and processes that are played, so that each measurement takes 100 of a job's 540 seconds."""
    clock, begun = SimpleNamespace(now=0), []

    def play(self, jobs, at_once=1, limit=math.inf):
        for job in jobs:
            begun.append((job.name, clock.now))
            seconds = 100 if job.name[0] in "123" else 0
            clock.now += min(seconds, limit)
            yield job, {"machine": "m"}
            yield job, Ended("it was stopped" if seconds > limit else None, seconds)

    monkeypatch.setattr(Launcher, "run", play)
    monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=lambda: clock.now))
    options = SimpleNamespace(only=re.compile("^1|studies"), studies=[], at_once=1, commit="c")
    journal = Journal(tmp_path, tmp_path / "scratch", "cuda", {})
    steps.Steps(Setup(tmp_path, tmp_path, "cuda"), journal, options).run(deadline=540)
    assert begun[1:] == [
        *(("1 kernels, triton", 0), ("1 kernels, scatter", 100), ("4 studies", 180)),
        *(("1 kernels, scatter", 180), ("1 model", 280)),
    ]
    assert not journal.failed


def test_the_paper_s_graph_with_context_is_trained_first_and_then_the_first_passes(data, tiny_encoder, monkeypatch):
    monkeypatch.setattr(studies, "ENCODER", str(tiny_encoder))
    monkeypatch.setattr(studies, "_MINILM", {})
    monkeypatch.setattr(studies, "missing", lambda *_: None)
    monkeypatch.setattr(studies, "_QUEUE", studies._QUEUE[:2])
    planned = studies.plan(Setup(data, data, "cuda"), Store(data / "absent"), [], True, ["genia", "bc5cdr"])
    kinds = [
        (entry.runs[0].settings.get("preset"), entry.runs[0].settings.get("context")) if entry.runs else entry.name
        for entry in planned
    ]
    assert [kind for kind, _ in groupby(kinds)][:4] == [("paper", "both"), "genia", "bc5cdr", ("default", "auto")]


def test_its_runs_are_merged_with_their_counts_but_not_beside_those_of_other_files(out, tmp_path, capsys):
    for _ in range(2):
        assert merge.main([str(out), "--results", str(tmp_path / "new")]) == 0
    assert capsys.readouterr().out.count("added") == 3
    store = Store(tmp_path / "new")
    assert store.rows() == Store(out).rows()
    assert all(gzip.decompress(store.documents(run).read_bytes()).count(b"\ndev,") == 6 for run in store.rows())

    published = shutil.copytree(PUBLISHED, tmp_path / "published")
    assert merge.main([str(out), "--results", str(published)]) == 1
    assert Store(published).rows() == Store(PUBLISHED).rows()


def test_gzipped_corpora_get_the_digests_of_the_plain_ones(data, tmp_path):
    inputs.unpack(packed(data, tmp_path / "packed"), tmp_path / "unpacked")
    plain, unpacked = (
        find_corpus(root, "genia", trees=True, dictionary=True) for root in (data, tmp_path / "unpacked")
    )
    assert unpacked.digest() == plain.digest()


def test_waits_are_counted_for_each_step():
    optimizer, of_refiner = (torch.optim.SGD([torch.zeros(1, requires_grad=True)]) for _ in range(2))
    with counting_waits(torch.device("cpu")) as waits:
        for count in (9, 2, 7, 2):
            for message in ["something else", *["called a synchronizing CUDA operation"] * count]:
                warnings.warn(message, stacklevel=1)
            optimizer.step()
        for _ in range(5):
            of_refiner.step()
    assert (waits.in_steps()["count"], waits.in_steps()["steps"]) == (2, {2: 2, 7: 1})
    assert waits.in_all()["count"] == 20


def test_disagreement_shows():
    assert relative_errors({"a": torch.tensor([4.0, 2.0])}, {"a": torch.tensor([4.0, 1.0])}) == {"a": 0.25}
    one, other = (
        Document("a b c", [Entity(0, 1, "X", score=s), Entity(n, n + 1, "X")]) for s, n in ((0.9, 2), (0.7, 4))
    )
    expected = {"entities_on_cpu": 2, "f1_against_cpu": 0.5, "largest_score_difference": 0.2}
    assert compare_entities([one], [other]) == expected
    assert compare_entities([Document("a", [])], [Document("a", [])])["f1_against_cpu"] == 0
