import gzip

import pytest

from sgtgeo import SgtgeoError
from sgtgeo.formats.dictionary import read_dictionary

ENTRIES = [("Drug", "café, strong"), ("Ill", "flu")]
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
    ],
    ids=["plain", "bom", "utf-16", "crlf", "gzip", "spreadsheet"],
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
        (TEXT.encode("cp1252"), "--encoding"),
        ("".join(f"name {n}\tIll\n" for n in range(10)).encode(), "Put the type first"),
    ],
)
def test_what_is_refused(tmp_path, content, message):
    (tmp_path / "names").write_bytes(content)
    with pytest.raises(SgtgeoError, match=message):
        read_dictionary(tmp_path / "names")


def test_a_missing_file(tmp_path):
    with pytest.raises(SgtgeoError, match="No such file"):
        read_dictionary(tmp_path / "names")
