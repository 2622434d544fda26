"""No command replaces anything unasked, nor ever what it reads."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo.cli import demo
from sgtgeo.drafts import digest
from sgtgeo.formats import reading
from tests.tiny import corpus

WRITERS = [
    "convert gold.jsonl --out",
    "predict {model} gold.jsonl --out",
    "evaluate {model} gold.jsonl --html",
    "score gold.jsonl gold.jsonl --html",
]


@pytest.fixture(autouse=True)
def files(command):
    sgtgeo.write(corpus(4), "gold.jsonl")
    sgtgeo.write(corpus(2), "notes", format="brat")


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("line", WRITERS)
def test_an_existing_file_is_replaced_only_with_the_flag(command, tiny_model, line):
    arguments = [*line.format(model=tiny_model).split(), "result"]
    Path("result").write_text("a week's work")
    status, out, messages = command(*arguments)
    assert (status, out, Path("result").read_text()) == (1, "", "a week's work")
    assert "pass --overwrite" in messages
    assert command(*arguments, "--overwrite")[0] == 0
    assert corpus(1)[0].entities[0].text in Path("result").read_text()


@pytest.mark.parametrize("line", [*WRITERS, "convert gold.jsonl --to brat --out"])
def test_a_file_that_appears_during_the_work_survives_and_so_does_the_result(command, tiny_model, monkeypatch, line):
    arguments = line.format(model=tiny_model).split()
    assert command(*arguments, "expected")[0] == 0

    def read_file(*given, read_file=reading.read_file):
        Path("result").write_text("a week's work")
        return read_file(*given)

    monkeypatch.setattr(reading, "read_file", read_file)
    status, _, messages = command(*arguments, "result")
    assert (status, Path("result").read_text()) == (1, "a week's work")
    [spare] = Path().glob("*-result")
    assert messages.endswith(f"was not replaced. The result is beside it, in {spare}.\n")
    assert digest(spare) == digest(Path("expected"))


@pytest.mark.parametrize("line", ["predict {model} notes --out", "convert link --out", "score notes notes --html"])
def test_a_result_does_not_go_where_it_would_be_read_next_time(command, tiny_model, line):
    arguments = line.format(model=tiny_model).split()
    Path("link").symlink_to("notes")
    before = contents()
    status, _, messages = command(*arguments, "notes/result", "--overwrite")
    assert (status, contents()) == (1, before)
    assert "would be read with it next time" in messages
    assert command(*arguments, "notes/.hidden")[0] == 0


def test_nor_does_the_shell_send_it_there(command, monkeypatch):
    with Path("notes/result.jsonl").open("w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        assert "a file among the inputs" in command("convert", "notes")[2]


@pytest.mark.parametrize(
    "line",
    [
        "convert gold.jsonl --out hard.jsonl",
        "convert gold.jsonl --out soft.jsonl",
        "convert links --out gold.jsonl",
        "convert notes/{name}.txt --to jsonl --out notes/{name}.ann",
        "convert notes/{name}.ann --to jsonl --out notes/{name}.txt",
        "convert notes --to brat --out notes",
        "convert notes/{name}.txt --to brat --out notes",
        "predict model notes/{name}.txt --to jsonl --out notes/{name}.ann",
        "predict model gold.jsonl --out model/sgtgeo.json",
        "predict model gold.jsonl --out model/encoder/config.json",
        "predict model notes --trees gold.jsonl --out gold.jsonl",
        "evaluate model gold.jsonl --html model/README.md",
        "evaluate model notes --seen gold.jsonl --html gold.jsonl",
        "score notes gold.jsonl --html gold.jsonl",
    ],
)
def test_an_input_or_the_model_is_never_replaced(command, tiny_model, line):
    shutil.copytree(tiny_model, "model")
    os.link("gold.jsonl", "hard.jsonl")
    Path("links").mkdir()
    for link in ("soft.jsonl", "links/soft.jsonl"):
        Path(link).symlink_to(Path("gold.jsonl").resolve())
    before = contents()
    status, _, messages = command(*line.format(name=next(Path("notes").glob("*.ann")).stem).split(), "--overwrite")
    assert (status, contents()) == (1, before)
    assert "would replace this input" in messages


def test_the_file_behind_standard_input_is_an_input(command, monkeypatch):
    with Path("gold.jsonl").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "would replace this input" in command("convert", "-", "--out", "gold.jsonl", "--overwrite")[2]


def test_a_brat_folder_is_replaced_whole_and_no_other_folder_is(command):
    arguments = ["convert", "gold.jsonl", "--to", "brat", "--out", "notes"]
    assert "pass --overwrite" in command(*arguments)[2]
    assert command(*arguments, "--overwrite")[0] == 0
    assert [d.text for d in sgtgeo.read("notes")] == [d.text for d in corpus(4)]
    assert sorted(path.name for path in Path().iterdir()) == ["gold.jsonl", "notes"]
    Path("notes/thesis.tex").write_text("mine")
    before = contents()
    assert (command(*arguments, "--overwrite")[0], contents()) == (1, before)


def test_devices_pipes_and_open_files_need_no_flag(command):
    expected = command("convert", "gold.jsonl")[1]
    assert command("convert", "gold.jsonl", "--out", os.devnull)[0] == 0
    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE, text=True) as reader:
        assert command("convert", "gold.jsonl", "--out", "pipe")[0] == 0
        assert reader.stdout.read() == expected
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        assert command("convert", "gold.jsonl", "--out", f"/dev/fd/{log.fileno()}")[0] == 0
    assert Path("log").read_text() == "earlier\n" + expected


def test_train_passes_the_flag_on(command, tiny_model, tiny_encoder):
    shutil.copytree(tiny_model, "model")
    arguments = ["train", "gold.jsonl", "--out", "model", "--encoder", tiny_encoder, "--set", "epochs=1"]
    assert "--overwrite" in command(*arguments)[2]
    assert command(*arguments, "--overwrite", "--device", "cpu")[0] == 0
    assert json.loads(Path("model/sgtgeo.json").read_text())["settings"]["epochs"] == 1


def test_the_demo_runs_twice_and_leaves_another_model_alone(command, tiny_model, tiny_encoder, monkeypatch):
    monkeypatch.setattr(demo, "_ENCODER", tiny_encoder)
    monkeypatch.setattr(demo, "_SETTINGS", {"epochs": 1, "layers": 1})
    first = command("demo", "--device", "cpu")
    shutil.copytree(tiny_model, "mine")
    before = contents()
    assert command("demo", "--device", "cpu")[:2] == (0, first[1])
    status, _, messages = command("demo", "--out", "mine")
    assert (status, contents()) == (1, before)
    assert "--overwrite" in messages
