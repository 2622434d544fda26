import pytest

from sgtgeo.errors import SgtgeoError
from tests.formats.samples import content, found

ARTICLE = "7|t|A|t|B.\n7|a|Zinc helps.\n"


def test_five_to_seven_columns_relations_and_a_missing_abstract(load):
    rows = "7\t7\t11\tZinc\tChem\n7\t12\t17\thelps\tAct\tD1|D2\tx|y\n7\tCID\t12\t34\n7\tBind\t1\t2\tNovel\n"
    assert content(load(f"{ARTICLE}{rows}8|t|Alone\n8|a|\n")) == [
        ("A|t|B. Zinc helps.", [(7, 11, "Chem"), (12, 17, "Act")]),
        ("Alone", []),
    ]


@pytest.mark.parametrize("start", [6, 8])
def test_another_gap_after_the_title_is_repaired(load, caplog, start):
    assert found(load(f"{ARTICLE}7\t{start}\t{start + 4}\tZinc\tChem\n")) == [("Zinc", "Chem")]
    assert "1 mention moved" in caplog.text


@pytest.mark.parametrize(
    "row",
    [
        "8\t7\t11\tZinc\tChem",
        "7 7 11 Zinc Chem",
        "7\t7\t11\tZinc",
        "7\t7\tx\tZinc\tChem",
        "7\tx\t11\tZinc\tChem\tD1",
        "7\t\t11\tZinc\tChem",
    ],
)
def test_a_broken_mention_is_never_taken_for_a_relation(load, row):
    with pytest.raises(SgtgeoError, match="input:3: expected '7', start, end"):
        load(ARTICLE + row)
