"""CSV, TSV, DataFrames and Datasets."""

import gzip
import json

import numpy as np
import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read, write
from tests.formats.samples import EXPECTED, FILES, TAGS, TEXTS, TOKENS, content, each, json_lines, spans

NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG"]
NUMBERS = [[NAMES.index(tag) for tag in tags] for tags in TAGS]


@pytest.mark.parametrize(
    "table",
    [
        'id,text,year\n007,"a, ""b""; c",1999\n',
        'ID;Text;year\r\n007;"a, ""b""; c";1999\r\n;;\r\n',
        'sep=;\nid;text;year\n007;"a, ""b""; c";1999\n',
        'id\ttext\tyear\n007\ta, "b"; c\t1999\n',
        'id|text|year\n007|a, "b"; c|1999\n',
        'id, text, year\n007, "a, ""b""; c", 1999\n',
        'Notes,,\n\n,id,text,year,\n,007,"a, ""b""; c",1999,\n,id,text,year,\n',
    ],
)
def test_every_dialect_gives_the_same_document(load, table):
    (document,) = load(table, "table.csv")
    assert (document.id, document.text, document.meta) == ("007", 'a, "b"; c', {"year": "1999"})


def test_line_breaks_empty_texts_and_repeated_headings(load):
    documents = load('text,n,n\r\n"a\r\nb",1,2\r\n,3,4\r\n', "t.csv")
    assert [(d.id, d.text, d.meta) for d in documents] == [
        ("t-1", "a\r\nb", {"n": "1", "n_3": "2"}),
        ("t-2", "", {"n": "3", "n_3": "4"}),
    ]


def test_one_column_needs_no_quotes_and_unquoted_tsv_keeps_its_own(load):
    assert [d.text for d in load('text\nOne, two\n"Three, four"\n', "t.csv")] == ["One, two", "Three, four"]
    assert [d.text for d in load('id\ttext\n1\t"Go," I said\n2\t"Why\n', "t.tsv")] == ['"Go," I said', '"Why']


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,body\n1,a\n", "no column 'text'.*id,body.*--text-column"),
        ("id,text\n1,a\n2,b, c\n", "t.csv:3: 3 cells under a header of 2"),
        ('id,text\n1,"a\nb"\n2,"c\n3,d\n', "t.csv:4: unpaired quotes"),
        ("id,start,end,label,mention,text\nd,0,1,X,a,\n", "t.csv:2: .*sorting"),
    ],
)
def test_mistakes_are_named(load, table, cause):
    with pytest.raises(SgtgeoError, match=cause):
        load(table, "t.csv")


def test_a_table_of_mentions_after_a_spreadsheet_saved_it(load):
    rows = 'd;0;3;P;Ada;0,5;Ada ran;\nd;4,0;7;V;ran;;;"{""kb"": 1}"\n'
    (document,) = load("ID;Start;End;Label;Mention;Score;Text;Mention_Fields\n" + rows)
    assert [entity.meta for entity in document.entities] == [{}, {"kb": 1}]
    assert [(e.text, e.label, e.score) for e in document.entities] == [("Ada", "P", 0.5), ("ran", "V", None)]


def test_another_text_column(load):
    assert [(d.text, d.meta) for d in load("Body,text\na,b\n", text_column="body")] == [("a", {"text": "b"})]


def test_a_data_frame_and_the_csv_that_it_saves(load):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"text": TEXTS, "entities": each(spans), "stars": [4, None]})
    documents = list(read(frame))
    assert content(documents) == content(load(frame.to_csv())) == EXPECTED
    assert [(d.id, d.meta) for d in documents] == [("0", {"stars": 4}), ("1", {"stars": None})]
    arrays = pandas.DataFrame({"tokens": map(np.array, TOKENS), "ner_tags": map(np.array, NUMBERS)})
    assert content(read(arrays, tag_names=NAMES)) == EXPECTED


def test_a_missing_text_keeps_its_row(caplog):
    frame = pytest.importorskip("pandas").DataFrame({"text": ["a", None, "b"]})
    assert [d.text for d in read(frame)] == ["a", "", "b"]
    assert "1 record without text" in caplog.text


def test_a_dataset_names_its_own_tags():
    datasets = pytest.importorskip("datasets")
    features = {
        "tokens": datasets.List(datasets.Value("string")),
        "ner_tags": datasets.List(datasets.ClassLabel(names=NAMES)),
    }
    dataset = datasets.Dataset.from_dict({"tokens": TOKENS, "ner_tags": NUMBERS}, datasets.Features(features))
    for form in (dataset, dataset.with_format("pandas"), dataset.to_iterable_dataset()):
        assert content(read(form)) == EXPECTED
    with pytest.raises(SgtgeoError, match="choose one"):
        read(datasets.DatasetDict(train=dataset))
    by_key = [{key: [span[key] for span in found] for key in found[0]} for found in each(spans)]
    for entities in (each(spans), by_key):
        assert content(read(datasets.Dataset.from_dict({"text": TEXTS, "entities": entities}))) == EXPECTED


@pytest.mark.parametrize("closing", ['then "this" came', 'it was 5"', "no quote at all"])
def test_a_stray_quote_far_down_a_tsv_swallows_no_rows(load, caplog, closing):
    texts = [f"row number {n}" for n in range(5200)]
    texts[5000], texts[5100] = '"Hello', closing
    documents = load("id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)), "t.tsv")
    assert [d.text for d in documents] == texts
    assert "t.tsv:5002" in caplog.text


def test_quoted_line_breaks_stay_and_rows_inside_quotes_are_pointed_out(load, caplog):
    assert [d.text for d in load('id\ttext\tn\n1\t"a\nb\nc"\t2\n', "t.tsv")] == ["a\nb\nc"]
    assert not caplog.text
    load('id,text\n1,"Hello\n2,b\n3,it was 5"\n', "t.csv")
    assert "stray quote (first: " in caplog.text


@pytest.mark.parametrize(
    "spell",
    [json.dumps, str, lambda items: str(np.array(items)), " ".join],
    ids=["JSON", "Python", "NumPy", "spaces"],
)
def test_lists_in_cells(load, spell):
    frame = pytest.importorskip("pandas").DataFrame({"Tokens": map(spell, TOKENS), "tags": map(spell, TAGS)})
    assert content(load(frame.to_csv(), "t.csv")) == EXPECTED


def test_another_id_column(load):
    (document,) = load("id,Ref,text\n1,r7,a\n", id_column="ref")
    assert (document.id, document.meta) == ("r7", {"id": "1", "Ref": "r7"})
    with pytest.raises(SgtgeoError, match=r"input:2: no field 'key'.*--id-column"):
        load("id,text\n1,a\n", id_column="key")
    sentences = json_lines(*({"tokens": [word], "page": page} for word, page in zip("abc", (1, 1, 2), strict=True)))
    assert [(d.id, d.text) for d in load(sentences, id_column="page")] == [("1", "a\nb"), ("2", "c")]


def test_a_data_frame_s_index_is_kept():
    frame = pytest.importorskip("pandas").DataFrame({"text": ["a", "b"]}, index=[7, 3])
    assert [d.id for d in read(frame)] == ["7", "3"]
    assert [(d.id, d.meta) for d in read(frame.assign(id=["x", "y"]))] == [("x", {"index": 7}), ("y", {"index": 3})]


def test_an_empty_cell_is_an_empty_text(load):
    assert [d.text for d in load('text\na\n""\nb\n', "t.csv")] == ["a", "", "b"]


@pytest.mark.parametrize("deleted", range(1, 7))
def test_any_row_of_our_own_csv_can_be_deleted(load, tmp_path, deleted):
    write(load(FILES["own.jsonl"][1]), tmp_path / "out.csv")
    rows = (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    documents = load("".join(rows[:deleted] + rows[deleted + 1 :]), "edited.csv")
    assert [d.text for d in documents] == TEXTS
    assert sum(len(d.entities) for d in documents) == (4 if deleted in (1, 5) else 3)


def test_columns_of_tokens_and_tags_may_be_in_any_case():
    assert content(read(pytest.importorskip("pandas").DataFrame({"Tokens": TOKENS, "NER_Tags": TAGS}))) == EXPECTED


def test_csv_without_a_row_for_each_document_reads_back(load):
    rows = "a,0,3,P,Ada,0.5,Ada ran\na,4,7,V,ran,,\nb,,,,,,None\nc,0,2,P,Bo,,Bo\nc,0,2,P,Bo,,Bo\n"
    documents = load("id,start,end,label,mention,score,text\n" + rows, "a.csv")
    assert [(d.id, d.text, len(d.entities), d.labelled) for d in documents] == [
        ("a", "Ada ran", 2, True),
        ("b", "None", 0, True),
        *[("c", "Bo", 1, True)] * 2,
    ]


@pytest.mark.parametrize("name", ["a.parquet.gz", "a.spacy.gz"])
def test_a_gzipped_binary_file_is_named_as_that(load, name):
    with pytest.raises(SgtgeoError, match="Unpack it first"):
        load(gzip.compress(b"PAR1"), name)
