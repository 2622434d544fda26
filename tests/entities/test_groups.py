import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.text.spelling import words_of
from sgtgeo.text.words import split_words
from tests.tiny import marked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("[T-cells]A, [IL2]A, [T cell]A and [IL-2]A", "1212"),
        ("[Pain]A [NO]A [pain]A [no]A [CTs]A [CT]A", "121344"),
        ("[Paris]A met [Paris]B in [Paris]B", "122"),
        ("[+]A [-]A [+]A [1.5]A [15]A", "12134"),
        # Abbreviations
        ("[HF]A is [heart failure]A ([HF]A), or [Heart failure]A.", "1111"),
        ("[Mild heart failure]A (HF). [HF]A [HF]B", "112"),
        ("heart [failure]A ([HF]A) and [stroke]A ([TIA]A)", "1234"),
        ("[hay fever]A, [heart failure]A ([HF]A)", "122"),
        ("[hay fever]A, [heart failure]A, [HF]A", "123"),
        ("[the United States]LOC, [U.S.]LOC, [US]LOC, [United States]LOC", "1111"),
        ("[PRC]A ([Process of Revolution]A); [HF]A ([stroke]A)", "1123"),
        # Other names that the text gives
        ('[Orla Venn]PER (born [Ana Holt]PER), better known as "[Dov]PER"; [Holt]PER', "1111"),
        ("[Orla]PER called [Tom]PER, called [Dov]PER, and [Ana]PER (or [Mira]PER)", "12345"),
        ("[Ivan Petrov]PER (Russian: [Иван Петров]PER), [Ana Holt]PER ([Tom Venn]PER)", "1123"),
        ("[Arden]LOC, [Kingdom of Arden]LOC; [Republic of Lind]LOC, [Free Republic of Lind]LOC", "1123"),
        ("[1950]TIME, [the 1950s]TIME, [1950s]TIME", "122"),
        # People
        ("[Venn]PER: [Dr. Orla M. Venn]PER, [O. Venn]PER, [Orla's]PER, [VENN, Orla]PER, [Prof Venn]PER", "111111"),
        ("[Иван Петров]PER, [И. Петров]PER, [Zoë Núñez]PER, [Nunez]PER, [王小明]PER, [小明]PER", "112233"),
        ("[Orla Venn]PER, [Tom Venn]PER, [Venn]PER, [Tom]PER, [T. Venn]PER", "12322"),
        ("[Orla Venn]PER spoke. [Venn]PER has a son, [Tom Venn]PER.", "112"),
        ("Mr [Venn]PER and Mrs. [Venn]PER; [Mrs Orla Venn]PER, [Mr. Venn]PER", "1221"),
        ("[Tom Venn Jr.]PER and [Tom Venn]PER; [William]PER and [Williams]PER", "1234"),
        ("[[Venn]PER's mother]PER met [Venn]PER", "122"),
        # Others
        ("[Kessel Motors]ORG, [Lindow Rovers]ORG, [Kessel]ORG, [Rovers]ORG", "1212"),
        ("[Kessel]ORG owns [Kessel Motors]ORG; [[Lindow]ORG Rovers]ORG", "1234"),
        ("[New York]LOC, [York]LOC, [Bank of Arden]ORG, [Arden]ORG", "1234"),
        ("[Vitamin D]A, [Vitamin]A, [Apollo 11]A, [Apollo]A, [renal failure]A, [failure]A", "123456"),
    ],
)
def test_the_mentions_of_one_entity_are_grouped(text, expected):
    document = marked(text)
    numbers = {entity.key: str(number) for number, group in enumerate(document.groups(), 1) for entity in group}
    assert "".join(numbers[entity.key] for entity in document.entities) == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_tagged_mentions_carry_their_group_into_a_file_and_back(tagger, tmp_path, name):
    sgtgeo.write(tagger.predict("Dov went to Arden. It rained in Kessel all day. Dov went to Kessel."), tmp_path / name)
    [document] = sgtgeo.read(tmp_path / name)
    assert [(entity.group, entity.meta) for entity in document.entities] == [(n, {}) for n in (1, 2, 3, 1, 3)]
    assert Document.from_dict(document.to_dict()).entities[-1].group == 3


@pytest.mark.parametrize("fields", [{"group": 4}, {"score": 0.5, "group": "nurses"}])
def test_a_user_s_own_field_called_group_passes_through(tmp_path, fields):
    record = {"id": "a", "text": "Ada", "entities": [{"start": 0, "end": 3, "label": "A", "text": "Ada", **fields}]}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    [document] = sgtgeo.read(tmp_path / "a.jsonl")
    assert document.entities[0].meta == {"group": fields["group"]}
    assert document.to_dict()["entities"] == record["entities"]


@given(st.text(st.characters(codec="ascii")))
def test_a_name_in_ascii_has_the_words_of_any_text(name):
    assert words_of(name) == [name[start:end] for start, end in split_words(name)]


def test_the_table_has_a_row_for_each_entity(tmp_path):
    people = [Entity(0, 4, "PER", score=0.9), Entity(6, 15, "PER", score=0.7, meta={"concept_id": "Q1"})]
    documents = [Document("Venn: Orla\nVenn", people, "a"), Document("", []), marked("[=Arden]LOC")]
    sgtgeo.write(documents, tmp_path / "a.csv", format="entities")
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["document", "name", "type", "count", "score", "concept_id"],
        ["a", "Orla Venn", "PER", "2", "0.9", "Q1"],
        ["3", "'=Arden", "LOC", "1", "", ""],
    ]
