"""The shapes that labelling tools and libraries write."""

import csv
import io
import json

import pytest

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read, write
from tests.formats.samples import content, found, json_lines

TEXT, TOKENS = "Mira Sand left Lund.", ["Mira", "Sand", "left", "Lund", "."]
TAGS, ENTITIES = ["B-PER", "I-PER", "O", "B-LOC", "O"], [("Mira Sand", "PER"), ("Lund", "LOC")]
SPANS = [[0, 9, "PER"], [15, 19, "LOC"]]
PER, LOC = ({"start": start, "end": end, "label": label} for start, end, label in SPANS)


@pytest.mark.parametrize(
    "value",
    [
        [TEXT, {"entities": SPANS}],
        [[TEXT, {"entities": SPANS}]],
        {"classes": ["PER", "LOC"], "annotations": [[TEXT, {"entities": SPANS}], None]},
        {"text": TEXT, "annotations": {"entities": SPANS}},
        {"text": TEXT, "ents": [PER], "spans": {"sc": [PER, LOC]}},
        {"text": TEXT, "label": {"PER": {"Mira Sand": [[0, 8]]}, "LOC": {"Lund": [[15, 18]]}}},
        {
            "full_text": TEXT,
            "spans": [
                {"entity_type": label, "entity_value": TEXT[a:b], "start_position": a, "end_position": b}
                for a, b, label in SPANS
            ],
        },
        {"tokenized_text": TOKENS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]},
        {"text": TEXT, "tokenized_text": TOKENS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]},
        {"words": TOKENS, "labels": [tag.replace("O", "0", tag == "O") for tag in TAGS]},
        {"tokens": TOKENS, "spans": ["PER: Mira Sand", "LOC: Lund"], "ner_tags": TAGS},
        {"text": TEXT, "tokens": TOKENS, "tags": TAGS},
        {"text": TEXT, "tokens": TOKENS, "entities": SPANS},
        {"text": TEXT, "tokens": TOKENS, "entities": [[0, 2, "PER"], [3, 4, "LOC"]]},
        {"text": TEXT, "tokens": TOKENS, "spans": [PER, LOC]},
        {
            "PubTator3": [
                {
                    "passages": [
                        {
                            "offset": 0,
                            "text": TEXT,
                            "annotations": [
                                {"infons": {"type": label}, "locations": [{"offset": a, "length": b - a}]}
                                for a, b, label in SPANS
                            ],
                        }
                    ]
                }
            ]
        },
    ],
)
def test_every_shape_gives_the_same_entities(load, value):
    (document,) = load(json.dumps(value))
    assert found([document]) == ENTITIES
    assert document.text == (TEXT if TEXT in json.dumps(value) else " ".join(TOKENS))
    assert load(json.dumps(value), text_only=True)[0].text == document.text


def test_offsets_that_fit_both_ways_follow_the_records_before_or_are_pointed_out(load, caplog):
    both = {"text": "Bo Ek left", "tokens": ["Bo", "Ek", "left"], "entities": [[0, 2, "PER"]]}
    by_tokens = {"text": TEXT, "tokens": TOKENS, "entities": [[0, 2, "PER"]]}
    assert found(load(json_lines(by_tokens, both)))[1] == ("Bo Ek", "PER")
    assert not caplog.text
    assert found(load(json_lines(both))) == [("Bo", "PER")]
    assert "--from spert" in caplog.text
    assert found(load(json_lines(both), format="spert")) == [("Bo Ek", "PER")]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "gold": SPANS},
        {"text": TEXT, "label": [], "pii": [PER]},
        {"text": TEXT, "annotations": [{"name": "Mira Sand", "kind": "PER"}]},
        {"text": TEXT, "named_entities": {"PER": ["Mira Sand"]}},
        {"text": TEXT, "label": {"PER": [[0, 9]]}},
        {"text": TEXT, "target": " ".join(TAGS)},
        {"text": TEXT, "tags": TAGS},
        {"text": "<PER>Mira</PER> left."},
        {"text": TEXT, "labels": [{"name": "Lund", "kind": "LOC"}]},
        {"text": TEXT, **PER},
        {"text": TEXT, "entity": "Lund", "type": "LOC"},
        {"tokens": TOKENS, "gold": TAGS},
        {"tokens": TOKENS, "fine_tags": [1, 2, 0, 3, 0]},
    ],
)
def test_annotations_that_are_not_read_are_pointed_out(load, caplog, record):
    assert found(load(json_lines(record))) == []
    assert "passed through" in caplog.text or "inline annotations" in caplog.text


def test_ordinary_fields_raise_no_alarm(load, caplog):
    fields = {
        "tags": ["news"],
        "label": "B-side",
        "trip": {"start": "May", "end": "June"},
        "scores": [1, 2],
        "n": "[1]",
    }
    assert load(json_lines({"text": TEXT, **fields}))[0].meta == fields
    assert not caplog.text


def test_spacy_s_own_files(tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    doc = nlp(TEXT + "\n Bank of Lund")
    doc.ents = [doc.char_span(*span) for span in SPANS]
    doc.spans["sc"] = [doc.char_span(22, 34, "ORG"), doc.char_span(30, 34, "LOC"), doc.ents[0]]
    docs = [doc, nlp("Not seen yet.")]
    spacy.tokens.DocBin(docs=docs).to_disk(tmp_path / "a.spacy")
    (tmp_path / "b.jsonl").write_text(json_lines(*(doc.to_json() for doc in docs)))
    documents = list(read(tmp_path))
    assert found(documents) == [*ENTITIES, ("Bank of Lund", "ORG"), ("Lund", "LOC")] * 2
    assert [d.labelled for d in documents] == [True, False] * 2
    assert [documents[0].text[a:b] for a, b in documents[0].words] == [*TOKENS, "Bank", "of", "Lund"]
    write(documents[:1], tmp_path / "out.spacy")
    (copy,) = spacy.tokens.DocBin().from_disk(tmp_path / "out.spacy").get_docs(nlp.vocab)
    assert (copy.text, len(copy.spans["sc"])) == (doc.text, 4)
    assert [span.text for span in copy.ents] == ["Mira Sand", "Lund", "Bank of Lund"]
    (tmp_path / "a.spacy").write_bytes((tmp_path / "a.spacy").read_bytes()[:-20])
    with pytest.raises(SgtgeoError, match="not a whole DocBin"):
        list(read(tmp_path / "a.spacy"))


def task(answer, *spans, text=TEXT, view="ner_manual"):
    fields = {"text": text, "_input_hash": len(text), "_task_hash": 1, "_view_id": view, "spans": spans}
    return fields | ({"answer": answer} if answer else {})


OTHER = task("accept", {"start": 0, "end": 3, "label": "PER"}, text="Ole")


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task("accept", PER), OTHER, task("accept", LOC)], ENTITIES),
        ([task("accept", PER), OTHER, task("reject", LOC), task("ignore", LOC), task(None, LOC)], ENTITIES[:1]),
        ([task("accept", PER), OTHER, task("accept", LOC, view="ner")], ENTITIES),
        ([task("accept", PER, LOC), OTHER, task("reject", LOC, view="ner")], ENTITIES[:1]),
        ([task("accept", view="ner"), OTHER], []),
        ([task("accept", view="classification"), OTHER], None),
    ],
)
def test_prodigy_merges_the_tasks_of_one_text(load, tasks, expected):
    """``None``: the text is not labelled, as nobody has said what else is in it."""
    first, other = load(json_lines(*tasks))
    assert (found([first]), first.labelled) == (expected or [], expected is not None)
    assert found([other]) == [("Ole", "PER")]


def test_prodigy_s_binary_answers_are_partial_and_its_unanswered_spans_a_model_s(load):
    plain = {"text": TEXT, "spans": [PER]}
    documents = load(json_lines(task("accept", PER, view="ner"), task("accept", LOC, view="ner"), OTHER))
    assert (found(documents[:1]), [d.label_source for d in documents]) == (ENTITIES, ["partial", "people"])
    assert [d.label_source for d in load(json_lines(task(None, PER, LOC)))] == ["model"]
    assert [d.label_source for d in load(json_lines(plain | {"answer": "accept"}, plain))] == ["people", "model"]


def test_a_survey_s_answer_is_a_field_like_any_other(load, caplog):
    assert load(json_lines({"text": TEXT, "answer": "reject"}))[0].meta == {"answer": "reject"}
    assert not caplog.text


def region(start, end, label, text=TEXT):
    return {"start": start, "end": end, "text": text[start:end].replace("\n", "\\n"), "labels": [label]}


@pytest.mark.parametrize("name", ["min.json", "export.csv"])
def test_label_studio_s_flat_exports_give_each_task_its_last_annotation(load, name):
    wrapped = TEXT.replace(" ", "\n", 1)
    rows = [
        {"id": 1, "annotation_id": 9, "annotator": "a", "note": wrapped, "who": [region(*s, wrapped) for s in SPANS]},
        {"id": 2, "annotation_id": 5, "annotator": "a", "note": "Nobody."},
        {"id": 1, "annotation_id": 4, "annotator": "b", "note": wrapped, "who": [region(0, 4, "ORG")]},
    ]
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]))
    writer.writeheader()
    writer.writerows(row | {"who": json.dumps(row["who"]) if "who" in row else ""} for row in rows)
    documents = load(json.dumps(rows) if name == "min.json" else table.getvalue(), name)
    assert content(documents) == [(wrapped, list(map(tuple, SPANS))), ("Nobody.", [])]
    assert all(d.labelled for d in documents)


@pytest.mark.parametrize("address", ["/data/upload/1/a b.txt", "s3://bucket/a", "https://example.org/a.txt"])
@pytest.mark.parametrize("text_only", [False, True])
def test_a_label_studio_task_with_an_address_for_its_text(load, address, text_only):
    result = [{"value": {"start": 0, "end": 4, "labels": ["PER"]}}]
    with pytest.raises(SgtgeoError, match="address"):
        load(json_lines({"data": {"text": address}, "annotations": [{"result": result}]}), text_only=text_only)


def test_a_wrapped_mention_is_fragments_in_brat_and_one_entity_here(tmp_path):
    text = "Bank \r\n\n  of\nLund and more"
    entities = [Entity(0, 17, "ORG"), Entity(10, 26, "X", fragments=((10, 17), (22, 26)))]
    document = Document(text, entities, "a")
    write([document], tmp_path, format="brat")
    assert (tmp_path / "a.ann").read_text().splitlines() == [
        "T1\tORG 0 4;10 12;13 17\tBank of Lund",
        "T2\tX 10 12;13 17;22 26\tof Lund more",
    ]
    assert list(read(tmp_path)) == [document]
