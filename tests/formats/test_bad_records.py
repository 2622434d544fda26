"""Going on past records that can't be read."""

import gzip
import pickle

import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read


def skipping(source, **options):
    errors = []
    return list(read(source, on_bad_record=errors.append, **options)), errors


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"text": "b",}', "not valid JSON"),
        (b'{"text": "b', "not valid JSON"),
        (b'{"text": "b", "more": [', "not valid JSON"),
        (b"{", "not valid JSON"),
        (b"some words", "not valid JSON"),
        (b"42 apples", "expected a JSON object"),
        (b'["a", "b"]', "expected a JSON object"),
        (b"[1, 2]", "expected a JSON object"),
        (b"[INFO] started", "not valid JSON"),
        (b'{"text": "caf\xe9"}', "--encoding"),
        (b'{"text": 5}', "must be a string"),
        (b'{"body": "b"}', "--text-column"),
        (b'{"text": "b", "entities": [[0, 9, "X"]]}', "not a range"),
        pytest.param(b'{"text": "b", "x": ' + b"[" * 5000 + b"]" * 5000 + b"}", "--max-json-depth", id="deep"),
        pytest.param(b'{"text": "' + b"b" * 400_000 + b'"}', "--max-document-chars", id="long"),
    ],
)
def test_a_bad_line_of_json_costs_only_itself(save, bad, cause):
    path = save(b"\n".join([b'{"text": "a"}', bad, b'{"text": "c"}', bad, bad, b'{"text": "f"}']), "in.jsonl")
    documents, errors = skipping(path, max_document_chars=100_000)
    assert [(d.id, d.text) for d in documents] == [("in-1", "a"), ("in-3", "c"), ("in-6", "f")]
    assert [(error.file, error.line) for error in errors] == [(str(path), line) for line in (2, 4, 5)]
    assert cause in str(errors[0])
    with pytest.raises(SgtgeoError, match=f"in.jsonl:2: .*{cause}"):
        list(read(path, max_document_chars=100_000))


@pytest.mark.parametrize("bad", [b"2,b,c", b'2,"b"c', b'2,"b', b"2,caf\xe9"])
def test_a_bad_row_costs_only_itself(save, bad):
    documents, errors = skipping(save(b"id,text\n1,a\n" + bad + b'\n3,"c\nd"\n4,e\n', "in.csv"))
    assert [(d.id, d.text) for d in documents] == [("1", "a"), ("3", "c\nd"), ("4", "e")]
    assert [error.line for error in errors] == [3]


def test_a_bad_line_of_text_and_a_bad_item_of_an_array(save):
    documents, errors = skipping(save(b"a\n\xff\nc\n"), format="lines")
    assert ([d.text for d in documents], [error.line for error in errors]) == (["a", "c"], [2])
    documents, errors = skipping(save('[{"text": "a"},\n7,\n{"text": "c"},\n{"text": oops},\n{"text": "e"}]'))
    assert ([d.text for d in documents], [error.line for error in errors]) == (["a", "c"], [2, 4])
    assert str(errors[1]).endswith("The rest of the file was not read.")


def test_a_bad_file_of_a_folder_costs_only_itself(save, tmp_path):
    files = {"a.txt": b"a", "b.txt": b"\n\xff", "c.pdf": b"%PDF-1.7", "d.ann": b"", "e.gz": gzip.compress(b"e")[:-5]}
    for name, data in (files | {"f.txt": b"f"}).items():
        save(data, name)
    documents, errors = skipping(tmp_path)
    assert [d.text for d in documents] == ["a", "f"]
    places = sorted((error.file, error.line) for error in pickle.loads(pickle.dumps(errors)))
    assert places == [(str(tmp_path / name), 2 if name == "b.txt" else None) for name in list(files)[1:]]


def test_the_callback_can_end_the_reading(save):
    calls = []

    def give_up(error):
        calls.append(error)
        raise error

    with pytest.raises(SgtgeoError, match=r"input:2: .*string"):
        list(read(save('{"text": "a"}\n{"text": 5}\n{"text": 6}'), on_bad_record=give_up))
    assert len(calls) == 1
