import gzip
import io
import sys

import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from tests.formats.samples import EXPECTED, FILES, content, found, json_lines

SAVED = {
    "as it is": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text[:40].encode()) + gzip.compress(text[40:].encode()),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines around": lambda text: f"\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_every_format_is_detected_from_its_content_however_it_is_saved(load, name, saved):
    assert content(load(SAVED[saved](FILES[name][1]), "no_extension")) == EXPECTED


@pytest.mark.parametrize("name", FILES)
def test_named_format_upper_case_extension_and_standard_input(load, monkeypatch, caplog, name):
    format, text = FILES[name]
    assert content(load(text, format=format)) == EXPECTED
    assert content(load(gzip.compress(text.encode()), name.upper() + ".GZ")) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode()), encoding="ascii"))
    assert content(read("-")) == EXPECTED
    assert bool(caplog.messages) == (format in ("conll2012", "pubtator")), "only these hold more than entities"


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "Give L-dopa daily.",
        "Give L-dopa daily\nStop L-dopa now\n",
        "Blood type O",
        "[1] A citation.\r\n\r\n[2] Another.\r\n",
        "{name} fills a template",
        "<b>bold</b> [SEP] </s>",
        "Text, images, and more\nwere lost.\nAll of them.",
        "İstanbul ﬁne e\u0301 😀\u00a0\t\u200b\u2028中文 русский عربي",
    ],
)
def test_prose_is_one_document_exactly_as_given(load, text):
    (document,) = load(text, "note.txt")
    assert (document.id, document.text, document.entities) == ("note", text, [])


def test_lines_give_a_document_each(load):
    assert [d.text for d in load("a\u2028b\r\n\r\nc", format="lines")] == ["a\u2028b", "", "c"]


def test_invalid_bytes_name_the_line_and_the_option(load):
    data = ("plain\n" * 20_000 + "café\n").encode("cp1252")
    with pytest.raises(SgtgeoError, match=r"input:20001: .*--encoding"):
        load(data)
    assert load(data, encoding="cp1252")[0].text.endswith("café\n")


@pytest.mark.parametrize("text", ["Hi", "Мира уехала", "Я тут", "Μίρα", "ميرا", "มิรา", "林小舟去了青石港。"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_wide_encodings_are_never_taken_for_utf_8(load, text, encoding):
    with pytest.raises(SgtgeoError, match="--encoding"):
        load(text.encode(encoding))
    assert load(text.encode(encoding), encoding=encoding)[0].text == text


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-be", "utf-16-le"])
def test_an_encoding_without_a_mark_must_be_named(load, encoding):
    data = FILES["bioc.xml"][1].replace("UTF-8", encoding).encode(encoding)
    with pytest.raises(SgtgeoError, match="--encoding"):
        load(data)
    assert content(load(data, encoding=encoding)) == EXPECTED


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04rest", "Excel"),
        (b"%PDF-1.7", "PDF"),
        (b"\0\0\0\1\0\0" * 9, "binary"),
        (gzip.compress(b"some text", mtime=0)[:-9], "cut short"),
        (b"\x1f\x8bnot gzip at all", "damaged"),
        (b"T1\tPER 0 3\tAda\n", "folder"),
        (b'<?xml version="1.0"?><html/>', "--from text"),
    ],
)
def test_other_files_are_named_for_what_they_are(load, data, cause):
    with pytest.raises(SgtgeoError, match=cause):
        load(data)


def test_a_folder_is_read_in_natural_order_with_ids_from_its_paths(save, tmp_path, caplog):
    for name in ("10.txt", "2.TXT", "sub/2.txt", ".hidden", "LICENSE"):
        save(name, name)
    save(json_lines({"text": "a"}, {"text": "b", "id": 7}), "more.jsonl")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert [d.id for d in read(tmp_path)] == ["2", "10", "more-1", "7", "sub/2"]
    assert caplog.messages == [f"1 file skipped as holding no documents (first: {tmp_path / 'LICENSE'})."]


def test_a_repeated_id_keeps_both_documents(load):
    assert [d.text for d in load("1|t|One\n\n1|t|Two\n")] == ["One", "Two"]
    assert [d.text for d in load(json_lines({"id": "a", "text": "x"}, {"id": "a", "text": "y"}))] == [
        "x",
        "y",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "docx"}, "--from one of jsonl"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"encoding": "hex"}, "unknown encoding"),
        ({"tag_columns": [1]}, "--tag-column"),
        ({"sentences_per_document": 0}, "at least 1"),
    ],
)
def test_a_bad_option_fails_at_the_call(save, options, cause):
    with pytest.raises(SgtgeoError, match=cause):
        read(save("text"), **options)


def test_a_bad_source_fails_at_the_call(save, tmp_path):
    with pytest.raises(SgtgeoError, match="no files to read"):
        read(tmp_path)
    for source in ([save("text"), tmp_path / "missing"], "", "a long text " * 500, "a\0b"):
        with pytest.raises(SgtgeoError, match="no such file"):
            read(source)
    for source in (None, [{"text": "a"}], io.StringIO("a")):
        with pytest.raises(SgtgeoError, match="Give paths"):
            read(source)


@pytest.mark.parametrize("name", ["own.jsonl", "columns.conll", "abstracts.txt", "table.csv", "tasks.json"])
def test_the_first_document_comes_before_the_rest_is_read(monkeypatch, name):
    stream = io.BytesIO(FILES[name][1].encode() * 10_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    documents = read("-")
    assert found([next(documents)])[0] == ("Zoë", "PER")
    assert stream.tell() < 200_000


def test_counts_are_reported_once_for_all_files_even_if_the_caller_stops(save, caplog):
    twice = json_lines({"text": "Ada", "entities": [[0, 3, "PER"]] * 2})
    documents = read([save(twice, "a"), save(twice, "b"), save(twice, "c")])
    next(documents), next(documents)
    documents.close()
    (message,) = caplog.messages
    assert message.startswith("2 repeated mentions kept once")
