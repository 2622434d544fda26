import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from tests.formats.samples import found

TEXT = "Seen:\nlung or skin cancer\n"
ANNOTATIONS = (
    "T1\tDisease 14 25\tskin cancer\nT2\tDisease 19 25;6 10\tcancer lung\n"
    "R1\tSame Arg1:T1 Arg2:T2\nA1\tNegated T1\n#1\tAnnotatorNotes T1\tunsure\n*\tEquiv T1 T2\n"
)


def test_a_folder_either_file_or_both_give_one_document(save, tmp_path):
    text, annotations = save(TEXT, "note.v1.txt"), save(ANNOTATIONS, "note.v1.ANN")
    save("[entities]\nDisease\n", "annotation.conf")
    for source in (tmp_path, text, annotations, [annotations, text]):
        (document,) = read(source)
        assert (document.id, document.text) == ("note.v1", TEXT)
        assert [e.key for e in document.entities] == [
            (6, 25, "Disease", ((6, 10), (19, 25))),
            (14, 25, "Disease", ()),
        ]
    assert [d.entities for d in read(tmp_path, format="text")] == [[]]


@pytest.mark.parametrize(("text", "start"), [("Seen:\r\nlung", 6), ("\ufeffSeen:\nlung", 7)])
def test_a_text_saved_by_windows_is_repaired(save, caplog, text, start):
    save(f"T1\tOrgan {start} {start + 4}\tlung\r\n", "a.ann")
    assert found(read(save(text, "a.txt"))) == [("lung", "Organ")]
    assert "1 mention moved" in caplog.text


def test_a_text_alone_is_not_labelled_and_annotations_alone_are_refused(save, tmp_path):
    for name in ("a.txt", "a.ann", "b.txt"):
        save("", name)
    for format in (None, "brat"):
        assert [(d.id, d.labelled) for d in read(tmp_path, format=format)] == [("a", True), ("b", False)]
    save("", "c.ann")
    with pytest.raises(SgtgeoError, match=r"c\.txt, is missing"):
        read(tmp_path)


@pytest.mark.parametrize("line", ["T1\tDisease 0 4\tlung", "T1\tDisease six 10\tlung", "Random words"])
def test_a_bad_line_is_named(save, line):
    save(TEXT, "a.txt")
    with pytest.raises(SgtgeoError, match=r"a\.ann:2: .*--skip-bad-mentions"):
        list(read(save(f"\n{line}\n", "a.ann")))
