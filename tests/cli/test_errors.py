import csv
import json
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from tests.tiny import corpus

TEXT = "=cmd() <b\x1b> Ada left."
GOLD = [Document(TEXT, [Entity(0, 4, "X"), Entity(12, 15, "PERSON")], f"d{number}") for number in range(20)]
PREDICTED = [Document(TEXT, [Entity(7, 11, "X", score=0.75), Entity(12, 15, "PERSON", score=0.9)], d.id) for d in GOLD]


@pytest.fixture(autouse=True)
def files(command):
    sgtgeo.write([*GOLD, Document("To do.", labelled=False)], "gold.jsonl")
    sgtgeo.write(PREDICTED, "predicted.jsonl")


@pytest.mark.parametrize(("name", "delimiter"), [("errors.csv", ","), ("ERRORS.TSV", "\t")])
def test_the_list_keeps_text_as_text(command, name, delimiter):
    status, out, _ = command("score", "gold.jsonl", "predicted.jsonl", "--errors", name, "--html", "page.html")
    with Path(name).open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert (status, len(rows)) == (0, 40)
    assert [rows[0][key] for key in ("id", "kind", "gold", "sentence")] == ["d0", "missed", "'=cmd", f"'{TEXT}"]
    assert [rows[1][key] for key in ("kind", "gold", "predicted", "score")] == ["spurious", "", "<b\x1b>", "0.75"]
    lines = [line.split() for line in out.splitlines()]
    assert ["<b\\x1b>", "X", "20"] in lines
    assert ["0.8", "100.00", "50.00", "66.67", "40", "20"] in lines
    assert "<td>&lt;b" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--errors gold.jsonl --overwrite", "replace this input"),
        ("--errors errors.xlsx", ".csv, .tsv or .jsonl"),
        ("--errors both --html both", "one file"),
        ("--against other.jsonl --errors other.jsonl --overwrite", "replace this input"),
        ("--against other.jsonl", "gold.jsonl against other.jsonl"),
    ],
)
def test_refusals(command, flags, cause):
    sgtgeo.write(PREDICTED[:3], "other.jsonl")
    status, out, messages = command("score", "gold.jsonl", "predicted.jsonl", *flags.split())
    assert (status, out) == (1, "")
    assert cause in messages


def test_two_predictions_are_compared(command):
    sgtgeo.write([Document("To do."), *reversed(GOLD)], "perfect.jsonl")
    _, out, messages = command("score", "gold.jsonl", "predicted.jsonl", "--against", "perfect.jsonl")
    assert ["Overall", "50.00", "100.00", "-50.00", "-50.00", "to", "-50.00"] in map(str.split, out.splitlines())
    assert "This is worse" in out
    assert messages.count("left out 1 of 21") == 1
    assert "includes 0" in command("score", "gold.jsonl", "predicted.jsonl", "--against", "predicted.jsonl")[1]


def test_evaluate_lists_compares_and_tries_other_thresholds(command, tiny_model, tagger):
    documents = [Document(d.text, d.entities[1:]) for d in corpus(8, seed=5)]
    sgtgeo.write(documents, "test.jsonl")
    sgtgeo.Tagger.from_pretrained(tiny_model, settings={"threshold": 0.9999}).save_pretrained("strict")
    _, out, _ = command("evaluate", tiny_model, "test.jsonl", "--json", "--errors", "e.jsonl", "--against", "strict")
    result = json.loads(out)
    rows = list(map(json.loads, Path("e.jsonl").read_text().splitlines()))
    assert len(rows) == sum(result["errors"].values()) > 0
    assert result["against"]["f1"] == pytest.approx(tagger.evaluate(documents).f1)
    assert result["against"]["other_f1"] == pytest.approx(
        sgtgeo.Tagger.from_pretrained("strict").evaluate(documents).f1
    )
    assert result["against"]["f1"] != result["against"]["other_f1"]
    for row in (result["analysis"]["by_threshold"][end] for end in (0, -1)):
        report = sgtgeo.Tagger.from_pretrained(tiny_model, settings={"threshold": row["threshold"]}).evaluate(documents)
        assert (row["predicted"], row["correct"]) == (report.predicted, report.correct)


@pytest.mark.parametrize("setting", ["threshold=0.9999", "threshold=0.001", "thresholds.PLACE=0.9999"])
def test_listing_the_errors_changes_no_score(command, tiny_model, setting):
    sgtgeo.write(corpus(8, seed=5), "test.jsonl")
    line = ["evaluate", tiny_model, "test.jsonl", "--json", "--set", setting]
    listed = json.loads(command(*line, "--errors", "e.jsonl")[1])
    assert listed.pop("analysis")["by_threshold"]
    assert listed == json.loads(command(*line)[1])
