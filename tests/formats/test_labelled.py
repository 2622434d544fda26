"""Which documents each reader takes for labelled."""

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.formats.registry import WRITE_FORMATS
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


@pytest.mark.parametrize("pattern", ["x" * 40 + "." * 5, "x.x" * 7, "." * 5 + "J", "." * 12 + "x" * 6, "...x"])
def test_empty_documents_that_look_like_work_to_do_must_be_explained(tmp_path, pattern):
    """``x`` is an annotated doccano record, ``.`` an empty one, and ``J`` a second file, in jsonl."""
    kinds = {"x": {"text": "Ada", "label": [[0, 3, "P"]]}, ".": TEXT | {"label": []}}
    (tmp_path / "a.jsonl").write_text(json_lines(*(kinds[kind] for kind in pattern.rstrip("J"))))
    if "J" in pattern:
        (tmp_path / "b.jsonl").write_text(json_lines({"text": "Ada", "entities": [[0, 3, "P"]]}))
    with pytest.raises(sgtgeo.SgtgeoError, match="Pass --empty-documents"):
        list(sgtgeo.read(tmp_path))
    assert sum(not d.labelled for d in sgtgeo.read(tmp_path, empty_documents="unlabelled")) == pattern.count(".")


ADA, SCORED = Entity(0, 3, "P"), Entity(0, 3, "P", score=0.6)
EVERY_SOURCE = [
    Document("Ada ran", entities, f"d{number}", label_source=source)
    for number, (entities, source) in enumerate(
        [
            *(([], "people"), ([SCORED], "people"), ([ADA], "partial"), ([], "partial")),
            *(([SCORED], "model"), ([ADA], "model"), ([], "model"), ([], "people"), ([], "none"), ([ADA], "people")),
        ]
    )
]


@pytest.mark.parametrize("format", sorted(set(WRITE_FORMATS) - {"html", "entities", "text"}))
def test_every_format_keeps_where_the_labels_came_from(tmp_path, format):
    pytest.importorskip({"parquet": "pyarrow", "docbin": "spacy"}.get(format, "sgtgeo"))
    sgtgeo.write(EVERY_SOURCE, tmp_path / "out", format=format)
    copies = list(sgtgeo.read(tmp_path / "out"))
    assert [(d.label_source, d.meta) for d in copies] == [(d.label_source, {}) for d in EVERY_SOURCE]
    checked = [document.label_source for document in sgtgeo.read(tmp_path / "out", checked=True)]
    assert checked == ["people" if document.labelled else "none" for document in EVERY_SOURCE]


def test_output_that_names_no_source_is_known_by_its_scores(load):
    empty, scored = TEXT | {"entities": []}, TEXT | {"entities": [{"start": 0, "end": 2, "label": "P", "score": 0.6}]}
    assert [d.label_source for d in load(json_lines(empty, scored, empty))] == ["model"] * 3
    records = [empty, scored | {"label_source": "people"}, empty | {"label_source": "manual"}]
    assert [(d.label_source, d.meta) for d in load(json_lines(*records))][1:] == [
        ("people", {}),
        ("people", {"label_source": "manual"}),
    ]


@pytest.mark.parametrize(
    ("record", "source"),
    [
        ({"data": TEXT | {"label_source": "model"}, "annotations": [{"result": []}]}, "people"),
        (TEXT | {"label_source": "model", "spans": [], "answer": "accept", "_task_hash": 1}, "people"),
        (TEXT | {"label_source": "model", "spans": [], "answer": "reject", "_task_hash": 1}, "none"),
        (TEXT | {"label_source": "model", "id": 7, "label": [[0, 2, "P"]], "Comments": []}, "model"),
    ],
)
def test_output_counts_once_a_tool_says_that_it_was_checked(load, record, source):
    assert load(json_lines(record))[0].label_source == source


def test_a_text_that_loses_a_bad_mention_is_partly_labelled(load):
    good, bad = TEXT | {"entities": [[0, 2, "P"]]}, TEXT | {"entities": [[0, 2, "P"], [3, 99, "P"]]}
    documents = load(json_lines(good, bad, good), skip_bad_mentions=True, checked=True)
    assert [document.label_source for document in documents] == ["people", "partial", "people"]


def test_an_unfinished_export_is_not_hidden_by_a_larger_finished_one(save, tmp_path):
    done = {"text": "Ada", "label": [[0, 3, "P"]]}
    save(json_lines(*[TEXT | {"label": []}] * 12, *[done] * 6), "a.jsonl")
    save(json_lines(*[done] * 200), "b.jsonl")
    with pytest.raises(sgtgeo.SgtgeoError, match=r"a\.jsonl:1: 12 of 18 documents have no entities"):
        list(sgtgeo.read(tmp_path))


def test_label_studio_s_conll_export_has_a_document_for_each_task(load):
    documents = load("-DOCSTART- -X- O\nAda -X- _ B-P\nran -X- _ O\n\nBo -X- _ B-P\n\n", "project.conll")
    assert [(d.text, len(d.entities)) for d in documents] == [("Ada ran", 1), ("Bo", 1)]


@pytest.mark.parametrize("format", ["jsonl", "brat"])
def test_labels_that_were_not_read_are_not_wiped(tmp_path, format):
    path = tmp_path / "corpus"
    sgtgeo.write([Document("Ada")], path, format=format)
    sgtgeo.write(sgtgeo.read(path, text_only=True), path, format=format, replace_folder=True)
    sgtgeo.write([Document("Ada", [ADA])], path, format=format, replace_folder=True)
    with pytest.raises(sgtgeo.SgtgeoError, match="read without its labels"):
        sgtgeo.write(list(sgtgeo.read(path, text_only=True)), path, format=format, replace_folder=True)
    assert [len(document.entities) for document in sgtgeo.read(path)] == [1]


def test_the_option_overrules_the_file(load):
    content = json_lines(TEXT, TEXT | {"entities": []}, TEXT | {"entities": [[0, 2, "X"]]})
    assert [d.labelled for d in load(content, empty_documents="labelled")] == [True, True, True]
    assert [d.labelled for d in load(content, empty_documents="unlabelled")] == [False, False, True]


@pytest.mark.parametrize(
    ("format", "fields", "expected"),
    [
        ("prodigy", {"answer": "accept", "spans": [{"start": 3, "end": 9, "label": "W"}]}, ["W"]),
        ("prodigy", {"answer": "accept", "spans": []}, []),
        ("doccano", {"id": 1, "label": [[3, 9, "W"]]}, ["W"]),
        ("doccano", {"id": 1, "label": []}, []),
        ("label-studio", {"annotation_id": 1, "annotator": 1, "ner": [{"start": 3, "end": 9, "labels": ["W"]}]}, ["W"]),
    ],
)
def test_guesses_that_a_tool_passed_through_do_not_beat_its_labels(load, format, fields, expected):
    content = json_lines(Document("It rained", [Entity(0, 2, "P", score=0.6)]).to_dict() | fields)
    with pytest.raises(sgtgeo.SgtgeoError, match=f"--from {format} for the tool's"):
        load(content, checked=True)
    assert [entity.label for entity in load(content, format=format, checked=True)[0].entities] == expected
    assert [entity.label for entity in load(content, format="jsonl")[0].entities] == ["P"]


@pytest.mark.parametrize("format", ["doccano", "prodigy", "docbin"])
def test_a_flat_label_studio_export_keeps_its_entities_in_other_formats(load, tmp_path, format):
    pytest.importorskip("spacy" if format == "docbin" else "sgtgeo")
    record = TEXT | {"annotation_id": 1, "annotator": 1, "label": [{"start": 0, "end": 2, "labels": ["P"]}]}
    sgtgeo.write(load(json_lines(record)), tmp_path / "out", format=format)
    assert [entity.text for document in sgtgeo.read(tmp_path / "out") for entity in document.entities] == ["It"]


@pytest.mark.parametrize(
    ("key", "value"), [("labels", [["It", "a"]]), ("labels", {"a": ["It"]}), ("entities", {"a": ["It"]})]
)
def test_the_field_of_mentions_without_offsets_is_named(load, caplog, key, value):
    load(json_lines(TEXT | {key: value}))
    assert f"1 record read as mentions without offsets from field {key!r}" in caplog.text


@pytest.mark.parametrize("key", ["ner", "annotation"])
def test_an_empty_list_under_a_vague_name_counts_only_if_others_hold_mentions(load, key):
    empty, full = TEXT | {key: []}, TEXT | {key: [[0, 2, "P"]]}
    assert [(d.label_source, d.meta) for d in load(json_lines(empty, empty))] == [("none", {key: []})] * 2
    assert [(d.label_source, d.meta) for d in load(json_lines(empty, full, empty))] == [("people", {})] * 3


def test_labels_that_were_read_are_not_replaced_by_output(tmp_path):
    def tag_in_place():
        sgtgeo.write((Document(document.text, [SCORED]) for document in sgtgeo.read(path)), path)

    sgtgeo.write([Document("Ada")], path := tmp_path / "corpus.jsonl")
    tag_in_place()
    tag_in_place()
    sgtgeo.write(sgtgeo.read(path, checked=True), path)
    with pytest.raises(sgtgeo.SgtgeoError, match="replace people's labels with a model's output"):
        tag_in_place()
    assert [document.label_source for document in sgtgeo.read(path)] == ["people"]
