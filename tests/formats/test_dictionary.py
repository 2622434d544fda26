import gzip

import pytest

from sgtgeo import SgtgeoError
from sgtgeo.formats.dictionary import read_dictionary

ENTRIES = [("Drug", "café, strong", ""), ("Ill", "flu", "")]
TEXT = "Drug\tcafé, strong\nIll\tflu\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n\r\n").encode(),
        gzip.compress(TEXT.encode(), mtime=0),
        'type\tname\nDrug\t"café, strong"\t\n Ill \t flu'.encode(),
        'Name,Type,Note\r\n"café, strong",Drug,x\r\n,,\r\nflu,Ill\r\n'.encode(),
        'name,type,note\r\n"café, strong",Drug,"Hot.\r\nBitter, too"\r\nflu,Ill,'.encode(),
        "Our names, 2024;\n\nTERM; Entity type\ncafé, strong; Drug\nflu; Ill\n".encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "gzip", "spreadsheet", "csv", "note-of-two-lines", "title"],
)
def test_what_reads_the_same(tmp_path, content):
    (tmp_path / "names").write_bytes(content)
    assert read_dictionary(tmp_path / "names") == ENTRIES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no entries"),
        (b"Ill\tflu\naspirin\n", "names:2: .*not a type, a tab and a name"),
        (b"Ill\tflu\tD01\n", "names:1: "),
        (b"\tflu\n", "names:1: "),
        (b"name,type\n1,2-diol,Drug\n", "names:2: .*more cells than the header"),
        (b"name,type\nflu,\n", "names:2: .*lacks a type"),
        (b"name,label,type\nflu,Influenza,Ill\n", "names:1: .*two columns for the type"),
        (b"flu,Ill\n", "a header with type and name"),
        (TEXT.encode("cp1252"), "--encoding"),
        ("".join(f"name {n}\tIll\n" for n in range(10)).encode(), "Put the type first"),
    ],
)
def test_what_is_refused(tmp_path, content, message):
    (tmp_path / "names").write_bytes(content)
    with pytest.raises(SgtgeoError, match=message):
        read_dictionary(tmp_path / "names")


def test_ids_and_synonyms(tmp_path):
    (tmp_path / "names").write_text('ID\tname\tsynonym\ttype\nD1\tflu\tgrippe\tIll\n\t5" nail\t\tTool\n')
    assert read_dictionary(tmp_path / "names") == [
        ("Ill", "flu", "D1"),
        ("Ill", "grippe", "D1"),
        ("Tool", '5" nail', ""),
    ]


@pytest.mark.parametrize(
    ("cell", "synonyms"),
    [
        ("Grippe, Asian | 1,2-flu|", ["Grippe, Asian", "1,2-flu"]),
        ("a; b, c", ["a", "b, c"]),
        ("a, 1,2-b", ["a", "1,2-b"]),
    ],
)
def test_a_cell_of_several_synonyms(tmp_path, cell, synonyms):
    (tmp_path / "names").write_text(f"name\ttype\tid\tSynonyms\nflu\tIll\tD1\t{cell}\n")
    assert read_dictionary(tmp_path / "names") == [("Ill", name, "D1") for name in ("flu", *synonyms)]


def test_a_missing_file(tmp_path):
    with pytest.raises(SgtgeoError, match="No such file"):
        read_dictionary(tmp_path / "names")
