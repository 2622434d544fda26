import json
import subprocess
import sys
from functools import partial

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.cli.report import print_report

GOLD = [
    Document("Ada left Rome.", [Entity(0, 3, "PERSON"), Entity(9, 13, "PLACE")], "a"),
    Document("Oslo froze.", [Entity(0, 4, "PLACE")], "b"),
]
PREDICTED = [Document("Oslo froze.", [Entity(0, 4, "PLACE")], "b"), Document("Ada left Rome.", [], "a")]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sgtgeo.write(GOLD, "gold.jsonl")
    sgtgeo.write(PREDICTED, "predicted.jsonl")


@pytest.fixture
def run(command):
    return partial(command, "score")


def rows(output):
    return [line.split() for line in output.splitlines()]


def test_predictions_in_another_order_are_scored(run):
    status, output, messages = run("gold.jsonl", "predicted.jsonl")
    assert (status, messages) == (0, "")
    assert ["Overall", "100.00", "33.33", "50.00", "3", "1"] in rows(output)
    assert ["PLACE", "100.00", "50.00", "66.67", "2", "1"] in rows(output)
    assert ["missed", "2"] in rows(output)


def test_json_and_a_page_without_torch(tmp_path):
    program = """
import atexit, sys
from sgtgeo.cli import main
atexit.register(lambda: print("torch" in sys.modules, file=sys.stderr))
main(["score", "gold.jsonl", "predicted.jsonl", "--json", "--html", "page.html"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stderr == "False\n"
    assert json.loads(done.stdout)["f1"] == 0.5
    assert "<small>missed PERSON</small>" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_side_with_no_entities_gets_a_warning(run):
    sgtgeo.write([Document(document.text, []) for document in GOLD], "bare.jsonl")
    status, _, messages = run("gold.jsonl", "bare.jsonl")
    assert (status, messages) == (0, "warning: bare.jsonl has no predicted entities, so every score is 0.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gold.jsonl", "short.jsonl"], "gold.jsonl against short.jsonl: there are 2 gold documents and 1"),
        (["gold.jsonl", "changed.jsonl"], "document 2 ('b'): from character 5"),
        (["gold.jsonl", "absent.jsonl"], "absent.jsonl: no such file"),
        (["-", "-"], "only once"),
        (["gold.jsonl", "predicted.jsonl", "--html", "absent/page.html"], "--html"),
        (["gold.jsonl", "predicted.jsonl", "--html", "./gold.jsonl"], "would replace this input"),
    ],
)
def test_a_mistake_gets_one_line(run, arguments, message):
    sgtgeo.write(GOLD[:1], "short.jsonl")
    sgtgeo.write([Document("Oslo thawed.", id="b"), GOLD[0]], "changed.jsonl")
    status, output, messages = run(*arguments)
    assert (status, output, messages.count("\n")) == (1, "", 1)
    assert message in messages


def test_labels_reach_the_terminal_as_text(capsys):
    documents = [Document("a", [Entity(0, 1, "[red]\x1b[2J")])]
    print_report(sgtgeo.score(documents, documents, seen={"a"}), as_json=False)
    names = [row[0] for row in rows(capsys.readouterr().out) if row]
    assert {"[red]\\x1b[2J", "seen"} <= set(names)


def test_gold_spans_with_spaces_around_them_are_trimmed_and_counted(run, tmp_path):
    records = [
        {"text": "Ada left Rome.", "label": [[0, 4, "PERSON"], [8, 13, "PLACE"], [3, 4, "PLACE"]]},
        {"text": "Oslo froze.", "entities": [{"start": 0, "end": 5, "label": "PLACE", "text": "Oslo "}]},
    ]
    (tmp_path / "padded.json").write_text(json.dumps(records))
    _, output, messages = run("padded.json", "gold.jsonl", "--json")
    assert json.loads(output)["f1"] == 1
    assert "3 mentions trimmed of spaces" in messages
    assert "1 mention of nothing but spaces left out" in messages


def test_types_that_differ_only_in_case_are_named(run):
    sgtgeo.write([Document(GOLD[0].text, [Entity(0, 3, "Person")], "a"), GOLD[1]], "other.jsonl")
    assert "'PERSON' and the tagger's 'Person'" in run("gold.jsonl", "other.jsonl")[2]
