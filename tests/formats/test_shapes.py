"""The shapes of public corpora, of tools' exports and of a language model's answers."""

import pytest

from sgtgeo import SgtgeoError, read
from tests.formats.samples import found, json_lines

TEXT = "Mira Sand left Lund ."
ENTITIES = [("Mira Sand", "PER"), ("Lund", "LOC")]
SPANS = [(0, 9, "PER"), (15, 19, "LOC")]
TOKENS, TAGS = TEXT.split(), ["B-PER", "I-PER", "O", "B-LOC", "O"]

RECORDS = {
    "inclusive ends": {
        "text": TEXT,
        "entities": [{"start_idx": a, "end_idx": b - 1, "type": label, "entity": TEXT[a:b]} for a, b, label in SPANS],
    },
    "dataturks": {
        "content": TEXT,
        "annotation": [{"label": [t], "points": [{"start": a, "end": b - 1, "text": TEXT[a:b]}]} for a, b, t in SPANS],
    },
    "langextract": {
        "text": TEXT,
        "extractions": [
            {"extraction_class": "PER", "extraction_text": "Mira", "char_interval": {"start_pos": 0, "end_pos": 9}},
            {"extraction_class": "LOC", "extraction_text": "Lund", "char_interval": None},
        ],
    },
    "pairs": {"text": TEXT, "entities": ENTITIES},
    "pairs beside a sentence": {"sentence": TEXT, "ner": ENTITIES},
    "objects": {"text": TEXT, "entities": [{"name": name, "type": label} for name, label in ENTITIES]},
    "names by type": {"text": TEXT, "entities": {"PER": ["Mira Sand"], "LOC": ["Lund"], "ORG": []}},
}
FILES = {name: json_lines(record) for name, record in RECORDS.items()} | {
    "comma and space": "".join(f"{token}, {tag}\n" for token, tag in zip(TOKENS, TAGS, strict=True)),
    "sentence and tags": f"{TEXT}\t{' '.join(TAGS)}\n",
    "types first": f"sentence\tlabels\n{TEXT}\tPER-B PER-I O LOC_B O\n",
    "characters": "".join(
        f"{character}\t{tag}\n"
        for character, tag in zip(
            TEXT, ["B-PER", *["I-PER"] * 8, *"OOOOOO", "B-LOC", *["I-LOC"] * 3, *"OO"], strict=True
        )
    ),
    "rasa": "nlu:\n- synonym: x\n  examples: |\n    - no\n- intent: go\n  examples: |\n"
    '    - [Mira Sand](PER) left [Lund]{"entity": "LOC", "role": "from"} .\n',
}


@pytest.mark.parametrize("name", FILES)
def test_each_gives_the_same_document(load, name):
    documents = load(FILES[name])
    assert ([d.text for d in documents], found(documents)) == ([TEXT], ENTITIES)
    assert documents[0].label_source == ("model" if name == "langextract" else "people")
    assert [d.text for d in load(FILES[name], text_only=True)] == [TEXT]


def test_a_character_a_line_keeps_its_spacing_in_any_table(load):
    assert found(load(FILES["characters"].replace("\t", ","), "a.csv")) == ENTITIES


def test_an_inclusive_end_may_equal_its_start(load):
    record = {"text": "头痛三天", "entities": [{"start": 0, "end": 0, "type": "bod", "entity": "头"}]}
    assert found(load(json_lines(record))) == [("头", "bod")]


def test_a_mention_without_offsets_is_marked_wherever_it_stands_as_whole_words(load, caplog):
    text = "Iron and iron\noxide, not environs: iron oxide. 服用铁剂"
    names = [["iron oxide", "C"], ["iron", "E"], ["iron", "E"], ["zinc", "E"], ["铁剂", "D"]]
    [document] = load(json_lines({"text": text, "entities": names}))
    assert [(e.start, e.label) for e in document.entities] == [(9, "C"), (9, "E"), (35, "C"), (35, "E"), (49, "D")]
    assert (document.label_source, len(caplog.messages)) == ("people", 2)
    assert caplog.messages[1].startswith("1 mention given without offsets left out")
    assert load(json_lines({"text": "Zinc", "entities": [["zinc", "E"]]}))[0].label_source == "partial"


def test_a_comma_may_be_a_token_beside_a_comma_and_a_space(load):
    assert [d.text for d in load('Mira, B-PER\n,, O\n",", O\nleft, O\n', "a.csv")] == ["Mira , , left"]


@pytest.mark.parametrize("gap", ["\t", " "])
@pytest.mark.parametrize("plain_lines", [0, 9])
def test_nested_tags_may_stand_on_only_some_lines(load, gap, plain_lines):
    content = (
        "a O\n" * plain_lines + "Bank B-ORG\nof I-ORG O\nNew I-ORG B-LOC\nLund I-ORG I-LOC B-CITY\nOle I-ORG I-LOC\n"
    )
    content = content.replace(" ", gap)
    assert found(load(content)) == [("Bank of New Lund Ole", "ORG"), ("New Lund Ole", "LOC"), ("Lund", "CITY")]
    if plain_lines:
        assert found(load(content, tag_columns=[2])) == [("Bank of New Lund Ole", "ORG")]


@pytest.mark.parametrize("column", ["fine", "3", 3])
@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.jsonl", "a.conll"])
def test_the_tag_column_is_chosen_in_any_table(tmp_path, name, column):
    pandas, fine = pytest.importorskip("pandas"), ["B-poet", "I-poet", "O", "O", "O"]
    frame, path = pandas.DataFrame({"tokens": [TOKENS], "ner_tags": [TAGS], "fine": [fine]}), tmp_path / name
    {
        "a.parquet": lambda: frame.to_parquet(path),
        "a.csv": lambda: frame.to_csv(path, index=False),
        "a.jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "a.conll": lambda: frame.explode(list(frame)).to_csv(path, sep="\t", index=False),
    }[name]()
    assert found(read(path, tag_columns=[column])) == [("Mira Sand", "poet")]
    with pytest.raises(SgtgeoError, match=r"'finer'.*--tag-column"):
        list(read(path, tag_columns=["finer"]))


@pytest.mark.parametrize("is_flat", [False, True])
def test_each_text_of_a_label_studio_task_is_a_document(load, caplog, is_flat):
    data = {"title": "Lund grows", "body": TEXT}
    regions = {
        "head": {"start": 0, "end": 4, "text": "Lund", "labels": ["LOC"]},
        "main": {"start": 0, "end": 9, "text": "Mira Sand", "labels": ["PER"]},
    }
    task = {
        "id": 1,
        "data": data,
        "annotations": [{"result": [{"to_name": n, "value": r} for n, r in regions.items()]}],
    }
    content = json_lines(data | {"id": 1} | {name: [region] for name, region in regions.items()} if is_flat else task)
    documents = load(content)
    assert [(d.id, found([d])) for d in documents] == [("1/title", ENTITIES[1:]), ("1/body", ENTITIES[:1])]
    assert [d.text for d in load(content, text_only=True)] == list(data.values())
    assert found(load(content, text_column="body")) == ENTITIES[:1]
    assert "without the labels of other fields" in caplog.text
