import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgtgeo.model.decoding import select
from sgtgeo.model.label_space import LabelSpace, layers_of

spans = st.tuples(st.integers(0, 8), st.integers(0, 8)).map(sorted).map(tuple)
LAYERS = (("A", "B"), ("C",))


@settings(max_examples=300)
@given(st.lists(st.tuples(spans, st.sampled_from("ABC")), max_size=14), st.booleans(), st.booleans(), st.booleans())
def test_against_comparing_all_pairs(ranked, nested, multi_label, has_layers):
    def clash(one, other):
        a, b = (set(range(first, last + 1)) for (first, last), _ in (one, other))
        if has_layers and (one[1] == "C") != (other[1] == "C"):
            return False
        if a == b:
            return not multi_label
        return bool(a & b) and not (nested and (a < b or b < a))

    expected = []
    for index, mention in enumerate(ranked):
        if not any(clash(mention, ranked[earlier]) for earlier in expected):
            expected.append(index)
    space = LabelSpace(("A", "B", "C"), 8, nested, multi_label, LAYERS if has_layers else ())
    assert select([span for span, _ in ranked], [label for _, label in ranked], space) == expected


def test_a_type_of_no_layer_clashes_in_all():
    space = LabelSpace(("A", "B", "C"), 8, False, False, LAYERS)
    assert select([(0, 1), (0, 0), (1, 1), (3, 3), (3, 4)], ["listed", "A", "C", "C", "listed"], space) == [0, 3]


@pytest.mark.parametrize(
    ("together", "layers"),
    [(["BA", "C", ""], LAYERS), (["AB", "BC"], ()), (["A", "B", "C", "AB"], LAYERS), (["A", "C", "AB", "BC"], ())],
)
def test_types_share_a_layer_if_a_chain_of_corpora_has_them_together(together, layers):
    assert layers_of(together) == layers
