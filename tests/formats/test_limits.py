import gzip

import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read, write
from tests.formats.samples import FILES, found, json_lines


@pytest.mark.parametrize("name", FILES)
def test_every_format_refuses_a_document_past_the_limit(load, name):
    with pytest.raises(SgtgeoError, match="--max-document-chars"):
        load(FILES[name][1], max_document_chars=25)


@pytest.mark.parametrize("start", ["", '{"text": "', "1|t|", 'id,text\n1,a\n2,b\n3,"', "<collection><document><id>"])
def test_a_document_that_never_ends_is_refused(load, start):
    with pytest.raises(SgtgeoError, match="--max-document-chars"):
        load(start + "word " * 100_000, max_document_chars=100_000)


@pytest.mark.parametrize("name", ["own.jsonl", "columns.conll", "abstracts.txt", "table.csv"])
def test_the_limit_is_for_a_document_not_for_a_file(load, name):
    assert len(load(FILES[name][1] * 300, max_document_chars=1000)) == 600


@pytest.mark.parametrize("format", ["jsonl", "csv", "pubtator", "label-studio"])
def test_a_million_words_are_within_the_limits_even_gzipped(load, tmp_path, format):
    text = "one line repeated again and " * 200_000 + "Ada"
    documents = load(json_lines({"text": text, "entities": [[len(text) - 3, len(text), "PER"]]}))
    write(documents, tmp_path / "book.gz", format=format)
    (book,) = read(tmp_path / "book.gz")
    assert (book.text == text, found([book])) == (True, [("Ada", "PER")])


def test_a_compression_bomb_is_refused_before_any_document(save):
    bomb = save(gzip.compress((b"\n" * 999 + b"a") * 40_000))
    with pytest.raises(SgtgeoError, match="--max-compression-ratio"):
        next(read(bomb, format="lines"))
    assert len(next(read(bomb, max_compression_ratio=2000)).text) == 40_000_000


def test_a_docbin_that_repeats_one_long_token_is_refused(load):
    spacy = pytest.importorskip("spacy")
    docs = spacy.tokens.DocBin(docs=[spacy.tokens.Doc(spacy.vocab.Vocab(), words=["a" * 100_000] * 400)])
    with pytest.raises(SgtgeoError, match="--max-compression-ratio"):
        load(docs.to_bytes())


@pytest.mark.parametrize("depth", [150, 100_000])
def test_deep_json_is_refused(load, depth):
    with pytest.raises(SgtgeoError, match=r"input:2: .*--max-json-depth"):
        load('{"text": ""}\n{"text": "", "x": ' + "[" * depth + "]" * depth + "}")


def test_the_depth_limit_is_an_option(load):
    assert len(load('{"text": "", "x": ' + "[" * 150 + "]" * 150 + "}", max_json_depth=151)) == 1


def test_offsets_cannot_stand_for_gigabytes(load):
    record = {"text": "a" * 200_000, "entities": [[start, 200_000, "X"] for start in range(2000)]}
    with pytest.raises(SgtgeoError, match="--max-document-chars"):
        load(json_lines(record))
    far = {"passages": [{"offset": 10**15, "text": "Far"}]}
    assert load(json_lines(far))[0].text == "Far"


@pytest.mark.parametrize(
    "declarations", ['<!ENTITY a "ha"><!ENTITY b "&a;&a;&a;&a;">', '<!ENTITY b SYSTEM "beside.txt">']
)
def test_xml_entities_are_refused(load, declarations):
    with pytest.raises(SgtgeoError, match="declares entities"):
        load(f"<!DOCTYPE collection [{declarations}]><collection><source>&b;</source></collection>")


def test_a_dtd_is_never_read(load, save):
    dtd = save('<!ENTITY secret "read">', "BioC.dtd")
    start = f'<!DOCTYPE collection SYSTEM "{dtd}"><collection><document><passage><offset>0</offset><text>'
    end = "</text></passage></document></collection>"
    assert load(f"{start}a &amp; b{end}")[0].text == "a & b"
    with pytest.raises(SgtgeoError, match="undefined entity"):
        load(f"{start}&secret;{end}")


def test_deep_xml_is_refused(load):
    with pytest.raises(SgtgeoError, match="nested over 100 deep"):
        load("<collection>" + "<a>" * 5000)
