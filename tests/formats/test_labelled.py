"""Which documents each reader takes for labelled."""

import pytest

import sgtgeo
from tests.formats.samples import json_lines

TEXT = {"text": "It rained"}
TOKENS = {"tokens": ["It", "rained"]}
# Format: (what nobody has annotated, what has no entities).
RECORDS = {
    "jsonl": (TEXT, TEXT | {"entities": []}),
    "jsonl with null": (TEXT | {"entities": None, "spans": []}, TEXT | {"entities": []}),
    "label-studio": ({"data": TEXT, "annotations": []}, {"data": TEXT, "annotations": [{"result": []}]}),
    "label-studio tasks": ({"data": TEXT}, {"data": TEXT, "predictions": [{"result": []}]}),
    "JSON-MIN": (TEXT | {"annotation_id": None, "annotator": None}, TEXT | {"annotation_id": 4, "annotator": 1}),
    "prodigy": (TEXT | {"_task_hash": 1}, TEXT | {"_task_hash": 1, "answer": "accept"}),
    "doccano": (TEXT | {"label": None}, TEXT | {"label": []}),
    "older doccano": (TEXT, TEXT | {"annotations": []}),
    "tokens": (TOKENS | {"doc_id": 1}, TOKENS | {"doc_id": 1, "ner_tags": ["O", "O"]}),
    "genia": (TOKENS | {"entity_mentions": None}, TOKENS | {"entity_mentions": []}),
    "spert": (TOKENS, TOKENS | {"entities": []}),
    "dygie": ({"sentences": [["It"]]}, {"sentences": [["It"]], "ner": [[]]}),
}


@pytest.mark.parametrize("format", RECORDS)
def test_records(load, format):
    assert [document.labelled for document in load(json_lines(*RECORDS[format]))] == [False, True]


@pytest.mark.parametrize(
    ("content", "format", "expected"),
    [
        ("It rained", "text", [False]),
        ("It\nrained", "lines", [False, False]),
        ("It\nrained\n", "conll", [False]),
        ("It _\nrained _\n", "conll", [True]),
        ("-DOCSTART- _\nIt _\n\n-DOCSTART- _\nIt O\n", "conll", [False, True]),
        ("id,text\n1,It\n", "csv", [False]),
        ("text,entities\nIt,\nIt,[]\n", "csv", [False, True]),
    ],
)
def test_text_and_tables(load, content, format, expected):
    assert [document.labelled for document in load(content, format=format)] == expected


def test_a_few_empty_documents_have_none_and_are_counted_where_the_format_cannot_tell(load, caplog):
    records = [{"text": "Ada", "label": [[0, 3, "P"]]}] * 10 + [TEXT | {"id": 1, "entities": [], "relations": []}] * 4
    assert all(document.labelled for document in load(json_lines(*records)))
    (message,) = caplog.messages
    assert message.startswith("4 documents without entities read as having none")


@pytest.mark.parametrize("pattern", ["x" * 40 + "." * 5, "x.x" * 7, "." * 5 + "J"])
def test_empty_documents_that_look_like_work_to_do_must_be_explained(tmp_path, pattern):
    """``x`` is an annotated doccano record, ``.`` an empty one, and ``J`` a second file, in jsonl."""
    kinds = {"x": {"text": "Ada", "label": [[0, 3, "P"]]}, ".": TEXT | {"label": []}}
    (tmp_path / "a.jsonl").write_text(json_lines(*(kinds[kind] for kind in pattern.rstrip("J"))))
    if "J" in pattern:
        (tmp_path / "b.jsonl").write_text(json_lines({"text": "Ada", "entities": [[0, 3, "P"]]}))
    with pytest.raises(sgtgeo.SgtgeoError, match="Pass --empty-documents"):
        list(sgtgeo.read(tmp_path))
    assert sum(not d.labelled for d in sgtgeo.read(tmp_path, empty_documents="unlabelled")) == pattern.count(".")


@pytest.mark.parametrize("gold_name", ["a.jsonl", "z.jsonl"])
def test_predictions_are_not_gold_beside_labels_in_another_format(tmp_path, gold_name):
    guess = sgtgeo.Document("It rained", [sgtgeo.Entity(0, 2, "P", score=0.6)], "guess")
    sgtgeo.write([guess], tmp_path / "m.json", format="label-studio")
    assert [d.labelled for d in sgtgeo.read(tmp_path)] == [True]
    sgtgeo.write([sgtgeo.Document("Ada", [sgtgeo.Entity(0, 3, "P")], "gold")], tmp_path / gold_name)
    assert {d.id: d.labelled for d in sgtgeo.read(tmp_path)} == {"gold": True, "guess": False}


def test_the_option_overrules_the_file(load):
    content = json_lines(TEXT, TEXT | {"entities": []}, TEXT | {"entities": [[0, 2, "X"]]})
    assert [d.labelled for d in load(content, empty_documents="labelled")] == [True, True, True]
    assert [d.labelled for d in load(content, empty_documents="unlabelled")] == [False, False, True]
