import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError, Tagger
from sgtgeo.entities import patterns
from tests.tiny import marked


def tagged(source):
    document = marked(source)
    return Document(document.text, [replace(entity, score=0.9) for entity in document.entities], label_source="model")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("[Orla Venn]PER: Venn's, VENN, venn, Órla; Orla  Venn", "#: #'s, #, #, #; #"),
        ("[Orla Venn]PER: orla_venn.pdf, @orlavenn, OVenn84, ovenn, Ve-\nnn", "#: #.pdf, @#, #, #, #"),
        ("[Иван Петров]PER видел Петрова", "# видел #"),
        ("[王小明]PER来了。小明走了。", "#来了。#走了。"),
        ("[Dr. Ana de Do]PER: Dr. X came de facto to do it, said Do.", "#: Dr. X came de facto to do it, said #."),
        ("Ask [Orla]PER van Venn, or see Tom [Holt]PER. Ask [Dov]PER", "Ask #, or see #. Ask #"),
        ("[Orla]PER the Bold, [Tom]PER of Arden, [N]PER'golo and [Dov]PER of old", "#, #, # and # of old"),
        ("[Dr. Eva Gale]PER of Kessel, e.g. EG or E.G. but not EGG", "# of Kessel, e.g. # or #. but not EGG"),
        ("[Bank of [Orla]PER]ORG, [Venn Hall]ORG, [Venn]PER", "Bank of #, # Hall, #"),
    ],
)
def test_every_repeat_and_part_of_a_name_is_hidden(text, expected):
    [document] = sgtgeo.redact(tagged(text), types="PER")
    assert document.text.replace("[PER]", "#") == expected


def test_half_a_proper_name_takes_the_other_half_along():
    [document] = sgtgeo.redact(tagged("at Old [Arden]ORG Mills, aged [9]AGE Years"))
    assert document.text == "at [ORG], aged [AGE] Years"


def test_a_part_of_another_name_is_hidden_only_with_its_capital():
    [document] = sgtgeo.redact(
        tagged("The [Bank of Arden]ORG is a bank. Arden is old. [No. 28 20943]ID is 20943, not 28.")
    )
    assert document.text == "The [ORG] is a bank. [ORG] is old. [ID] is [ID], not 28."


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [
        ("type", "[PER] met [PER] in York; [PER] left Bank of [PER]."),
        ("pseudonym", "[PER 1] met [PER 2] in York; [PER 1] left Bank of [PER 2]."),
        ("mask", "█████████ met ███ in York; ████ left Bank of ███."),
    ],
)
def test_the_other_entities_move_with_the_text(replacement, expected):
    original = marked("[Orla Venn]PER met [Dov]PER in [York]LOC; Venn left [Bank of Dov]ORG.")
    [document] = sgtgeo.redact([original], types=["PER"], replacement=replacement)
    assert document.text == expected
    assert [e.text for e in document.entities if e.label != "PER"] == ["York", expected[expected.index("Bank") : -1]]


@given(st.text("ab A.", min_size=1, max_size=30), st.data())
def test_a_mask_covers_every_mention_however_they_overlap(text, data):
    ranges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    entities = [Entity(*span, label) for span, label in data.draw(st.lists(st.tuples(ranges, st.sampled_from("AB"))))]
    [document] = sgtgeo.redact(Document(text, entities), types="A", replacement="mask")
    assert all(new in (old, "█") for old, new in zip(text, document.text, strict=True))
    assert all(set(document.text[e.start : e.end]) == {"█"} for e in entities if e.label == "A")


def test_no_field_holds_what_was_hidden():
    entities = [Entity(0, 4, "PER", meta={"concept_id": "Q1"}), Entity(8, 12, "LOC", meta={"note": "Venn's home"})]
    meta = {"by": "O. Venn", "year": 1999, "to": [{"Venn": "a@b.org"}]}
    original = Document("Venn in York", entities, "venn-letter", words=[(0, 4)], meta=meta)
    assert sgtgeo.redact(original, types="PER")[0].to_dict() == {
        "id": "1",
        "text": "[PER] in York",
        "entities": [
            {"start": 0, "end": 5, "label": "PER", "text": "[PER]"},
            {"start": 9, "end": 13, "label": "LOC", "text": "York"},
        ],
    }
    [kept] = sgtgeo.redact(original, keep=["id", "year", "to"])
    assert (kept.id, kept.meta) == ("[PER]-letter", {"year": 1999, "to": [{"[PER]": "[EMAIL]"}]})
    assert "Q1" not in json.dumps(kept.to_dict())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("E-mail:zoë.o'b+x@münchen.de. 邮箱a@b.cn。", "E-mail:[EMAIL]. 邮箱[EMAIL]。"),
        ("(https://a.org/c?d=1), www.venn.io; e.g. Lisbon.The", "([URL]), [URL]; e.g. Lisbon.The"),
        ("+44 20 7946 0958, (202) 555-0143 or 912 345 678", "[PHONE], [PHONE] or [PHONE]"),
        ("1990-1995, 2016-06-17, 1,234,567,890", "1990-1995, 2016-06-17, 1,234,567,890"),
        ("GB82 WEST 1234 5698 7654 32 is de89370400440532013000", "[IBAN] is [IBAN]"),
    ],
)
def test_the_built_in_types_need_no_model(text, expected):
    assert sgtgeo.redact(Document(text, []))[0].text == expected


def test_a_call_that_would_hide_nothing_is_refused_or_named(caplog):
    for arguments, message in [({}, "not tagged"), ({"types": []}, "no type"), ({"replacement": "x"}, "one of type")]:
        with pytest.raises(SgtgeoError, match=message):
            sgtgeo.redact(Document("Ada"), **arguments)
    for types in ("per", "PER,EMAIL"):
        with pytest.raises(SgtgeoError, match="each spelt as"):
            sgtgeo.redact(marked("[Ada]PER"), types=types)
    sgtgeo.redact(marked("[Ada]PER"), types=["PERSON"])
    assert "no mention has the type PERSON. The documents have: PER" in caplog.text


def test_a_tagger_marks_the_patterns_of_a_file(tiny_model, tmp_path):
    (tmp_path / "p.txt").write_text("# ours\r\nCASE ID\tC-\\d+ ?\r\n\r\nDAY all day|x*\r\nEMAIL\r\n", encoding="utf-16")
    tagger = Tagger.from_pretrained(tiny_model, patterns=tmp_path / "p.txt")
    [document] = tagger.predict("It rained in Arden all day. C-12 a@b.org")
    found = [(e.text, e.label) for e in document.entities if e.score == 1]
    assert found == [("all day", "DAY"), ("C-12", "CASE ID"), ("a@b.org", "EMAIL")]
    assert "DAY" in tagger.labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no patterns"),
        ("A\tb\nCASE\n", "p:2: give a type"),
        ("A\t(b", "p:1: this is no"),
        ("A\t(a|aa)+$", "p:1: .* took"),
    ],
)
def test_a_bad_or_slow_pattern_is_named(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    (tmp_path / "p").write_text(content)
    with pytest.raises(SgtgeoError, match=message):
        list(patterns.find_patterns(patterns.patterns_of(tmp_path / "p"), "a" * 60 + "!"))


def test_a_report_counts_whole_entities_and_ids():
    gold = marked("[Orla Venn]PER met [Dov]PER in [York]LOC. [Venn]PER left.")
    guess = marked("[Orla]PER [Venn met]LOC [Dov]PER in [York]LOC. Venn left.")
    for entity, id in zip([*gold.entities[:3], *guess.entities[2:]], ["A", "B", "-1", "B", "C"], strict=True):
        entity.meta["concept_id"] = id
    report = sgtgeo.score([gold], [guess])
    assert vars(report.coverage) == {"entities": 3, "covered": 2, "letters": 19, "covered_letters": 15}
    assert (report.type_coverage["PER"].share, report.other_letters) == (0.5, 3 / 9)
    assert vars(report.concepts) == {"gold": 2, "predicted": 2, "correct": 1}
    for number, entity in enumerate(gold.entities):
        entity.meta["entity_id"] = number
    assert sgtgeo.score([gold], [guess]).to_dict()["coverage"]["share"] == 0.75


def test_a_field_to_keep_that_no_document_has_is_pointed_out(caplog):
    document = Document("It rained.", [], meta={"year": 1999})
    assert sgtgeo.redact(document, keep=["year", "id"])[0].meta == {"year": 1999}
    assert not caplog.text
    sgtgeo.redact(document, keep="Year")
    assert "fields to keep that these documents lack: 1" in caplog.text
