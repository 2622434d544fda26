"""How a format is chosen."""

import re
from pathlib import Path

import pytest

from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from sgtgeo.formats.registry import FORMATS, READ_FORMATS
from tests.formats.samples import EXPECTED, FILES, content, found

PLAIN = [
    "Dear Mira,\n\nWrite, text, or ring us.\nWe are in Lund, Sweden, this week.\n",
    "Mira Sand, text\nOle Brek, post\nIvo Tal, phone\n",
    "Mira,text\nOle,post\nIvo,text\n",
    "Mira;phone\nOle;text\nIvo;post\n",
    "Mira O\nOle AB\nIvo O\nSara B\n",
    "Mira\tO\nOle\tA\nIvo\tO\n",
    "Mira O\nOle B-negative\nIvo O\n",
    "Mira 0\nOle 3\nIvo 0\n",
    "Mira 0\nOle absent\nIvo 0\n",
    "eggs 0\nmilk OK\nflour 0\n",
    "Monday off\nTuesday O\nnext O\n",
    "Name\tLabel\nMira\tO\nOle\tA\nIvo\tO\n",
    "Mira O\nOle B-NEG\nIvo O\n",
    "Wien U-Bahn\nGraz S-Bahn\n",
    "Take B-vitamins\nAvoid E-numbers\nWear S-size\n",
    "Plan B\nGroup O\nVitamin E\n",
    "1. Mira O\n2. Ole B\n3. Ivo O\n",
    "| Who | Text |\n|---|---|\n| Mira | See you there |\n",
    "Minutes\n\nname,text\nMira,See you there\nOle,I will come\n\nThat was all.\n",
    "Text\nThe first line.\nThe second line.\n",
    "Words, words, words\nsaid Hamlet, sadly, once\n",
    "Tags look like this:\n\nMira B-PER\nleft O\n. O\n",
    '{"name": "Mira"} is what the form sends.\nAsk Ole about it.\n',
    '["Quoted"] words open this note.',
    '<?xml version="1.0"?> starts each file that Mira sent.',
    "<html> is the first tag.",
    "Keys are a|t|b in the old system.\nAsk Mira.\nOr Ole.\n",
    "Subject: lunch\nFrom: Mira\nTo: Ole\n",
    "Mira\nOle\nIvo\n",
    "Our report\nMira\tPER\nleft\tO\n.\tO\n",
    "Blood group\nMira O\nOle A\n- O\n",
    "Mira B-Wing\nOle E-Wing\n",
    "I-beam steel\nI-beam iron\n",
    "Monday\t0\nTuesday\tOFF\nrest\t0\n",
    "O Fortuna\nO Canada\nO night\n",
    "Mira Sand;text\nOle Brek;by phone\n",
    "Ring,text,write\nMira Sand,Ole Brek,Ivo Tal\n",
    "Who | Text\nMira | See you there\n",
    "id|text\n---|---\n1|See you there\n",
    "| id | text |\n|---|---|\n| 1 | See you there |\n",
    "Title,Words\nThe Long Road,3000 or so\n",
    "Name,Data\nMira Sand,born in May\n",
    '{\n "theme": "dark"\n}\n',
    "[]\n",
    "-DOCSTART- is the marker that Mira uses.\nAsk her.\n",
    "# begin document review on Monday\n\nMira leads it.\n",
    "1 Mira Sand born in Lund 1970 lives in Oslo\n",
]


@pytest.mark.parametrize("name", ["note.txt", "NOTE.MD"])
@pytest.mark.parametrize("text", PLAIN)
def test_plain_text_stays_one_document(load, text, name):
    assert [(d.text, d.labelled) for d in load(text, name)] == [(text, False)]


@pytest.mark.parametrize("text", PLAIN[:21])
def test_so_it_does_without_an_extension(load, text):
    assert [d.text for d in load(text)] == [text]


@pytest.mark.parametrize("name", FILES)
def test_a_whole_file_of_any_format_is_read_under_the_name_of_plain_text(load, name):
    assert content(load(FILES[name][1], "corpus.txt")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("Mira O\nOle AB\nIvo O\n", "conll"),
        ("Our notes\n\nMira B-PER\nleft O\n. O\n", "conll"),
        ("n,text\n1,a\n", "csv"),
    ],
)
def test_where_two_readings_stay_open_both_are_named(load, caplog, text, format):
    assert [d.text for d in load(text, "a.txt")] == [text]
    assert f"--from {format} or --from text" in caplog.text
    caplog.clear()
    load(text, "a.txt", format="text")
    assert not caplog.text


def test_a_table_without_ids_under_the_name_of_plain_text_is_pointed_out(load, caplog):
    assert [d.text for d in load("Who\tText\nMira\tSee you there\n", "a.txt")] == ["See you there"]
    assert "--from text keeps it whole" in caplog.text


def test_tags_that_are_part_of_their_tokens_are_pointed_out(load, caplog):
    assert not load("Mira|B-PER\nleft|O\n", "a.conll")[0].labelled
    assert "inline annotations" in caplog.text


def test_one_bad_line_in_a_long_corpus_is_an_error_not_plain_text(load):
    with pytest.raises(SgtgeoError, match=r"a\.txt:91: "):
        load("Mira B-PER\nleft O\n\n" * 30 + "oops\n", "a.txt")


def test_short_texts_with_classes_are_a_table_and_not_tagged_tokens(load):
    assert [d.text for d in load("id,text,label\n1,good,0\n2,bad,spam\n3,ok,0\n", "a.csv")] == ["good", "bad", "ok"]


@pytest.mark.parametrize(("name", "format"), [("own.jsonl", "csv"), ("table.csv", "jsonl"), ("own.jsonl", "pubtator")])
def test_a_named_format_is_never_overruled(load, name, format):
    with pytest.raises(SgtgeoError, match="--from"):
        load(FILES[name][1], name, format=format)


def test_the_extension_settles_what_the_content_leaves_open(load):
    assert found(load("Mira O\nOle AB\nIvo O\n", "a.conll")) == [("Ole", "AB")]
    assert [d.text for d in load("n,text\n1,a\n", "a.csv")] == ["a"]


@pytest.mark.parametrize(
    "table", ["id,body\n1,Hello\n2,text\n3,Bye\n", "body\nHello\ntext\nBye\n", "a;b\nx;Text\ny;z\n"]
)
def test_a_cell_that_says_text_is_no_header(load, table):
    with pytest.raises(SgtgeoError, match="--text-column"):
        load(table, "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        '<ENAMEX TYPE="PERSON">Mira</ENAMEX> left.',
        "<PER>Mira</PER> left <LOC>Lund</LOC>.",
        "<START:person> Mira <END> left .",
        "[Mira](PERSON) left.",
        "[PER Mira ] left .",
        "Mira/B-PER left/O ./O",
        "[Lund](city) it is.",
        '[Lund]{"entity": "city"} it is.',
        "wake me at [time : nine]",
        "Mira|B-PER\nleft|O\n",
        "Mira/PERSON left/O",
        "Mira|NNP|I-PER left|VBD|O",
        "[Mira]PER left.",
        "[Mira](person) left.",
        "<persName>Mira</persName> left.",
        "Mira\tB-name\nSand\tI-name\nleft\tOther\n",
        'TRAIN = [("Mira left.", {"entities": [(0, 4, "PER")]})]',
    ],
)
def test_inline_annotations_are_pointed_out(load, caplog, text):
    assert [d.text for d in load(text, "a.txt")] == [text]
    assert "inline annotations" in caplog.text


def test_files_of_one_name_get_different_ids(save, tmp_path):
    paths = [save("x", name) for name in ("a/n.txt", "b/n.txt", "b/m.txt", "b/m.md")]
    assert [d.id for d in read(paths)] == ["a/n", "b/n", "m.txt", "m.md"]
    assert [d.id for d in read([tmp_path / "a", tmp_path / "b"])] == ["a/n", "m.md", "m.txt", "b/n"]


def test_the_docs_list_the_table():
    docs = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")

    def listed(flag):
        rows = re.search(rf"\| `{flag}` \|.*\n.*\n((?:\|.*\n)+)", docs)[1].splitlines()
        cells = [[re.findall("`(.+?)`", cell) for cell in row.split("|")[1:3]] for row in rows]
        return {name: tuple(extensions) for names, extensions in cells for name in names}

    assert listed("--from") == {name: FORMATS[name].extensions for name in READ_FORMATS}
    assert listed("--to").keys() == {name for name, format in FORMATS.items() if format.write}
