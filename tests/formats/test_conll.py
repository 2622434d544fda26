import pytest

from sgtgeo.errors import SgtgeoError
from tests.formats.samples import found

WORDS = ["Ada", "King", "Lee", "saw", "New", "York", "City"]
SCHEMES = {
    "IOB1": "I-P I-P B-P O I-L-X I-L-X I-L-X",
    "IOB2": "B-P I-P B-P O B-L-X I-L-X I-L-X",
    "IOE2": "I-P E-P E-P O I-L-X I-L-X E-L-X",
    "BIOES": "B-P E-P S-P O B-L-X I-L-X E-L-X",
    "BILOU": "B-P L-P U-P O B-L-X I-L-X L-L-X",
    "BMES": "B-P E-P S-P O B-L-X M-L-X E-L-X",
    "lower case": "b-P i-P b-P o b-L-X i-L-X i-L-X",
}


def columns(*tags, separator=" "):
    return "".join(separator.join(row) + "\n" for row in zip(WORDS, *map(str.split, tags), strict=True))


@pytest.mark.parametrize("separator", [" ", "\t", "   ", " \t"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_gives_the_same_entities(load, scheme, separator):
    documents = load(columns(SCHEMES[scheme], separator=separator))
    assert found(documents) == [("Ada King", "P"), ("Lee", "P"), ("New York City", "L-X")]


def test_tags_without_prefixes_or_without_types(load):
    assert found(load(columns("PER PER O O LOC LOC O"))) == [("Ada King", "PER"), ("New York", "LOC")]
    assert found(load(columns("B I B O O O O"))) == [("Ada King", "Entity"), ("Lee", "Entity")]


def test_several_tag_columns_nest(load, caplog):
    text = columns("O O O O B-ORG I-ORG I-ORG", "O O O O B-LOC I-LOC O")
    assert found(load(text)) == [("New York City", "ORG"), ("New York", "LOC")]
    assert "columns 2, 3 as nested tags" in caplog.text
    assert found(load(text, tag_columns=[3])) == [("New York", "LOC")]
    with pytest.raises(SgtgeoError, match="have 3 columns"):
        load(text, tag_columns=[4])


def test_stacked_tags_nest(load):
    documents = load(columns("O O O O B-ORG|B-LOC I-ORG|L-LOC L-ORG"))
    assert found(documents) == [("New York City", "ORG"), ("New York", "LOC")]


def test_a_nested_column_that_starts_empty_is_read(load):
    assert found(load("word O _\n\n" * 8000 + "Ada B-PER B-NAME\n")) == [("Ada", "NAME"), ("Ada", "PER")]


def test_parts_of_speech_and_chunks_are_not_entities(load, caplog):
    text = columns("NNP NNP NNP VBD NNP NNP NNP", "I-NP I-NP B-NP I-VP I-NP I-NP I-NP", "I-P I-P O O O O O")
    assert found(load(text)) == [("Ada King", "P")]
    assert "1 file read without column 2, 3" in caplog.text


def test_numbered_tokens_and_columns_after_the_tags(load):
    (document,) = load("# newdoc id = n1\n# text = Ada ran\n1\tAda\tB-PER\t-\tsam\n2\tran\tO\t-\t-\n")
    assert (document.id, document.text, found([document])) == ("n1", "Ada ran", [("Ada", "PER")])


def test_comments_hash_tokens_and_blank_looking_separators(load):
    text = "# a comment\n# O\n#tag B-TOPIC\n \t\u00a0\n# note\n#another\nAda B-PER\n\u200b\n\nran I-PER"
    (document,) = load(text)
    assert document.text == "# #tag\nAda\nran"
    assert document.sentences == [(0, 6), (7, 10), (11, 14)]
    assert document.words == [(0, 1), (2, 6), (7, 10), (11, 14)]
    assert found([document]) == [("#tag", "TOPIC"), ("Ada", "PER"), ("ran", "PER")]


def test_a_spreadsheets_header_quotes_and_empty_cells(load):
    (document,) = load('token\ttag\t\r\n""""\tO\t\r\nNew York\tB-LOC\t\r\n\t\t\r\n","\tO\t\r\n"x"\t"O"\r\n')
    assert (document.text, found([document])) == ('" New York\n, x', [("New York", "LOC")])


@pytest.mark.parametrize(
    "text",
    [
        '-DOCSTART-,O\n,\nNew York,B-LOC\n",",O\n;,O\n',
        'Word;Tag\nNew York;B-LOC\n,;O\n";";O\n',
        '"-DOCSTART-"\t"O"\n""\t""\n"New York"\t"B-LOC"\n","\t"O"\n";"\t"O"\n',
        "O\t-DOCSTART-\n\nB-LOC\tNew\nI-LOC\tYork\nO\t,\nO\t;\n",
    ],
)
@pytest.mark.parametrize("name", ["tags.csv", "tags.txt"])
def test_columns_saved_as_csv_or_with_the_tag_first(load, text, name):
    (document,) = load(text, name)
    assert (document.text, found([document])) == ("New York , ;", [("New York", "LOC")])


def test_without_markers_the_grouping_is_stated(load, caplog):
    assert [len(d.sentences) for d in load("Ada B-PER\nran O\n\n" * 25)] == [10, 10, 5]
    (message,) = caplog.messages
    assert message.startswith("25 sentences without document markers read 10 to a document")
    assert len(load("Ada B-PER\nran O\n\n" * 25, sentences_per_document=1)) == 25


def test_markers_keep_a_long_document_whole(load, caplog):
    text = "-DOCSTART- -X- O\n\n" + "Ada NNP B-PER\n\n" * 25 + "-DOCSTART-\n# doc_id = b\nran VBD O\n"
    assert [(d.id, len(d.sentences)) for d in load(text)] == [("input-1", 25), ("b", 1)]
    assert "without document markers" not in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Ada B_PER", "input:3: tag 'B_PER' is not O or PREFIX-TYPE.*--tag-column"),
        ("Ada", "input:3: 1 column"),
    ],
)
def test_a_bad_line_is_named(load, line, cause):
    with pytest.raises(SgtgeoError, match=cause):
        load(f"We O\nsaw O\n{line}\n")


def test_conll2012_parts_and_nested_brackets(load):
    rows = [("Bank", "(ORG*"), ("of", "*"), ("Oslo", "(GPE))")]
    part = "".join(f"bn/x 0 {n} {word} NN * - - - - {tag} (ARG0*) (3)\n" for n, (word, tag) in enumerate(rows))
    documents = load("".join(f"#begin document (bn/x); part 00{n}\n{part}\n{part}#end document\n" for n in (0, 1)))
    assert [(d.id, d.text) for d in documents] == [(f"bn/x_00{n}", "Bank of Oslo\nBank of Oslo") for n in (0, 1)]
    assert found(documents) == [("Bank of Oslo", "ORG"), ("Oslo", "GPE")] * 4


@pytest.mark.parametrize(
    ("word", "tag", "cause"),
    [
        ("a", "(X*", "not closed"),
        ("a", "*)", "never opened"),
        ("a", "B-X", "column 11"),
        ("[WORD]", "*", "skeleton"),
    ],
)
def test_conll2012_mistakes(load, word, tag, cause):
    with pytest.raises(SgtgeoError, match=f"input:2: .*{cause}"):
        load(f"#begin document (x); part 000\nx 0 0 {word} NN * - - - - {tag} -\n")


def test_layers_that_repeat_a_mention_now_and_then_still_nest(load):
    text = "Bank B-ORG O\nOslo I-ORG B-ORG\n\n" * 9 + "Oslo B-ORG B-ORG\n\nAda B-ORG O\n"
    assert len(found(load(text))) == 20


def test_a_column_for_each_type_is_read_and_named_columns_are_never_doubted(load):
    assert found(load("Ada B-PER O\nin O O\nOslo O B-LOC\n")) == [("Ada", "PER"), ("Oslo", "LOC")]
    assert found(load("Ada B-PER B-PER\nran O O\n", tag_columns=[2, 3])) == [("Ada", "PER")]
