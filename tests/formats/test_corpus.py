import pytest

from sgtgeo import Document, SgtgeoError
from sgtgeo.formats.corpus import iter_corpus, load_corpus


def test_documents_are_taken_only_as_they_are_asked_for():
    documents = iter([Document("a"), Document("b")])
    assert next(iter_corpus(documents)).text == "a"
    assert next(documents).text == "b"


def test_every_kind_of_source_gives_the_same_texts(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("Ada")
    for source in (path, str(path), [path], iter([path]), Document("Ada"), [Document("Ada")]):
        assert [document.text for document in load_corpus(source)] == ["Ada"]
    with pytest.raises(SgtgeoError, match="item 2 is a str, among Documents"):
        load_corpus([Document("Ada"), str(path)])
