"""CoNLL with a column of gold tags and a column of predicted ones."""

import io
import json
import random
import sys
from pathlib import Path

import pytest
from seqeval.metrics import f1_score

ROWS = ["Ada B-PER B-PER", "met O O", "Bo B-PER B-LOC", "in O O", "New B-LOC O", "York I-LOC B-LOC"]


@pytest.fixture(autouse=True)
def files(command):
    Path("both.conll").write_text("\n".join(ROWS))
    Path("gold.conll").write_text("\n".join(row.rpartition(" ")[0] for row in ROWS))


def f1(command, *arguments):
    status, out, messages = command("score", *arguments, "--json")
    assert status == 0, messages
    return json.loads(out)["f1"]


@pytest.mark.parametrize("line", ["score gold.conll both.conll", "convert both.conll", "convert wrong.conll"])
def test_the_columns_are_not_merged(command, line):
    Path("wrong.conll").write_text("Ada B-PER O\nmet O B-PER\nBo B-PER O\n")
    status, out, messages = command(*line.split())
    assert (status, out) == (1, "")
    assert "columns 2 and 3 tag the same mentions" in messages
    assert "--tag-column" in messages


def test_the_advised_flag_works_beside_a_gold_file_of_one_column(command):
    assert f1(command, "gold.conll", "both.conll", "--tag-column", 3) == pytest.approx(1 / 3)


def test_one_file_is_scored_by_its_last_two_columns_or_by_two_that_are_named(command):
    assert f1(command, "both.conll") == pytest.approx(1 / 3)
    Path("wide.conll").write_text("Ada B-PER O B-PER\nmet O O O\nBo B-PER O O\n")
    report = json.loads(command("score", "wide.conll", "--tag-column", 4, "--tag-column", 2, "--json")[1])
    assert (report["precision"], report["recall"]) == (0.5, 1)


def test_a_pipe_of_random_tags_is_scored_as_seqeval_does_after_conlleval(command, monkeypatch):
    rng = random.Random(0)
    tags = ["O", "O", "O", "B-A", "I-A", "B-B", "I-B"]
    gold = [rng.choices(tags, k=rng.randint(1, 9)) for _ in range(60)]
    predicted = [[tag if rng.random() < 0.7 else rng.choice(tags) for tag in sentence] for sentence in gold]
    sentences = (
        "".join(f"w NN {g} {p}\n" for g, p in zip(*pair, strict=True)) for pair in zip(gold, predicted, strict=True)
    )
    text = "".join(sentence + rng.choice(["\n", "-X- -X- I-A I-A\n"]) for sentence in sentences)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert f1(command, "-") == pytest.approx(f1_score(gold, predicted))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gold.conll", "the lines have 2 columns"),
        ("chunks.conll", "column 3 holds no entity tags"),
        ("both.conll --tag-column 3", "--tag-column must name both"),
        ("both.conll both.conll --tag-column 3", "against itself"),
        ("a.jsonl", "Give GOLD and PREDICTED"),
    ],
)
def test_a_file_without_both_columns_gets_no_score(command, line, cause):
    Path("chunks.conll").write_text("Ada NNP B-NP B-PER\nran VBD B-VP O\n")
    Path("a.jsonl").write_text('{"text": "a"}')
    status, out, messages = command("score", *line.split())
    assert (status, out, messages.count("\n")) == (1, "", 1)
    assert cause in messages


def test_a_flag_that_hits_the_gold_file_s_chunks_gives_no_score(command):
    Path("gold.conll").write_text("\n".join(" NN B-NP ".join(row.split()[:2]) for row in ROWS))
    status, _, messages = command("score", "gold.conll", "both.conll", "--tag-column", 3)
    assert status == 1
    assert "its types (NP) and the tagger's (LOC, PER)" in messages


def test_types_are_renamed_in_both_columns(command):
    assert f1(command, "both.conll", "--rename-type", "LOC=PER") == pytest.approx(2 / 3)
