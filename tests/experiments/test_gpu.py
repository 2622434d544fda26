"""The GPU command, on a CPU."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch

from experiments.corpora import find_corpus
from experiments.gpu import inputs, merge
from experiments.gpu.agreement import compare_entities, relative_errors
from experiments.gpu.waits import counting_waits
from experiments.store import PUBLISHED, Store
from sgtgeo import Document, Entity, write
from tests.tiny import corpus

ROOT = Path(__file__).parents[2]


def packed(source, target):
    shutil.copytree(source, target)
    for path in [path for path in target.rglob("*") if path.is_file()]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return target


@pytest.fixture(scope="module")
def command(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("gpu")
    (folder / "plain/bc5cdr").mkdir(parents=True)
    for seed, split in enumerate(("train", "dev", "test")):
        write(corpus(24 if split == "train" else 6, seed), folder / f"plain/bc5cdr/{split}.jsonl")
    data = packed(folder / "plain", folder / "data")

    def call(out, *more, encoder=tiny_encoder):
        places = ["--data", data, "--encoder", encoder, "--out", out, "--models", folder / "models"]
        arguments = [sys.executable, "-m", "experiments.gpu", *places, "--device", "cpu", "--minutes", "20", *more]
        # An empty cache, so that only --encoder can answer to MiniLM's name.
        environment = os.environ | {"HF_HUB_CACHE": str(folder / "cache")}
        return subprocess.run(arguments, cwd=ROOT, env=environment, capture_output=True, text=True)

    return call


def tasks(out):
    return json.loads((out / "measurements.json").read_bytes())["tasks"]


@pytest.fixture(scope="module")
def out(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    done = command(folder)
    assert done.returncode == 0, done.stdout + done.stderr + (folder / "log.txt").read_text()
    return folder


def test_every_step_leaves_its_results_in_a_few_files_without_local_paths(out, tiny_encoder):
    found = tasks(out)
    assert {name[0] for name in found} == set("01234")
    assert {task["state"] for task in found.values()} == {"done"}
    assert all(0 < result["d_bias"] < 0.05 for result in found["1 kernels, fused"]["results"])
    assert found["1 model"]["results"][-1]["entities_on_cpu"] > 0
    sparse, full = (found[f"2 layer, {variant}"]["results"] for variant in ("sparse", "full"))
    assert [row["layer"] for row in full] == ["fused", "scatter", "TransformerConv"]
    assert sparse[0]["edges"] < full[0]["edges"] == full[0]["nodes"] ** 2
    assert len({task["results"][1]["words"] for name, task in found.items() if name[0] == "3"}) == 1
    reasons = [result.get("reason", "") for result in found["4 studies"]["results"]]
    assert any(reason.startswith("CORPORA/genia: nothing here") for reason in reasons)

    assert sorted(path.name for path in out.iterdir()) == ["log.txt", "measurements.json", "runs.csv", "runs.zip"]
    assert [row["encoder"] for row in Store(out).rows().values()] == [inputs.ENCODER] * 2
    text = (out / "measurements.json").read_text() + (out / "runs.csv").read_text()
    assert str(tiny_encoder.parent) not in text


def test_it_goes_on_where_it_stopped(out, command, tmp_path):
    again, found = shutil.copytree(out, tmp_path / "out"), tasks(out)
    found["2 layer, same"]["state"] = "unfinished"
    (again / "measurements.json").write_text(json.dumps({"device": "cpu", "tasks": found}))
    ended = [line.split("  ")[2] for line in command(again).stdout.splitlines() if line.startswith("done")]
    assert ended == ["0 machine", "2 layer, same", "4 studies"]
    assert len(tasks(again)["2 layer, same"]["results"]) == 3
    assert Store(again).rows() == Store(out).rows()
    assert "holds results for cpu, not cuda" in command(again, "--device", "cuda").stderr


def test_it_stops_when_its_time_is_up(command, tmp_path):
    done = command(tmp_path, "--minutes", "0.2")
    assert (done.returncode, done.stdout.splitlines()[-1][:11]) == (0, "out of time")
    assert not (tmp_path / "runs.zip").exists()


def test_a_failed_task_is_recorded_and_stops_no_other(command, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder", ignore=shutil.ignore_patterns("*.safetensors"))
    assert command(tmp_path, "--only", "1 model|layer, same", encoder=encoder).returncode == 1
    found = tasks(tmp_path)
    assert [task["state"] for task in found.values()] == ["done", "failed", "done"]
    assert inputs.ENCODER in found["1 model"]["cause"]


def test_its_runs_are_merged_with_their_counts_but_not_beside_those_of_other_files(out, tmp_path, capsys):
    for _ in range(2):
        assert merge.main([str(out), "--results", str(tmp_path / "new")]) == 0
    assert capsys.readouterr().out.count("added") == 2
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
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    with counting_waits(torch.device("cpu")) as waits:
        for count in (9, 2, 7, 2):
            for message in ["something else", *["called a synchronizing CUDA operation"] * count]:
                warnings.warn(message, stacklevel=1)
            optimizer.step()
    assert (waits.in_steps()["count"], waits.in_steps()["steps"]) == (2, {2: 2, 7: 1})
    assert waits.in_all()["count"] == 20


def test_disagreement_shows():
    assert relative_errors({"a": torch.tensor([4.0, 2.0])}, {"a": torch.tensor([4.0, 1.0])}) == {"a": 0.25}
    one, other = (
        Document("a b c", [Entity(0, 1, "X", score=s), Entity(n, n + 1, "X")]) for s, n in ((0.9, 2), (0.7, 4))
    )
    expected = {"entities_on_cpu": 2, "f1_against_cpu": 0.5, "largest_score_difference": 0.2}
    assert compare_entities([one], [other]) == expected
    assert compare_entities([Document("a")], [Document("a")])["f1_against_cpu"] == 0
