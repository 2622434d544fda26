"""Tokens and tags as corpora really lay them out."""

import pytest

from sgtgeo.errors import SgtgeoError
from tests.formats.samples import found

SENTENCES = [
    [("Mira", "B-PER"), ("Sand", "I-PER"), ("left", "O"), (",", "O"), ("sadly", "O")],
    [("In", "O"), ("Lund", "B-LOC"), ("it", "O"), ("rained", "O")],
]
TEXT, ENTITIES = "Mira Sand left , sadly\nIn Lund it rained", [("Mira Sand", "PER"), ("Lund", "LOC")]


def lines(row, header="", between="\n"):
    """``row`` is a format string of the sentence ``s``, the position ``n``, the word ``w`` and its tag ``t``."""
    sentences = (
        "".join(
            row.format(
                s=s, n=n, w=w, t=t, bare=t[2:] or "0", zero=t.replace("O", "0", t == "O"), first=f"S{s}" * (n == 1)
            )
            + "\n"
            for n, (w, t) in enumerate(sentence, 1)
        )
        for s, sentence in enumerate(SENTENCES, 1)
    )
    return header + between.join(sentences)


LAYOUTS = {
    "sentence numbers": lines("{s}\t{w}\t{t}", between=""),
    "sentence and word numbers": lines("{s} {n} {w} {t}", between=""),
    "a sentence named in its first row": lines('{first},"{w}",X,{t}', "Sentence #,Word,POS,Tag\n", ""),
    "the same with tabs and no header": lines("{first}\t{w}\t{t}", between=""),
    "an index, and semicolons": lines("{s}{n};{s};{w};{t}", ";sentence_id;words;labels\n", ""),
    "any order under a header": lines("{t}\tX\t{w}\t{s}", "Tag\tPOS\tToken\tSentence\n", ""),
    "a header over many columns": lines(
        "{w}\t{t}\tO\t{t}.x\t_\t_", "TOKEN\tNE-COARSE\tNE-METO\tNE-FINE\tNEL\tMISC\n"
    ).replace("O.x", "O"),
    "a last column that is mostly empty": lines('{t},"{w}",{first}', "Tag,Word,Sentence\n", ""),
    "placeholders before the word": lines("_\t_\t{t}\t{w}", "LINK\tNOTE\tNE\tTOKEN\n# doc_id = d\n"),
    "a dash for outside": lines("{w}\t{t}").replace("\tO", "\t-"),
    "a language in capitals": lines("SV:{w} {t}"),
    "zero for outside": lines("{w} {zero}"),
    "zero and bare types": lines("{w}\t{bare}"),
    "bare types first": lines("{bare}\t{w}"),
    "bare types and a remark": lines("{w}\t{bare}\tseen"),
    "a language": lines("zh-min-nan:{w}\t{t}"),
    "the word in a later column": lines("report_a\t{s}\t{n}\t{s}{n}-9\t{w}\tlemma\t{t}"),
    "a file's name first": lines("nw/wsj {n} {w} X {t}"),
    "section lines": lines("{w}\t{t}\tO", "<TITLE>\t\t\n", "<BODY>\t\t\n"),
}


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.conll"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_document(load, layout, name):
    (document,) = load(LAYOUTS[layout], name)
    assert (document.text, found([document])) == (TEXT, ENTITIES)
    assert load(LAYOUTS[layout], name, text_only=True)[0].text == TEXT


def test_a_table_s_header_may_have_any_names(load, caplog):
    (document,) = load(lines("{w}\t{t}", "Wort\tEtikett\n"), "a.tsv")
    assert (document.text, found([document])) == (TEXT, ENTITIES)
    assert "read as the header" in caplog.text


def test_a_column_of_documents(load):
    text = lines("d{s}\t{w}\t{t}", "doc_id\tword\ttag\n", "")
    assert [(d.id, d.text) for d in load(text)] == list(zip(["d1", "d2"], TEXT.split("\n"), strict=True))


def test_the_words_and_numbered_tags_can_be_named(load):
    assert load("mira Mira B-PER\nleave left O\n", text_column="2")[0].text == "Mira left"
    with pytest.raises(SgtgeoError, match="--tag-names"):
        load("Mira 1\nleft 0\n", "a.conll")
    assert found(load("Mira 1\nleft 0\n", tag_names=["O", "B-PER"])) == [("Mira", "PER")]
    with pytest.raises(SgtgeoError, match="holds tags, not words"):
        load("B-PER O\nO O\nO O\n", "a.conll")


@pytest.mark.parametrize(
    ("line", "text", "entity"),
    [
        ("New York B-LOC", "New York", ("New York", "LOC")),
        ("Henry I B-PER", "Henry I", ("Henry I", "PER")),
        ("Lund B-old market town", "Lund", ("Lund", "old market town")),
        ("Lund\tB-market town", "Lund", ("Lund", "market town")),
        (" O", "", None),
        ("\tO", "", None),
        (" \tO", "", None),
    ],
)
def test_spaces_in_a_token_or_a_type_and_empty_tokens(load, line, text, entity):
    (document,) = load(f"We O\nsaw O\n{line}\ntoday O\n", "a.conll")
    assert document.text == " ".join(filter(None, ["We saw", text, "today"]))
    assert found([document]) == [entity] * bool(entity)


def test_spaces_in_most_lines(load):
    assert found(load("Red B-work of art\nSea I-work of art\nII I-work of art\nsold O\n", "a.txt")) == [
        ("Red Sea II", "work of art")
    ]
    assert found(load("Mira Sand\tB-PER\nleft\tO\nNew York\tB-LOC\n", "a.txt")) == [ENTITIES[0], ("New York", "LOC")]


def test_one_more_column_is_not_taken_for_a_space(load):
    assert found(load("We O\nsaw O\nLund O B-LOC\ntoday O\n", "a.conll")) == [("Lund", "LOC")]
    with pytest.raises(SgtgeoError, match=r"a\.conll:3: 3 columns"):
        load("We O\nsaw O\nLund B-LOC 0.98\ntoday O\n", "a.conll")


def test_columns_with_the_same_spans_under_other_names_are_not_merged(load):
    text = "Mira B-PER B-PERSON\nleft O O\nLund B-LOC B-GPE\n"
    with pytest.raises(SgtgeoError, match="tag the same mentions"):
        load(text)
    assert len(found(load(text, tag_columns=[2, 3]))) == 4


def conllu(*rows):
    return "".join(f"{id}\t{word}\t_\tX\t_\t_\t_\t_\t_\t{misc}\n" for id, word, misc in rows) + "\n"


@pytest.mark.parametrize("key", ["name=", "NER=", "NE=", "Tag=", ""])
@pytest.mark.parametrize("comment", ["", "# text = Mira ging zum Dom.\n", "# text = something else\n"])
def test_conllu_has_tags_in_misc_and_its_text_as_written(load, key, comment):
    text = "# newdoc id = n\n" + comment
    text += conllu(
        (1, "Mira", f"{key}B-PER"),
        (2, "ging", f"{key}O"),
        (2.1, "lief", "_"),
        ("3-4", "zum", "_"),
        (3, "zu", f"{key}O"),
        (4, "dem", f"{key}O"),
        (5, "Dom", f"SpaceAfter=No|{key}S-LOC"),
        (6, ".", "_"),
    )
    (document,) = load(text)
    assert (document.id, document.text, len(document.words)) == ("n", "Mira ging zum Dom.", 5)
    assert found([document]) == [("Mira", "PER"), ("Dom", "LOC")]


def test_conllu_s_words_are_tokens_where_they_spell_theirs(load, caplog):
    rows = [("1-2", "Mira's", "_"), (1, "Mira", "NE=B-PER"), (2, "'s", "NE=O"), (3, "cat", "NE=O")]
    (document,) = load(conllu(*rows))
    assert (document.text, found([document])) == ("Mira's cat", [("Mira", "PER")])
    assert "widened" not in caplog.text
    rows = [("1-2", "del", "_"), (1, "de", "NE=O"), (2, "el", "NE=B-LOC"), (3, "Cairo", "NE=I-LOC")]
    assert found(load(conllu(*rows))) == [("del Cairo", "LOC")]
    assert "1 mention widened" in caplog.text


@pytest.mark.parametrize(
    ("first", "others", "label"),
    [
        ("MWE=B-VID|NER=B-LOC", "Sense=B-ACT|NER=O", "LOC"),
        ("Label=B-geo", "Label=O|Gloss=I-NOM", "geo"),
        ("LOC", "O", "LOC"),
        ("NamedEntity=Yes", "NamedEntity=No", "Entity"),
        ("CorrectSpaceAfter=No|NE=B-LOC", "_", "LOC"),
    ],
)
def test_conllu_s_other_attributes_are_not_taken_for_tags_or_spacing(load, first, others, label):
    (document,) = load(conllu((0.1, "it", "_"), (1, "New Lund", first), (2, "grew", others)), "a.conllu")
    assert (document.text, found([document])) == ("New Lund grew", [("New Lund", label)])


def test_a_treebank_is_not_labelled_and_other_entity_attributes_are_pointed_out(load, caplog):
    (document,) = load(conllu((1, "Mira", "Entity=(e1-person)"), (2, "left", "_")), "a.conllu")
    assert (document.text, document.labelled) == ("Mira left", False)
    assert "'Entity' that is no tag" in caplog.text


WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue|coarseValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value
#T_SP=webanno.custom.Mood|
#T_RL=webanno.custom.Link|kind|BT_webanno.custom.Mood


#Text=😊 Bank of
#Text=Lund
1-1\t0-2\t😊\tSYM\t*\t_\t_\t*\t_\t_\t
1-2\t3-7\tBank\tNN\t*\t*[1]\tBIG\\_ORG[1]\t_\t_\t_\t
1-3\t8-10\tof\tIN\t*\t*[1]\tBIG\\_ORG[1]\t_\t_\t_\t
1-4\t11-15\tLund\tNNP\t*\t*[1]|Q2167[2]\tBIG\\_ORG[1]|LOC[2]\t_\t_\t_\t

#Sentence.id=s2
#Text=Miras a_b
2-1\t17-22\tMiras\tNNP\t*\t_\t_\t_\t_\t_\t
2-1.1\t17-21\tMira\t_\t_\t*\tPER\t_\t_\t_\t
2-2\t23-26\ta\\_b\tNN\t*\t*\t*\t_\t_\t_\t
"""


def test_webanno_files_that_were_joined_are_refused(load):
    with pytest.raises(SgtgeoError, match="each document its own file"):
        load(WEBANNO + "\n" + WEBANNO)


def test_webanno(load, caplog):
    (document,) = load(WEBANNO, "note.tsv")
    assert (document.id, document.text) == ("note", "😊 Bank of\nLund \nMiras a_b")
    assert (document.sentences, len(document.words)) == ([(0, 14), (16, 25)], 6)
    assert [(e.text, e.label, e.meta) for e in document.entities] == [
        ("😊", "Mood", {}),
        ("Bank of\nLund", "BIG_ORG", {}),
        ("Lund", "LOC", {"concept_id": "Q2167"}),
        ("Mira", "PER", {}),
        ("a_b", "Entity", {}),
    ]
    assert "2 layers other than of entities left out" in caplog.text
    with pytest.raises(SgtgeoError, match=r"input:11: 'Bank' is not at these offsets"):
        load(WEBANNO.replace("3-7", "2-6"))
