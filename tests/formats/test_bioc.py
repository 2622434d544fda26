import pytest

from sgtgeo.errors import SgtgeoError
from tests.formats.samples import content, found


def annotation(text, *locations, infons='<infon key="type">X</infon>'):
    places = "".join(f'<location offset="{offset}" length="{length}"/>' for offset, length in locations)
    return f"<annotation>{infons}{places}<text>{text}</text></annotation>"


def part(offset, text, annotations="", tag="passage"):
    return f"<{tag}><offset>{offset}</offset><text>{text}</text>{annotations}</{tag}>\n"


def collection(*passages):
    return f"<collection><document><id>d</id>\n{''.join(passages)}</document></collection>"


@pytest.mark.parametrize(
    ("passage_offset", "mention_offset", "repaired"),
    [(7, 11, False), (12, 11, True), (2, 11, True), (7, 4, True)],
)
def test_a_wrong_passage_offset_is_repaired(load, caplog, passage_offset, mention_offset, repaired):
    text = collection(part(0, "Title."), part(passage_offset, "Use zinc.", annotation("zinc", (mention_offset, 4))))
    assert content(load(text)) == [("Title. Use zinc.", [(11, 15, "X")])]
    assert ("1 mention placed" in caplog.text) == repaired


def test_offsets_in_bytes(load):
    text = collection(part(0, "αβγ"), part(7, "αβγ zinc", annotation("zinc", (14, 4))))
    assert found(load(text)) == [("zinc", "X")]


def test_sentences_gaps_and_annotations_at_every_level(load):
    sentences = part(0, "One.", annotation("One", (0, 3)), "sentence") + part(6, "Two.", tag="sentence")
    passage = f"<passage><offset>0</offset>{sentences}{annotation('Two', (6, 3))}</passage>"
    documents = load(collection(passage, annotation("One.  Two", (0, 9))))
    assert content(documents) == [("One.  Two.", [(0, 9, "X"), (0, 3, "X"), (6, 9, "X")])]


def test_several_locations_are_fragments_and_composite_parts_are_counted(load, caplog):
    role = '<infon key="type">X</infon><infon key="CompositeRole">IndividualMention</infon>'
    annotations = annotation("lung cancer", (0, 4), (13, 6)) + annotation("skin", (8, 4), infons=role)
    (document,) = load(collection(part(0, "lung or skin cancer", annotations)))
    assert [entity.fragments for entity in document.entities] == [((0, 4), (13, 19))]
    assert "1 part of composite mentions left out" in caplog.text


def test_a_passage_without_text_and_an_annotation_without_type_are_counted(load, caplog):
    assert content(load(collection(part(0, "", annotation("zinc", (3, 4), infons=""))))) == [
        ("   zinc", [(3, 7, "Entity")])
    ]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            collection(part(0, "Title."), part(7, "Use zinc.", annotation("iron", (11, 4)))),
            "input:3: .*'iron'",
        ),
        (collection(part(0, "a", annotation("a"))), "input:2: .*needs a location"),
        (collection(part("x", "a")), "input:2: .*offset"),
        (collection(part(0, "a <i>b</i>")), "input:2: BioC has no element 'i'"),
        (collection(part(0, "a"))[:-5], "not valid XML"),
    ],
)
def test_mistakes_are_named(load, text, cause):
    with pytest.raises(SgtgeoError, match=cause):
        load(text)
