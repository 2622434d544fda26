"""The formats made of JSON records."""

import json

import pytest

from sgtgeo.errors import SgtgeoError
from tests.formats.samples import content, found, json_lines


def annotation(label, **fields):
    value = {"start": 0, "end": 3, "text": "Ada", "labels": label.split()}
    return {"result": [{"value": value}, {"value": {"choices": ["good"]}}, {"type": "relation"}], **fields}


def task(*annotations, **fields):
    return {"data": {"text": "Ada ran"}, "annotations": annotations, **fields}


def test_version_one_of_jsonl_opens(load):
    (document,) = load(
        '{"id": "d1", "text": "a b c", "entities": [{"start": 0, "end": 5, "label": "X", "text": "a b c", '
        '"score": 0.5, "fragments": [[0, 1], [4, 5]], "attention": [[2, 3, 0.25]]}], "sentences": [[0, 5]], '
        '"words": [[0, 1], [2, 5]], "year": 1999}'
    )
    (entity,) = document.entities
    assert (entity.key, entity.score, entity.attention) == (
        (0, 5, "X", ((0, 1), (4, 5))),
        0.5,
        ((2, 3, 0.25),),
    )
    assert (document.id, document.sentences, document.words) == ("d1", [(0, 5)], [(0, 1), (2, 5)])
    assert document.meta == {"year": 1999}


@pytest.mark.parametrize(
    "fields",
    [
        {"label": "positive", "words": 2, "sentences": ["Ada ran"], "meta": {"a": None}},
        {"tokens": ["Ada", "ran"], "tags": ["news", "sport"], "labels": [1, 2, 3]},
        {"data": {"a": 1}, "documents": [], "answer": "yes"},
    ],
)
def test_other_fields_pass_through_whatever_their_names(load, fields):
    (document,) = load(json_lines({"text": "Ada ran", **fields}))
    assert (document.text, document.entities, document.meta) == ("Ada ran", [], fields)


def test_mentions_under_an_unknown_name_are_pointed_out(load, caplog):
    load(json_lines({"text": "Ada", "pii": [{"start": 0, "end": 3, "label": "PER"}]}))
    assert "'pii' passed through" in caplog.text


def test_another_text_field(load):
    with pytest.raises(SgtgeoError, match=r"input:1: no field 'text' among \['body'\].*--text-column"):
        load('{"body": "Ada"}')
    assert load('{"body": "Ada"}', text_column="body")[0].text == "Ada"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('{"text": "b",}', "not valid JSON"),
        ('{"text": "b"\n{"text": "c"}', "not valid JSON.*line 3"),
        ("{'text': 'b'}", "double quotes"),
        ("42", "expected a JSON object"),
        ('[{"text": "b"},', "ends inside"),
        ('{"text": 5}', "must be a string"),
        ('{"text": "b", "entities": "none"}', "must be a list"),
        ('{"text": "b", "words": [[0, 9]]}', "word 0-9"),
        ('{"text": "b", "n": ' + "9" * 5000 + "}", "digits"),
        ('{"tokens": ["a"], "ner_tags": ["O", "O"]}', "1 tokens, but 2"),
        ('{"tokens": ["a"], "ner_tags": ["B_PER"]}', "B_PER"),
        ('{"tokens": ["a"], "entities": [{"start": 0, "end": 2, "type": "X"}]}', "not a range"),
    ],
)
def test_a_bad_record_is_named_by_its_line(load, rest, cause):
    with pytest.raises(SgtgeoError, match=f"input:2: .*{cause}"):
        load('{"text": "a"}\n' + rest)


def test_a_record_may_be_cut_anywhere_by_the_buffer(load):
    record = {"text": "é😀", "a": [True, None, -1.5e-7], "b": float("-inf")}
    for padding in range(80):
        documents = load("[" + json.dumps({"text": "x" * (2**17 - 90 + padding)}) + "," + json.dumps(record) + "]")
        assert {"text": documents[1].text, **documents[1].meta} == record


def test_sentences_are_grouped_by_document(load):
    mention = {"start": 1, "end": 3, "entity_type": "X", "text": "b c"}
    records = [
        {"doc_id": id, "tokens": ["a", "b c", ""], "entity_mentions": [mention], "year": 1, "n": n}
        for n, id in enumerate("ppq")
    ]
    first, second = load(json_lines(*records))
    assert content([first]) == [("a b c\na b c", [(2, 5, "X"), (8, 11, "X")])]
    assert (first.sentences, first.words) == ([(0, 5), (6, 11)], [(0, 1), (2, 5), (6, 7), (8, 11)])
    assert (first.id, first.meta, second.id) == ("p", {"year": 1, "n": [0, 1]}, "q")


@pytest.mark.parametrize("mentions", [{"ner": [[], [[2, 3, "X"]]]}, {"ners": [[], [[0, 1, "X"]]]}])
def test_dygie_offsets_are_inclusive(load, mentions):
    assert found(load(json_lines({"sentences": [["a", "b"], ["c", "d"]], **mentions}))) == [("c d", "X")]


def test_numbered_tags_need_names(load):
    text = json_lines({"id": "s", "tokens": ["Ada", "King"], "ner_tags": [1, 2], "nested_ner_tags": [0, 1]})
    with pytest.raises(SgtgeoError, match="--tag-names"):
        load(text)
    documents = load(text, tag_names=["O", "B-PER", "I-PER"])
    assert (documents[0].id, found(documents)) == ("s", [("Ada King", "PER"), ("King", "PER")])


@pytest.mark.parametrize(
    "cancelled",
    [
        task(annotation("A", was_cancelled=True)),
        task(annotation("A", reviews=[{"accepted": False}])),
        task(cancelled_annotations=1),
        {"data": {"text": "Ada ran"}, "completions": [{"result": [], "skipped": True}]},
        {"text": "Ada ran", "spans": [{"start": 0, "end": 3, "label": "A"}], "answer": "reject"},
        {"text": "Ada ran", "spans": [{"start": 0, "end": 3, "label": "A", "answer": "reject"}]},
        {"text": "Ada ran", "_task_hash": 1, "answer": "ignore"},
    ],
)
def test_a_cancelled_task_keeps_its_text_and_is_not_labelled(load, caplog, cancelled):
    assert [(d.text, d.labelled) for d in load(json_lines(cancelled, cancelled))] == [("Ada ran", False)] * 2
    (message,) = caplog.messages
    assert message.startswith("2 ")
    assert "tasks read as not labelled" in message


def test_label_studio_takes_one_annotation_and_no_unreviewed_prediction(load, caplog):
    tasks = [
        task(annotation("A"), annotation("B C"), annotation("D", was_cancelled=True)),
        task(annotation("E", ground_truth=True), annotation("F")),
        task(predictions=[annotation("G")]),
    ]
    documents = load(json.dumps(tasks))
    assert [[e.label for e in d.entities] for d in documents] == [["B", "C"], ["E"], []]
    assert not documents[2].labelled
    assert [message[:17] for message in caplog.messages] == [
        "1 cancelled or re",
        "2 annotations pas",
        "4 results left ou",
        "1 task read witho",
    ]


def test_label_studio_finds_the_only_text_and_passes_data_through(load):
    (document,) = load(json_lines(task(annotation("A"), id=5, data={"review": "Ada ran", "stars": 4})))
    assert (document.id, document.text, document.meta) == ("5", "Ada ran", {"stars": 4})


@pytest.mark.parametrize("key", ["label", "spans", "entities"])
@pytest.mark.parametrize(
    ("text", "span", "expected", "moved"),
    [
        ("😀😀 Adam ran", (3, 7), "Adam", False),
        ("😀😀 Adam ran", (5, 9), "Adam", True),
        ("Zoe\u0308 ran", (0, 3), "Zoe\u0308", True),
        ("😀 antiviral", (6, 11), "viral", False),
        pytest.param("\n\n\n\n\nSaw a Bo", (10, 13), "Bo", False, id="padded, where another reading fits"),
    ],
)
def test_offsets_without_a_quote_are_checked_against_the_words(load, caplog, key, text, span, expected, moved):
    assert found(load(json_lines({"text": text, key: [[*span, "P"]]}))) == [(expected, "P")]
    assert ("1 mention moved" in caplog.text) == moved


@pytest.mark.parametrize("field", ["entities", "spans"])
@pytest.mark.parametrize(
    "keys",
    [("BeginOffset", "EndOffset", "Type"), ("start_idx", "end_idx", "tag"), ("char_start", "char_end", "category")],
)
def test_a_span_s_keys_may_be_spelt_in_any_way(load, field, keys):
    record = {"text": "Mira left", field: [dict(zip(keys, (0, 4, "PER"), strict=True))]}
    assert found(load(json_lines(record))) == [("Mira", "PER")]


def test_a_span_s_usual_keys_win_and_the_others_pass_through(load):
    span = {"Label": "a", "tag": "b", "start_index": 7, "start": 0, "end": 4, "label": "PER"}
    (entity,) = load(json_lines({"text": "Mira left", "entities": [span]}))[0].entities
    assert (entity.text, entity.label, entity.meta) == ("Mira", "PER", {"Label": "a", "tag": "b", "start_index": 7})


@pytest.mark.parametrize(
    "record",
    [
        {"tokens": ["Mira", "left"], "NER": ["B-PER", "O"]},
        {"tokens": ["Mira", "left"], "chunk_tags": ["B-NP", "B-VP"], "fine_ner_tags": ["B-PER", "O"]},
        {"tokens": ["Mira", "left"], "tags": ["NNP", "VBD"], "labels": ["B-PER", "O"]},
        {"text": ["Mira", "left"], "labels": ["B-PER", "O"]},
    ],
)
def test_the_field_of_entity_tags_is_found_among_others(load, record):
    assert found(load(json_lines(record))) == [("Mira", "PER")]


@pytest.mark.parametrize(
    "fields",
    [
        {"denotations": [{"span": {"begin": 0, "end": 4}, "obj": "PER"}]},
        {"output": [{"name": "Mira", "type": "PER"}]},
        {"PER": ["Mira"]},
        {"starts": [0], "ends": [4], "types": ["PER"]},
        {"tokens": [{"text": "Mira", "ner": "B-PER"}]},
        {"text": None, "tokens": ["Mira", "left", "us"], "y": [1, 0, 0]},
        {"text": None, "tokens": ["Mira", "left"], "tags": ["PROPN", "VERB"]},
        {"text": "[Mira](PER) left us"},
    ],
)
def test_what_may_be_annotations_gives_neither_entities_nor_silence(load, caplog, fields):
    record = {key: value for key, value in ({"text": "Mira left us"} | fields).items() if value}
    assert not load(json_lines(record))[0].labelled
    assert "passed through" in caplog.text or "inline annotations" in caplog.text


def test_offsets_that_cut_every_word_are_pointed_out(load, caplog):
    load(json_lines({"text": "Miras left Lund", "entities": [[0, 4, "PER"], [11, 15, "LOC"]]}))
    assert not caplog.text
    load(json_lines({"text": "Mira left Lund", "entities": [[0, 3, "PER"], [10, 13, "LOC"]]}))
    assert "ends are exclusive" in caplog.text


@pytest.mark.parametrize("other", ["per", " PER ", "PER.", "\uff30ER"])
def test_two_spellings_of_a_type_are_both_named(load, caplog, other):
    text = json_lines({"text": "Mira Ole", "entities": [[0, 4, "PER"], [5, 8, other]]})
    assert found(load(text, rename_types={other: "PER"})) == [("Mira", "PER"), ("Ole", "PER")]
    assert not caplog.text
    assert found(load(text)) == [("Mira", "PER"), ("Ole", other)]
    assert "'PER'" in caplog.text
    assert repr(other) in caplog.text
