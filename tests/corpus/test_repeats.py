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
        (layer(6, ADA, YORK) + layer(6, YORK), ["PER LOC"] * 6),
        # Corrections: a mention removed, all removed, and another type for a span.
        (layer(6, ADA, YORK) + layer(2, YORK), ["PER LOC"] * 4 + ["LOC"] * 2),
        (layer(6, ADA) + layer(6), [""] * 6),
        (layer(6, ADA) + layer(6, Entity(0, 3, "ORG")), ["ORG"] * 6),
    ],
)
def test_layers_of_types_are_merged_and_corrections_overrule(documents, expected):
    assert [" ".join(entity.label for entity in d.entities) for d in merged("files", documents)] == expected


def test_mentions_are_carried_to_a_tokenised_copy(caplog):
    earlier = Document("(New York) Ada", [Entity(1, 9, "LOC")])
    [document] = merged("files", [earlier, Document("( New\nYork ) Ada", [Entity(13, 16, "PER")])])
    assert [entity.text for entity in document.entities] == ["New\nYork", "Ada"]
    assert "does not mark LOC" in caplog.text
