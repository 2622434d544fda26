import pytest

from sgtgeo import Document, Entity
from sgtgeo.corpus.repeats import merged

ADA, YORK = Entity(0, 3, "PER"), Entity(9, 13, "LOC")


def layer(count, *entities):
    return [Document(f"Ada left York {number}", entities) for number in range(count)]


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        (layer(1, ADA) + layer(1, YORK), ["PER LOC"]),
        (layer(6, ADA) + layer(6, YORK) + layer(6, Entity(4, 8, "ACT")), ["PER ACT LOC"] * 6),
        (layer(2, ADA) + layer(3, YORK), ["PER LOC"] * 2 + ["LOC"]),
        (layer(3, ADA) + layer(2, YORK), ["PER"] + ["PER LOC"] * 2),
        (layer(1, ADA) * 2 + layer(1, YORK) * 2, ["PER LOC"] * 2),
        # Corrections: a mention removed, all removed, and another type for a span.
        (layer(6, ADA, YORK) + layer(2, YORK), ["PER LOC"] * 4 + ["LOC"] * 2),
        (layer(6, ADA) + layer(6), [""] * 6),
        (layer(6, ADA, YORK) + layer(6, YORK), ["LOC"] * 6),
        (layer(20, ADA) + layer(5, YORK), ["PER"] * 15 + ["LOC"] * 5),
        (layer(20, ADA) + layer(1, YORK), ["PER"] * 19 + ["LOC"]),
        (layer(2, ADA) + layer(2, YORK) + layer(1, YORK, Entity(4, 8, "ACT")), ["PER LOC", "ACT LOC"]),
        (layer(6, ADA) + layer(6, Entity(0, 3, "ORG")), ["ORG"] * 6),
    ],
)
def test_layers_of_types_are_merged_and_corrections_overrule(documents, expected):
    assert [" ".join(entity.label for entity in d.entities) for d in merged("files", documents)] == expected


def test_mentions_are_carried_to_a_tokenised_copy(caplog):
    earlier = Document("(New York) Ada", [Entity(1, 9, "LOC")])
    [document] = merged("files", [earlier, Document("( New\nYork ) Ada", [Entity(13, 16, "PER")])])
    assert [entity.text for entity in document.entities] == ["New\nYork", "Ada"]
    assert "marks other types in the same text: 1" in caplog.text


def test_a_type_that_corrections_remove_from_all_their_texts_is_named(caplog):
    list(merged("files", layer(9, ADA, YORK) + layer(5, YORK)))
    assert caplog.messages[0].endswith("5, such as 'Ada left York 0'. None of these texts has PER any more")
