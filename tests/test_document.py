import pytest

from sgtgeo import Document, Entity, SgtgeoError


def test_entities_get_their_text_and_stand_once_outermost_first():
    entities = [Entity(8, 13, "PLACE"), Entity(0, 4, "X"), Entity(0, 13, "ORG"), Entity(0, 13, "FAC")] * 2
    assert [(e.text, e.label) for e in Document("Bank of Arden", entities).entities] == [
        ("Bank of Arden", "FAC"),
        ("Bank of Arden", "ORG"),
        ("Bank", "X"),
        ("Arden", "PLACE"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"entities": [Entity(2, 9, "X")]}, "not a range in a text of 5"),
        ({"entities": [Entity(-1, 2, "X")]}, "not a range"),
        ({"entities": [Entity(2, 2, "X")]}, "not a range"),
        ({"entities": [Entity(0, 2, "X", "rd")]}, "the text there is 'Ar'"),
        ({"entities": [Entity(0, 2, " ")]}, "needs a label"),
        ({"entities": [(0, 2, "X")]}, "must each be an Entity"),
        ({"entities": [Entity(0, 3, "X", fragments=((0, 1), (2, 5)))]}, "fragment outside"),
        ({"sentences": [(2, 5), (0, 2)]}, "Sort them"),
    ],
)
def test_what_does_not_fit_the_text_is_refused(fields, message):
    with pytest.raises(SgtgeoError, match=message):
        Document("Arden", **fields)


def test_a_document_is_labelled_unless_it_is_said_not_to_be_and_has_no_entities():
    assert Document("Ada").labelled
    assert not Document("Ada", labelled=False).labelled
    assert Document("Ada", [Entity(0, 3, "PER")], labelled=False).labelled


def test_an_entity_with_other_fields_is_hashable_and_the_same_mention():
    plain, linked = Entity(0, 3, "PER"), Entity(0, 3, "PER", meta={"ids": ["Q7259"]})
    assert linked.key == plain.key
    assert len({plain, linked}) == 2
    assert Document("Ada", [linked]).entities[0].meta == {"ids": ["Q7259"]}
