"""Which documents each reader takes for labelled."""

import pytest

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
    records = [{"text": "Ada", "label": [[0, 3, "P"]]}] * 10 + [TEXT | {"id": 1, "entities": [], "relations": []}] * 10
    assert all(document.labelled for document in load(json_lines(*records)))
    (message,) = caplog.messages
    assert message.startswith("10 documents without entities read as having none")


def test_the_option_overrules_the_file(load):
    content = json_lines(TEXT, TEXT | {"entities": []}, TEXT | {"entities": [[0, 2, "X"]]})
    assert [d.labelled for d in load(content, empty_documents="labelled")] == [True, True, True]
    assert [d.labelled for d in load(content, empty_documents="unlabelled")] == [False, False, True]
