"""The scripts, with a real process for each run."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sgtgeo
from experiments import report, run
from experiments.store import PUBLISHED, Store
from tests.tiny import QUICK, corpus

STUDY = """
title = "A <b>small</b> | study"
baseline = "none"
[every]
{settings}
[corpora]
genia = {{}}
[arms]
sparse = {{ refine = "graph" }}
broken = {{ learning_rate = 1e30 }}
none = {{ graph = "none" }}
"""


@pytest.fixture
def command(tmp_path, data, tiny_encoder, capsys):
    settings = QUICK | {"encoder": str(tiny_encoder), "epochs": 6}
    text = STUDY.format(settings="\n".join(f"{name} = {json.dumps(value)}" for name, value in settings.items()))
    (tmp_path / "study.toml").write_text(text)
    shutil.copytree(data, tmp_path / "data")

    def call(*more):
        places = [f"--{name}={tmp_path / name}" for name in ("data", "results", "models")]
        capsys.readouterr()
        status = run.main([str(tmp_path / "study.toml"), *places, *more])
        return status, [line.split("  ")[0] for line in capsys.readouterr().out.splitlines()]

    return call


def test_a_study_goes_on_after_a_failure_skips_what_is_done_and_is_reported(command, tmp_path):
    assert command("--dry-run") == (0, ["to do"] * 3)
    assert not (tmp_path / "results").exists()
    assert command() == (1, ["done", "failed", "done"])
    assert command("--dry-run") == (0, ["finished", "to do", "finished"])

    rows = {row["graph"]: row for row in csv.DictReader((tmp_path / "results/runs.csv").read_text().splitlines())}
    [model] = (tmp_path / "models").glob(f"{rows['sparse']['run']}-*/model")
    f1 = sgtgeo.Tagger.from_pretrained(model).evaluate(corpus(6, seed=2)).f1
    assert float(rows["sparse"]["test_f1"]) == pytest.approx(100 * f1, abs=0.005)
    assert float(rows["sparse"]["edges_a_word"]) > float(rows["none"]["edges_a_word"]) == 0

    assert report.main([str(tmp_path / "study.toml"), "--results", str(tmp_path / "results")]) == 0
    text = (tmp_path / "results/report.md").read_text()
    assert "## A &#60;b&#62;small&#60;/b&#62; &#124; study" in text
    assert "| broken | 0 of 1 |" in text
    assert re.search("Failed: broken, seed 0: .*the loss is not finite", text)
    schedule = [float(rows["sparse"][name]) for name in ("batch_tokens", "learning_rate", "encoder_learning_rate")]
    assert schedule == [96, 1e-2, 1e-3]
    assert f"| {100 * f1:.2f} |" in text
    [figure] = (tmp_path / "results").glob("*.png")
    assert figure.read_bytes().startswith(b"\x89PNG")

    sgtgeo.write(corpus(5), tmp_path / "data/genia/train.jsonl")
    assert command("--dry-run") == (0, ["to do"] * 3)


def test_two_ways_to_tag_share_one_model(command, tmp_path, tiny_encoder):
    arms = "\n".join(f'{name} = {{ system = "{name}" }}' for name in ("sgtgeo", "sgtgeo_vote"))
    every = f"encoder = {json.dumps(str(tiny_encoder))}\nepochs = 1\nsmall_data = false"
    (tmp_path / "study.toml").write_text(f'title = "t"\n[every]\n{every}\n[corpora.genia]\n[arms]\n{arms}')
    assert command() == (0, ["done", "done"])
    rows = list(csv.DictReader((tmp_path / "results/runs.csv").read_text().splitlines()))
    assert [row["system"] for row in rows] == ["sgtgeo", "sgtgeo_vote"]
    assert len(list((tmp_path / "models").iterdir())) == 1


def test_a_run_ends_when_its_script_is_killed(command, tmp_path):
    places = [f"--{name}={tmp_path / name}" for name in ("data", "results", "models")]
    arguments = [sys.executable, "-m", "experiments.run", tmp_path / "study.toml", *places, "--set", "epochs=200"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(arguments, cwd=root, stderr=subprocess.PIPE, text=True) as script:
        try:
            assert any(line.startswith("epoch 1/") for line in script.stderr)
        finally:
            script.kill()
        # The pipe ends once no process holds it.
        assert not any(line.startswith("epoch 100/") for line in script.stderr)


def test_shards_split_the_runs(command):
    sizes = [len(command("--dry-run", "--seeds", "0", "1", "--shard", f"{i}/4")[1]) for i in (1, 2, 3, 4)]
    assert sizes == [2, 2, 1, 1]
    with pytest.raises(SystemExit):
        command("--shard", "0/4")


def test_only_picks_runs_by_their_line(command):
    assert command("--dry-run", "--only", "sparse|none") == (0, ["to do"] * 2)
    assert command("--dry-run", "--only", "^genia.*broken") == (0, ["to do"])
    assert command("--dry-run", "--only", "absent") == (1, [])


def test_a_dry_run_finds_missing_files(command, tmp_path):
    (tmp_path / "data/genia/dev.jsonl").unlink()
    assert command("--dry-run") == (1, ["failed"] * 3)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("encoder={absent}", "encoder '.*absent' can't be loaded"),
        ("context_encoder={absent} context=embedding", "context_encoder '.*absent' can't be loaded"),
        ("parser={absent} candidates=trees", "parser"),
    ],
)
def test_a_dry_run_finds_a_missing_encoder_or_parser(setting, cause, command, tmp_path, capsys):
    changes = [f"--set={one.format(absent=tmp_path / 'absent')}" for one in setting.split()]
    places = [f"--{name}={tmp_path / name}" for name in ("data", "results")]
    assert run.main([str(tmp_path / "study.toml"), *places, "--dry-run", *changes]) == 1
    assert len(re.findall(f"(?m)^failed .*{cause}", capsys.readouterr().out)) == 3
    assert not (tmp_path / "results").exists()


def test_the_published_results_are_left_alone_by_default(data, tmp_path, monkeypatch):
    published = {path: path.read_bytes() for path in PUBLISHED.rglob("*.*")}
    study = str(PUBLISHED.parent / "studies/small/table3.toml")
    monkeypatch.chdir(tmp_path)
    assert run.main([study, "--data", str(data), "--only", "dictionary"]) == report.main([study]) == 0
    assert Store(tmp_path / "runs/results").rows().keys() < Store(PUBLISHED).rows().keys()
    assert "| dictionary matching | 1 of 1 |" in (tmp_path / "runs/results/report.md").read_text()
    assert {path: path.read_bytes() for path in PUBLISHED.rglob("*.*")} == published


OWN_SYSTEM = """
import os, re
from dataclasses import replace
from sgtgeo import Entity

def resolve(values, place):
    return {"name": "Arden", **values}

def train(corpus, settings, folder):
    if os.path.exists(corpus.splits["train"].with_name("crash")):
        os._exit(3)
    folder.write_text(settings["name"])
    return {}

def tag(folder, corpus, documents):
    found = [[Entity(*m.span(), "PLACE") for m in re.finditer(folder.read_text(), d.text)] for d in documents]
    return [replace(document, entities=entities) for document, entities in zip(documents, found)]
"""


def test_a_system_of_one_s_own_runs_over_a_grid_and_a_failure_is_forgotten_once_mended(command, tmp_path, monkeypatch):
    (tmp_path / "one_name.py").write_text(OWN_SYSTEM)
    monkeypatch.syspath_prepend(tmp_path)
    arm = 'mine = { system = "one_name", name = ["Kessel", "went", "("] }'
    (tmp_path / "study.toml").write_text(f'title = "t"\n[corpora.genia]\n[arms]\n{arm}')
    store = Store(tmp_path / "results")
    (tmp_path / "data/genia/crash").touch()
    assert command() == (1, ["failed"] * 3)
    assert list(store.failures().values()) == ["its process ended with status 3."] * 3

    (tmp_path / "data/genia/crash").unlink()
    assert command() == (1, ["done", "done", "failed"])
    precisions = {json.loads(row["settings"])["name"]: row["test_precision"] for row in store.rows().values()}
    assert precisions == {"Kessel": "100.0", "went": "0.0"}
    [cause] = store.failures().values()
    assert "unterminated subpattern" in cause
