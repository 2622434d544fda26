import doctest
import json
from dataclasses import replace
from importlib import import_module

import pytest

from sgtgeo import Document, Entity, SgtgeoError, read, write


def test_entities_get_their_text_and_stand_once_outermost_first():
    entities = [Entity(8, 13, "PLACE"), Entity(0, 4, "X"), Entity(0, 13, "ORG"), Entity(0, 13, "FAC")] * 2
    assert [(e.text, e.label) for e in Document("Bank of Arden", entities).entities] == [
        ("Bank of Arden", "FAC"),
        ("Bank of Arden", "ORG"),
        ("Bank", "X"),
        ("Arden", "PLACE"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"entities": [Entity(2, 9, "X")]}, "not a range in a text of 5"),
        ({"entities": [Entity(-1, 2, "X")]}, "not a range"),
        ({"entities": [Entity(2, 2, "X")]}, "not a range"),
        ({"entities": [Entity(0, 2, "X", "rd")]}, "the text there is 'Ar'"),
        ({"entities": [Entity(0, 2, " ")]}, "needs a label"),
        ({"entities": [(0, 2, "X")]}, "must each be an Entity"),
        ({"entities": [Entity(0, 3, "X", fragments=((0, 1), (2, 5)))]}, "fragment outside"),
        ({"sentences": [(2, 5), (0, 2)]}, "Sort them"),
    ],
)
def test_what_does_not_fit_the_text_is_refused(fields, message):
    with pytest.raises(SgtgeoError, match=message):
        Document("Arden", **fields)


@pytest.mark.parametrize(
    ("fields", "source"),
    [
        ({}, "none"),
        ({"entities": []}, "people"),
        ({"labelled": True}, "people"),
        ({"entities": [], "labelled": False}, "none"),
        ({"entities": [Entity(0, 3, "PER")], "labelled": False}, "people"),
        ({"entities": [Entity(0, 3, "PER", score=0.5)]}, "model"),
        ({"entities": [Entity(0, 3, "PER", score=0.5)], "label_source": "people"}, "people"),
        ({"label_source": "model"}, "model"),
        ({"entities": [Entity(0, 3, "PER")], "label_source": "partial"}, "partial"),
    ],
)
def test_a_document_knows_where_its_labels_come_from(fields, source):
    document = Document("Ada", **fields)
    for copy in (document, replace(document, id="a"), Document.from_dict(document.to_dict())):
        assert (copy.label_source, copy.labelled) == (source, source != "none")


def test_an_entity_with_other_fields_is_hashable_and_the_same_mention():
    plain, linked = Entity(0, 3, "PER"), Entity(0, 3, "PER", meta={"ids": ["Q7259"]})
    assert linked.key == plain.key
    assert len({plain, linked}) == 2
    assert Document("Ada", [linked]).entities[0].meta == {"ids": ["Q7259"]}


def test_entities_that_are_added_later_make_a_document_labelled():
    document = Document("Ada", labelled=False)
    document.entities.append(Entity(0, 3, "PER", "Ada"))
    assert document.labelled
    assert len(document.to_dict()["entities"]) == 1


def test_the_dictionary_is_the_record_that_files_hold(tmp_path):
    entity = Entity(0, 5, "X", score=0.5, fragments=((0, 1), (4, 5)), attention=((2, 3, 0.25),), meta={"kb": [1]})
    documents = [Document("a b c", [entity], "d", words=[(0, 1)], meta={"n": 1}), Document("", id="e", labelled=False)]
    write(documents, tmp_path / "a.jsonl")
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert records == [document.to_dict() for document in documents]
    assert list(map(Document.from_dict, records)) == list(read(tmp_path / "a.jsonl")) == documents
    assert Document.from_dict(records[0]).entities[0].attention == entity.attention


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("text", "needs a text"),
        ({"body": "Ada"}, "needs a text"),
        ({"text": "Ada", "entities": "none"}, "must be a list"),
        ({"text": "Ada", "entities": [[0, 3, "P"], {"start": 0}]}, "entity 2 of the record"),
        ({"text": "Ada", "entities": [{"start": 0, "end": 2, "label": "P", "text": "Ada"}]}, "the text there is 'Ad'"),
    ],
)
def test_a_bad_record_is_refused(record, message):
    with pytest.raises(SgtgeoError, match=message):
        Document.from_dict(record)


@pytest.mark.parametrize(
    "module",
    [
        "document",
        "entities.linking",
        "entities.redaction",
        "formats.reading",
        "formats.writing",
        "corpus.labelled",
        "metrics.report",
        "metrics.scoring",
        "view.entities",
    ],
)
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(import_module(f"sgtgeo.{module}"))
    assert attempted > failed == 0
