import pytest

import sgtgeo
from sgtgeo import Document, Entity, Tagger
from sgtgeo.cli import main
from sgtgeo.formats.dictionary import Entry
from sgtgeo.model.known_names import KnownNames
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.settings import Settings
from tests.tiny import marked


def beside(source, entries, nested=False, **settings):
    document, label_space = marked(source), LabelSpace(("ORG",), 8, nested, False)
    found = KnownNames([Entry(*entry) for entry in entries], Settings(**settings), label_space).beside(
        document.entities, document
    )
    return [(document.text[e.start : e.end], e.label, *e.meta.values()) for e in sorted(found, key=lambda e: e.key)]


def test_the_longer_entity_stays_and_on_one_span_the_name():
    text = "The [York Times]ORG left [York]ORG for Port [Vell]ORG."
    entries = [("PLACE", "York", "Q1"), ("PLACE", "Port Vell")]
    flat = [("York Times", "ORG"), ("York", "PLACE", "Q1"), ("Port Vell", "PLACE")]
    assert beside(text, entries) == flat
    assert beside(text, entries, nested=True) == [flat[1], *flat, ("Vell", "ORG")]


def test_an_id_follows_other_spellings_and_abbreviations_and_an_ambiguous_name_gets_none(caplog):
    text = "Heart failures and heart failure (HF) are rare. HF is no cold."
    entries = [("ILL", "heart failure", "D1"), ("ILL", "cold", "D3"), ("ILL", "cold", "D2")]
    names = ["Heart failures", "heart failure", "HF", "HF"]
    assert beside(text, entries) == [*((name, "ILL", "D1") for name in names), ("cold", "ILL")]
    assert beside(text, entries, matching="exact") == [("heart failure", "ILL", "D1"), ("cold", "ILL")]
    assert "several ids, such as 'cold'" in caplog.text


def test_a_capitalised_name_marks_no_word_that_is_short_or_in_the_vocabulary(make_builder):
    entries = [Entry("X", name) for name in ("Baker", "Happened", "Ibuprofen")]
    names = KnownNames(entries, Settings(), LabelSpace((), 8, False, False), make_builder().subwords)
    assert [e.key[:3] for e in names.beside([], Document("ibuprofen happened to a baker"))] == [(0, 9, "X")]


def test_names_join_a_model_s_entities_in_a_job(tiny_model, tmp_path):
    (names := tmp_path / "names.csv").write_text("name,type,id\nall day,TIME,T7\n")
    (tmp_path / "a.txt").write_text("It rained in Arden all day.")
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(tiny_model), str(tmp_path / "a.txt"), f"--names={names}", f"--out={tmp_path}/b.jsonl"])
    [document] = sgtgeo.read(tmp_path / "b.jsonl")
    assert [(e.text, e.label, e.meta) for e in document.entities] == [
        ("Arden", "PLACE", {}),
        ("all day", "TIME", {"concept_id": "T7"}),
    ]
    assert Tagger.from_pretrained(tiny_model, names=names).labels == ("ORG", "PERSON", "PLACE", "TIME")


def test_an_entity_under_the_threshold_displaces_no_name():
    names = KnownNames([Entry("PERSON", "Holt")], Settings(), LabelSpace((), 8, nested=False, multi_label=False))
    kept = [names.beside([Entity(0, 9, "ORG", score=score)], Document("Mira Holt"), 0.5) for score in (0.1, 0.9)]
    assert [[entity.label for entity in entities] for entities in kept] == [["PERSON"], ["ORG"]]
