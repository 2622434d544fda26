"""A text that nobody has annotated is not a text without entities."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from tests.formats.samples import json_lines
from tests.tiny import corpus

DONE, TO_DO = corpus(6), corpus(12, seed=5)


def result(document):
    return [{"value": {"start": e.start, "end": e.end, "labels": [e.label]}} for e in document.entities]


def task(document, **fields):
    return {"data": {"text": document.text}, **fields}


@pytest.fixture(autouse=True)
def export(command):
    tasks = [task(d, annotations=[]) for d in TO_DO] + [task(d, annotations=[{"result": result(d)}]) for d in DONE]
    Path("export.json").write_text(json.dumps(tasks))


def scores(command, *arguments):
    status, out, messages = command(*arguments, "--json")
    assert status == 0, messages
    return json.loads(out)


def test_evaluate_leaves_out_and_counts_the_tasks_to_do(command, tiny_model, tagger):
    _, out, messages = command("evaluate", tiny_model, "export.json", "--json", "--html", "page.html")
    assert json.loads(out) == sgtgeo.score(DONE, tagger.predict(DONE)).to_dict()
    assert messages == "warning: export.json: left out 12 of 18 documents as not labelled.\n"
    assert Path("page.html").read_text().count("<article") == 6


@pytest.mark.parametrize("predicted", [DONE, DONE + TO_DO])
def test_score_takes_predictions_for_all_texts_or_for_the_labelled_ones(command, predicted):
    sgtgeo.write(predicted, "predicted.jsonl")
    _, out, messages = command("score", "export.json", "predicted.jsonl", "--json")
    assert (json.loads(out)["f1"], json.loads(out)["documents"]) == (1, 6)
    assert messages == "warning: export.json: left out 12 of 18 documents as not labelled.\n"


def test_a_page_says_which_is_which(command):
    sgtgeo.write([Document("a", labelled=False), Document("b", [])], "in.jsonl")
    articles = command("convert", "in.jsonl", "--to", "html")[1].split("<article")[1:]
    assert [("not labelled" in text, "no entities" in text) for text in articles] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate {model} note.txt", "note.txt: no document is labelled"),
        ("evaluate {model} gold.jsonl --seen note.txt", "note.txt: no document is labelled"),
        ("score note.txt gold.jsonl", "note.txt: no document is labelled"),
        ("score gold.jsonl note.txt", "note.txt: no document is tagged"),
        ("score none.jsonl gold.jsonl", "none.jsonl: no entities to score against"),
    ],
)
def test_with_none_labelled_it_is_an_error(command, tiny_model, arguments, message):
    Path("note.txt").write_text("Ada")
    sgtgeo.write([Document("Ada", [Entity(0, 3, "P")])], "gold.jsonl")
    sgtgeo.write([Document("Ada", [])], "none.jsonl")
    status, out, messages = command(*arguments.format(model=tiny_model).split())
    assert (status, out) == (1, "")
    assert message in messages


@pytest.mark.parametrize("format", ["jsonl", "csv", "doccano", "prodigy", "label-studio"])
def test_what_review_writes_counts_once_it_is_checked(command, tiny_model, format):
    sgtgeo.write([Document(document.text) for document in TO_DO], "bare.jsonl")
    assert command("review", tiny_model, "bare.jsonl", "--top", 3, "--to", format, "--out", "next")[0] == 0
    status, _, messages = command("evaluate", tiny_model, "next")
    assert (status, "next: this is a model's output" in messages) == (1, True)
    assert scores(command, "evaluate", tiny_model, "next", "--checked")["documents"] == 3


def test_output_beside_the_gold_file_is_not_scored_and_overrules_nothing(command, tiny_model):
    Path("all").mkdir()
    sgtgeo.write(DONE, "all/gold.jsonl")
    alone = scores(command, "evaluate", tiny_model, "all")
    command("predict", tiny_model, "export.json", "--set", "threshold=0.9999", "--out", "all/tagged.jsonl")
    assert scores(command, "evaluate", tiny_model, "all") == alone
    assert command("score", "all/tagged.jsonl", "all/tagged.jsonl")[0] == 1


def test_predictions_alone_can_still_be_scored(command):
    sgtgeo.write([replace(d, label_source="model") for d in DONE], "guessed.json", format="label-studio")
    assert scores(command, "score", "export.json", "guessed.json")["f1"] == 1


@pytest.mark.parametrize("format", ["doccano", "brat", "pubtator"])
def test_mostly_empty_documents_are_refused_where_the_format_cannot_tell(command, format):
    documents = DONE + [replace(d, entities=[]) for d in TO_DO]
    if format == "doccano":
        records = ({"text": d.text, "label": [e.key[:3] for e in d.entities]} for d in documents)
        Path("gold").write_text(json_lines(*records))
    else:
        sgtgeo.write(documents, "gold", format=format)
    sgtgeo.write(DONE + TO_DO, "predicted.jsonl")
    status, _, messages = command("score", "gold", "predicted.jsonl")
    assert status == 1
    assert "12 of 18 documents have no entities" in messages
    arguments = ["score", "gold", "predicted.jsonl", "--empty-documents"]
    assert scores(command, *arguments, "unlabelled")["f1"] == 1
    assert scores(command, *arguments, "labelled")["precision"] < 0.5


BO = {"start": 0, "end": 2, "label": "P"}
ANNOTATED = {
    "cancelled.json": json_lines(task(Document("Bo ran"), annotations=[{"result": [], "was_cancelled": True}])),
    "rejected.jsonl": json_lines({"text": "Bo ran", "spans": [BO], "answer": "reject"}),
    "stale.jsonl": json_lines({"text": "Bo ran", "entities": [BO | {"text": "Ada"}, [4, 99, "P"], "what"]}),
    "odd.jsonl": json_lines({"text": "Bo ran", "entities": "none"}),
    "numbers.jsonl": json_lines({"tokens": ["Bo", "ran"], "ner_tags": [1, -1]}),
    "dygie.jsonl": json_lines({"sentences": [["Bo", "ran"]], "ner": [[[5, 9, "P"]]]}),
    "both.conll": "-DOCSTART- O O\nBo B-P B-P\nran O O\n",
    "typo.conll": "-DOCSTART- O\nBo B_P\nran O\n",
    "stale.pubtator": "1|t|Bo ran\n1\t0\t3\tAda\tP\n",
    "stale.csv": "id,start,end,label,mention,text\nd,0,3,P,Ada,Bo ran\nd,x,3,P,Ada,\n",
    "stale.txt": "Bo ran",
    "stale.ann": "T1\tP 0 3\tAda\n",
}


def test_predict_tags_every_text_whatever_its_annotations(command, tiny_model):
    Path("in").mkdir()
    for name, text in ANNOTATED.items():
        Path("in", name).write_text(text)
    status, out, messages = command("predict", tiny_model, "in")
    kept = "warning: 1 field written as 'meta_entities', since the format uses its name (first: odd-1).\n"
    assert (status, messages) == (0, kept)
    assert [json.loads(line)["text"] for line in out.splitlines()] == ["Bo ran"] * (len(ANNOTATED) - 1)


def test_inspect_measures_and_counts_text_that_is_not_labelled(command, tiny_encoder):
    Path("note.txt").write_text("Ada left.")
    facts = scores(command, "inspect", "note.txt", "--encoder", tiny_encoder, "--device", "cpu")
    assert (facts["documents"], facts["unlabelled_documents"], facts["words"]) == (1, 1, 3)


def test_plain_text_in_which_the_model_finds_nothing_has_no_entities(command, tiny_model):
    Path("note.txt").write_text(" ")
    assert json.loads(command("predict", tiny_model, "note.txt")[1])["entities"] == []
