import csv
import gzip
import io
import json
import sys
from datetime import date

import numpy as np
import pytest

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read, write
from sgtgeo.formats.registry import WRITE_FORMATS
from tests.formats.samples import EXPECTED, FILES, content, found

NESTED = Document(
    "Bank of Oslo shut. Ada left.",
    [
        Entity(0, 12, "ORG", score=0.5),
        Entity(8, 12, "LOC"),
        Entity(19, 27, "X", fragments=((19, 22), (23, 27))),
    ],
    "d1",
)


def untouched():
    pytest.fail("a document was pulled")
    yield


def failing():
    yield NESTED
    raise KeyboardInterrupt


@pytest.fixture
def written(capsys):
    def written(format, *documents):
        write(documents, format=format)
        return capsys.readouterr().out

    return written


@pytest.mark.parametrize("format", sorted(set(WRITE_FORMATS) - {"html", "entities", "text"}))
def test_what_is_written_reads_back(load, tmp_path, format):
    write(load(FILES["columns.conll"][1]), tmp_path / "out", format=format)
    assert content(read(tmp_path / "out")) == EXPECTED


def test_jsonl_is_the_documented_line(written):
    document = Document("Aspirin eased it.", [Entity(0, 7, "Chemical", score=0.99)], "d1", meta={"year": 1999})
    assert written("jsonl", document) == (
        '{"id": "d1", "text": "Aspirin eased it.", "entities": [{"start": 0, "end": 7, "label": "Chemical", '
        '"text": "Aspirin", "score": 0.99}], "label_source": "model", "year": 1999}\n'
    )


def test_jsonl_is_strict_and_loses_no_field(written, caplog):
    meta = {"text": 1, "nan": float("nan"), "day": date(2020, 1, 2), "array": np.arange(2)}
    line = written("jsonl", Document("\ud800\u2028\x9b", [], meta=meta))
    assert line.isascii()
    assert json.loads(line) == {
        "text": "\ud800\u2028\x9b",
        "entities": [],
        "meta_text": 1,
        "nan": None,
        "day": "2020-01-02",
        "array": [0, 1],
    }
    assert "written as 'meta_text'" in caplog.text


def test_conll_keeps_the_outermost_and_counts_the_rest(written, caplog):
    assert written("conll", NESTED) == (
        "-DOCSTART-\tO\n\nBank\tB-ORG\nof\tI-ORG\nOslo\tI-ORG\nshut\tO\n.\tO\n\nAda\tO\nleft\tO\n.\tO\n\n"
    )
    assert "1 nested or overlapping mention left out" in caplog.text
    assert "1 discontinuous mention left out" in caplog.text


def test_conll_bends_its_own_splits_to_keep_a_mention(written, caplog):
    text = written("conll", Document("An antiviral. Drug", [Entity(7, 18, "A B")]))
    assert text.endswith("anti\tO\nviral\tB-A_B\n.\tI-A_B\nDrug\tI-A_B\n\n")
    assert [message.split()[:2] for message in caplog.messages] == [
        ["1", "word"],
        ["1", "label"],
        ["1", "sentence"],
        ["1", "text"],
    ]


def test_conll_keeps_a_corpus_s_tokens_whole(written, caplog):
    document = Document("IL-2 gene", [Entity(0, 2, "X")], words=[(0, 4), (5, 9)])
    assert written("conll", document) == "-DOCSTART-\tO\n\nIL-2\tO\ngene\tO\n\n"
    assert "1 mention left out for covering no whole tokens" in caplog.text


def test_pubtator(written, caplog):
    assert written("pubtator", NESTED) == (
        "d1|t|Bank of Oslo shut.\nd1|a|Ada left.\nd1\t0\t12\tBank of Oslo\tORG\t-\nd1\t8\t12\tOslo\tLOC\t-\n\n"
    )
    assert "1 discontinuous mention left out" in caplog.text


def test_label_studio_counts_code_points(written):
    (task,) = json.loads(
        written("label-studio", Document("😀 Ada", [Entity(2, 5, "P", score=0.5)], "d", meta={"n": 1}))
    )
    assert task["data"] == {"text": "😀 Ada", "id": "d", "n": 1}
    value = {"start": 2, "end": 5, "text": "Ada", "labels": ["P"]}
    assert task["predictions"][0]["result"] == [
        {"id": "e0", "from_name": "label", "to_name": "text", "type": "labels", "value": value, "score": 0.5}
    ]


def test_csv_has_a_row_for_each_mention(written):
    assert list(csv.reader(io.StringIO(written("csv", NESTED, Document("None.", [], id="d2"))))) == [
        ["id", "start", "end", "label", "mention", "score", "text", "label_source"],
        ["d1", "", "", "", "", "", NESTED.text, "people"],
        ["d1", "0", "12", "ORG", "Bank of Oslo", "0.5", NESTED.text, "people"],
        ["d1", "8", "12", "LOC", "Oslo", "", "", "people"],
        ["d2", "", "", "", "", "", "None.", "people"],
    ]


@pytest.mark.parametrize("formula", ["=cmd()", "+1", "-1", "@a", "\t=a", " =a", "'=a"])
def test_a_formula_stays_text_in_csv_and_reads_back(written, load, formula):
    entity = Entity(len(formula) - len(formula.lstrip()), len(formula), formula)
    document = Document(formula, [entity], formula, meta={"=key": formula})
    text = written("csv", document)
    header, _, row = csv.reader(io.StringIO(text))
    assert (header[-1], row.count(f"'{formula}"), row[4]) == ("'=key", 4 + (entity.start == 0), f"'{formula.lstrip()}")
    assert load(text) == [document]


def test_markup_stays_text_in_html(written):
    page = written("html", Document("<img src=a>", [Entity(0, 4, "<img src=b>")], "<img src=c>"))
    assert "<img" not in page
    assert "&lt;img" in page


def test_an_id_never_leaves_the_brat_folder(tmp_path, caplog):
    ids = ["../up", "/root", "..\\up", "..", "NUL", "a", "A", "a", "é" * 300, "x\0y", "README", None]
    write(
        [Document(f"{n}", [Entity(0, 1, "X")], id) for n, id in enumerate(ids)],
        tmp_path / "out",
        format="brat",
    )
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert sorted(int(d.text) for d in read(tmp_path / "out")) == list(range(len(ids)))
    assert "9 ids changed" in caplog.text


def test_brat_holds_fragments(tmp_path):
    write([NESTED], tmp_path, format="brat")
    assert (tmp_path / "d1.ann").read_text().endswith("T3\tX 19 22;23 27\tAda left\n")
    assert [e.key for e in next(read(tmp_path)).entities] == [e.key for e in NESTED.entities]


@pytest.mark.parametrize(
    ("name", "start"), [("a.CSV", b'"id"'), ("a.conll.gz", b"-DOC"), ("a.html", b"<!"), ("a.out", b'{"id"')]
)
def test_the_extension_names_the_format(tmp_path, name, start):
    write([NESTED], tmp_path / name)
    data = (tmp_path / name).read_bytes()
    assert (gzip.decompress(data) if name.endswith(".gz") else data).startswith(start)


@pytest.mark.parametrize(
    ("out", "format", "cause"),
    [
        ("a", "docx", "--to one of jsonl"),
        ("missing/a", None, "folder does not exist"),
        ("file/a", None, "can't write here"),
        ("a" * 300, None, "can't write here"),
        (".", None, "is a folder"),
        (".", "brat", "not an empty folder"),
        ("file", "brat", "not an empty folder"),
        (None, "brat", "--out"),
    ],
)
def test_a_mistake_fails_before_any_document_is_pulled(save, tmp_path, out, format, cause):
    save("", "file")
    with pytest.raises(SgtgeoError, match=cause):
        write(untouched(), out and tmp_path / out, format=format)


@pytest.mark.parametrize("format", WRITE_FORMATS)
def test_a_failure_leaves_nothing_behind(tmp_path, format):
    with pytest.raises(KeyboardInterrupt):
        write(failing(), tmp_path / "out", format=format)
    assert not list(tmp_path.iterdir())


def test_a_file_survives_a_failure_and_can_be_converted_in_place(save):
    path = save(FILES["columns.conll"][1])
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt):
        write(failing(), path)
    write(read(path), path)
    assert found(read(path, format="jsonl"))[-1] == ("Acme", "ORG")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("format", sorted(set(WRITE_FORMATS) - {"brat", "docbin", "parquet", "entities"}))
def test_a_document_is_written_before_the_next_is_pulled(capsys, format):
    def documents():
        yield NESTED
        assert "shut" in capsys.readouterr().out

    write(documents(), format=format)


def test_control_codes_do_not_reach_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write([Document("é\x1b[2J\x9b", id="d")], format="pubtator")
    assert capsys.readouterr().out.startswith("d|t|é\\x1b[2J\\x9b\n")
