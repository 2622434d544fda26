"""What ``convert`` carries from format to format, and that it counts the rest."""

import json
from pathlib import Path

import pytest

import sgtgeo
from sgtgeo import Document, Entity
from tests.formats.samples import json_lines

ZINC = {"start": 0, "end": 4, "label": "Chem", "text": "Zinc"}
PUBTATOR = "1|t|Zinc helps.\n1|a|\n1\t0\t4\tZinc\tChem\tD1|D2\tZi|nc\n1\t5\t10\thelps\tAct\t-\n"


def fields(output):
    """The other fields of the first document's entities."""
    return [entity.meta for entity in Document.from_dict(json.loads(output.splitlines()[0])).entities]


def test_jsonl_keeps_an_entity_s_other_fields(command):
    record = {"id": "d", "text": "Zinc", "entities": [ZINC | {"kb_id": "Q758", "negated": False, "type": None}]}
    Path("in.jsonl").write_text(json_lines(record))
    assert command("convert", "in.jsonl") == (0, json_lines(record), "")


def test_pubtator_keeps_its_concept_ids_and_counts_its_relations(command):
    Path("in.pubtator").write_text(PUBTATOR + "1\tCID\tD1\tD2\n")
    assert "1 relation left out" in command("convert", "in.pubtator", "--out", "out.jsonl")[2]
    assert fields(Path("out.jsonl").read_text()) == [{"concept_id": "D1|D2", "extra": ["Zi|nc"]}, {}]
    assert command("convert", "out.jsonl", "--to", "pubtator") == (0, PUBTATOR + "\n", "")


def test_brat_keeps_what_belongs_to_a_mention_and_counts_the_rest(command):
    Path("d.txt").write_text("Zinc helps.")
    Path("d.ann").write_text(
        "A1\tNegated T1\nT1\tChem 0 4\tZinc\nT2\tAct 5 10\thelps\nA2\tLevel T1 low\n"
        "N1\tReference T1 MESH:D1\tzinc ion\n"
        "#1\tAnnotatorNotes T2\tnot sure\nR1\tDoes Arg1:T1 Arg2:T2\n*\tEquiv T1 T2\nE1\tAct:T2\nA3\tNegated E1\n"
    )
    expected = [
        {"Negated": True, "Level": "low", "concept_id": "MESH:D1", "concept_name": "zinc ion"},
        {"note": "not sure"},
    ]
    _, out, messages = command("convert", "d.ann")
    assert fields(out) == expected
    assert [line.split(" left out")[0] for line in messages.splitlines()] == [
        "warning: 2 relations",
        "warning: 1 event",
        "warning: 1 attribute",
    ]
    command("convert", "d.ann", "--to", "brat", "--out", "copy")
    assert "N1\tReference T1 MESH:D1\tzinc ion\n" in Path("copy/d.ann").read_text()
    assert "Level\tArg:<ENTITY>, Value:low\n" in Path("copy/annotation.conf").read_text()
    assert fields(command("convert", "copy")[1]) == expected


RESULTS = [
    {"id": "r", "value": {"start": 0, "end": 4, "labels": ["Chem"]}, "meta": {"kb": 1}},
    {"id": "r", "from_name": "tone", "type": "choices", "value": {"start": 0, "end": 4, "choices": ["mild"]}},
    {"type": "relation", "from_id": "r", "to_id": "r"},
]
BIOC = (
    '<collection><document><id>1</id><passage><offset>0</offset><text>Zinc</text><annotation><infon key="type">Chem'
    '</infon><infon key="identifier">D1</infon><infon key="by">me</infon><location offset="0" length="4"/>'
    '</annotation></passage><relation id="R"><infon key="a">b</infon><node refid="0"/></relation>'
    "</document></collection>"
)


@pytest.mark.parametrize(
    ("content", "expected", "counted"),
    [
        (BIOC, {"concept_id": "D1", "by": "me"}, "1 relation left out"),
        (
            {"data": {"text": "Zinc"}, "annotations": [{"result": RESULTS}]},
            {"kb": 1, "tone": ["mild"]},
            "1 result left",
        ),
        ({"text": "Zinc", "spans": [ZINC | {"token_start": 0, "kb_id": "Q"}], "answer": "accept"}, {"kb_id": "Q"}, ""),
        ({"text": "Zinc", "entities": [{"id": 7, "start_offset": 0, "end_offset": 4, "label": "C"}]}, {"id": 7}, ""),
        ({"text": "Zinc", "label": [[0, 4, "Chem", "D1"]]}, {"extra": ["D1"]}, ""),
        ({"text": "Zinc", "entities": [ZINC | {"score": "high"}]}, {"meta_score": "high"}, "written as 'meta_score'"),
        ({"text": "Zinc", "entities": [ZINC | {"kb": 1}, ZINC | {"kb": 2}]}, {"kb": 1}, "the first one's other fields"),
        (
            {"tokens": ["Zinc"], "entities": [{"start": 0, "end": 1, "type": "C", "kb": 1}], "relations": [{}]},
            {"kb": 1},
            "1 sentence read without 'relations'",
        ),
    ],
)
def test_every_reader_carries_or_counts(command, content, expected, counted):
    Path("in").write_text(content if isinstance(content, str) else json.dumps(content))
    _, out, messages = command("convert", "in")
    assert (fields(out), messages.count("\n")) == ([expected], bool(counted))
    assert counted in messages


@pytest.mark.parametrize(
    ("format", "kept", "lost"),
    [
        ("label-studio", "concept_id negated parts", "attention splits"),
        ("csv", "concept_id negated parts", "attention splits"),
        ("brat", "concept_id negated", "attention splits scores fields"),
        ("pubtator", "concept_id", "attention splits scores fields"),
        ("conll", "", "attention ids scores fields"),
    ],
)
def test_every_writer_carries_or_counts(command, format, kept, lost):
    meta = {"concept_id": "D1", "negated": True, "parts": [1, 2]}
    entity = Entity(0, 4, "Chem", score=0.5, attention=((0, 4, 1.0),), meta=meta)
    sgtgeo.write([Document("Zinc", [entity], "d", words=[(0, 4)], meta={"year": 1})], "in.jsonl")
    messages = command("convert", "in.jsonl", "--to", format, "--out", "out")[2]
    assert fields(command("convert", "out")[1]) == [{key: meta[key] for key in kept.split()}]
    assert {word for word in ("attention", "splits", "scores", "fields", "ids") if f" {word}" in messages} == {
        *lost.split()
    }
    if count := len(meta) - len(kept.split()):
        assert f"{count} field{'s' * (count > 1)} of mentions left out" in messages


def test_csv_counts_what_it_has_no_place_for(command):
    sgtgeo.write([Document("a", []), Document("Zinc", [Entity(0, 4, "Chem", meta={"kb": 1})])], "in.jsonl")
    assert "1 field of mentions left out" in command("convert", "in.jsonl", "--to", "csv")[2]
    Path("in.csv").write_text("id,start,end,label,mention,text,checked\nd,0,1,X,a,a b,yes\nd,2,3,X,b,,no\n")
    assert "1 cell left out" in command("convert", "in.csv")[2]
