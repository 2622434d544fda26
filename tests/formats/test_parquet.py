import io
import json
import pickle
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read, write
from sgtgeo.formats.tables import parquet
from tests.formats.samples import EXPECTED, TAGS, TEXTS, TOKENS, content, each, spans

arrow = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


def test_a_dataset_s_file_names_its_tags_and_types(tmp_path):
    datasets = pytest.importorskip("datasets")
    tags, types = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG"], ["PER", "LOC", "ORG"]
    number, text = datasets.Value("int32"), datasets.Value("string")
    tagged = {"tokens": TOKENS, "ner_tags": [list(map(tags.index, row)) for row in TAGS]}
    features = {"tokens": datasets.List(text), "ner_tags": datasets.List(datasets.ClassLabel(names=tags))}
    datasets.Dataset.from_dict(tagged, datasets.Features(features)).to_parquet(tmp_path / "tags.parquet")
    marked = {"text": TEXTS, "spans": [[s | {"label": types.index(s["label"])} for s in row] for row in each(spans)]}
    span = {"start": number, "end": number, "label": datasets.ClassLabel(names=types)}
    features = datasets.Features({"text": text, "spans": datasets.List(span)})
    datasets.Dataset.from_dict(marked, features).to_parquet(tmp_path / "spans")
    assert content(read(tmp_path)) == EXPECTED * 2


def test_other_columns_keep_their_values_and_types(tmp_path):
    columns = {
        "small": arrow.array([1, None], arrow.int8()),
        "huge": arrow.array([2**64 - 1, 0], arrow.uint64()),
        "real": arrow.array([0.1, float("inf")], arrow.float32()),
        "when": arrow.array([1_700_000_000_123_456_789, None], arrow.timestamp("ns", "UTC")),
        "day": [date(2020, 1, 2), None],
        "price": arrow.array([Decimal("1.50"), None], arrow.decimal128(9, 2)),
        "blob": [b"\xff\0", b""],
        "kind": arrow.array(["a", "b"]).dictionary_encode(),
        "pairs": arrow.array([[("k", 1)], []], arrow.map_(arrow.string(), arrow.int32())),
        "nested": [{"a": [1.5]}, None],
        "never": arrow.array([None, None], arrow.string()),
        "labels": [[], ["news"]],
    }
    pq.write_table(arrow.table({"body": TEXTS, **columns}), tmp_path / "in.parquet")
    documents = pickle.loads(pickle.dumps(list(read(tmp_path / "in.parquet", text_column="body", text_only=True))))
    write(documents, tmp_path / "out.parquet")
    before, after = (pq.read_table(tmp_path / name) for name in ("in.parquet", "out.parquet"))
    assert after["text"].to_pylist() == TEXTS
    assert after.select(list(columns)).equals(before.select(list(columns)))
    write(documents[1:], tmp_path / "part.parquet")
    assert pq.read_schema(tmp_path / "part.parquet").equals(after.schema)


@pytest.mark.parametrize("text_only", [False, True])
@pytest.mark.parametrize("name", ["tokens", "words"])
def test_ids_tokens_and_numbered_tags_come_back_as_they_were(tmp_path, text_only, name):
    features = {"ner_tags": {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}, "_type": "List"}}
    table = arrow.table(
        {
            "id": arrow.array([7, None], arrow.int32()),
            name: [["Ada", "ran"], ["Rain"]],
            "ner_tags": arrow.array([[1, 0], [0]], arrow.list_(arrow.int8())),
            "tags": ['["news"]', None],
        },
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pq.write_table(table, tmp_path / "in.parquet")
    write(read(tmp_path / "in.parquet", text_only=text_only), tmp_path / "out.parquet")
    after = pq.read_table(tmp_path / "out.parquet")
    assert after.select(table.column_names).equals(table)
    assert after.schema.metadata[b"huggingface"] == table.schema.metadata[b"huggingface"]
    assert content(read(tmp_path / "out.parquet")) == [("Ada ran", [] if text_only else [(0, 3, "PER")]), ("Rain", [])]


def test_a_field_that_was_changed_is_written_as_it_is_now(tmp_path):
    pq.write_table(arrow.table({"id": [7], "text": ["a"], "year": [1999], "old": [1]}), tmp_path / "in.parquet")
    [document] = read(tmp_path / "in.parquet")
    document.id, document.meta["year"] = "seven", 2000
    del document.meta["old"]
    write([document], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"id": "seven", "text": "a", "entities": None, "year": 2000}
    ]


@pytest.mark.parametrize("kind", ["one cell", "one cell in many rows", "one cell many times in a list"])
def test_a_small_file_that_unpacks_to_too_much_is_refused(tmp_path, kind):
    repeated = arrow.DictionaryArray.from_arrays([0] * 4000, ["a" * 1_000_000])
    columns = {
        "one cell": {"text": ["a" * 40_000_000]},
        "one cell in many rows": {"text": repeated},
        "one cell many times in a list": {"text": ["a"], "list": arrow.ListArray.from_arrays([0, 4000], repeated)},
    }
    pq.write_table(arrow.table(columns[kind]), tmp_path / "in.parquet", compression="zstd", store_schema=False)
    with pytest.raises(SgtgeoError, match="--max-compression-ratio"):
        list(read(tmp_path / "in.parquet"))


def test_a_column_may_first_show_or_change_its_type_in_a_later_batch(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(parquet, "_WRITTEN_ROWS", 1)
    when = datetime(2020, 1, 2, tzinfo=UTC)
    documents = [
        Document("a", id="a", meta={"n": 1, "mixed": 1, "late": None}, labelled=False),
        Document("b c", [Entity(0, 3, "X", fragments=((0, 1), (2, 3)), meta={"kb": "Q1"})], "b", words=[(0, 1)]),
        Document("d", id="d", meta={"n": 1.5, "mixed": "x", "late": when}),
    ]
    write(documents, tmp_path / "out.parquet")
    copies = list(read(tmp_path / "out.parquet"))
    assert [(d.entities, d.words, d.labelled) for d in copies] == [(d.entities, d.words, d.labelled) for d in documents]
    assert [copies[0].meta, copies[2].meta] == [
        {"n": 1, "mixed": "1", "late": None},
        {"n": 1.5, "mixed": '"x"', "late": when},
    ]
    assert caplog.messages == ["1 column written as JSON text, for values of mixed types (first: 'mixed')."]


def test_a_cell_that_python_cannot_hold_costs_only_its_row(tmp_path):
    days, errors = arrow.array([0, -800_000, 1], arrow.date32()), []
    pq.write_table(arrow.table({"text": ["a", "b", "c"], "day": days}), tmp_path / "in.parquet")
    assert [d.id for d in read(tmp_path / "in.parquet", on_bad_record=errors.append)] == ["in-1", "in-3"]
    assert [error.line for error in errors] == [2]


def test_parts_are_given_one_schema(tmp_path):
    documents = [
        Document("a", id="a", meta={"author": None, "mixed": 1}),
        Document(
            "b", [Entity(0, 1, "X", meta={"concept_id": "Q1"})], "b", meta={"author": "Ada", "mixed": "x", "n": 2}
        ),
    ]
    paths = [tmp_path / f"{number}.parquet" for number in range(2)]
    for document, path in zip(documents, paths, strict=True):
        write([document], path)
    for _ in range(2):
        parquet.give_one_schema(paths)
        table = pq.read_table(tmp_path).to_pydict()
        assert (table["author"], table["mixed"], table["n"]) == ([None, "Ada"], ["1", "x"], [None, 2])
        assert table["entities"][1][0]["concept_id"] == "Q1"


@pytest.mark.parametrize("value", [{"hashtags": ["ada"]}, ["#ada"], [{"tag": "ada"}]], ids=str)
def test_a_column_of_the_user_s_own_that_is_called_entities_is_kept_in_tagging(tmp_path, value):
    pq.write_table(arrow.table({"text": ["Ada left."], "entities": [value]}), tmp_path / "in.parquet")
    write(read(tmp_path / "in.parquet", text_only=True), tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["meta_entities"].to_pylist() == [value]


def test_pipes_and_no_documents(tmp_path, monkeypatch, capsysbinary):
    write([Document("Ada", [Entity(0, 3, "P")])], format="parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(capsysbinary.readouterr().out)))
    assert content(read("-")) == [("Ada", [(0, 3, "P")])]
    write([], tmp_path / "none.parquet")
    assert list(read(tmp_path / "none.parquet")) == []


def test_a_bad_row_and_a_cut_file_are_named(tmp_path):
    path, errors = tmp_path / "in.parquet", []
    pq.write_table(arrow.table({"text": ["a", "b"], "entities": [[{"start": 0, "end": 5, "label": "X"}], []]}), path)
    assert [d.id for d in read(path, on_bad_record=errors.append)] == ["in-2"]
    assert [error.line for error in errors] == [1]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SgtgeoError, match="not a whole Parquet file"):
        list(read(path))


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("pyarrow", "a.parquet", "parquet"), ("spacy", "a.spacy", "spacy")]
)
def test_a_missing_library_is_named_before_any_work(save, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    path = save("", name)
    with pytest.raises(SgtgeoError, match=rf"pip install 'sgtgeo\[{extra}\]'"):
        list(read(path))
    with pytest.raises(SgtgeoError, match=rf"pip install 'sgtgeo\[{extra}\]'"):
        write(map(pytest.fail, ["a document was pulled"]), path)
