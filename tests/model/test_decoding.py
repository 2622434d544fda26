from hypothesis import given, settings
from hypothesis import strategies as st

from sgtgeo.model.decoding import select_spans

spans = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)).map(sorted).map(tuple), max_size=14)


@settings(max_examples=300)
@given(spans, st.booleans(), st.booleans())
def test_against_comparing_all_pairs(ranked, nested, multi_label):
    def clash(one, other):
        a, b = (set(range(first, last + 1)) for first, last in (one, other))
        if a == b:
            return not multi_label
        return bool(a & b) and not (nested and (a < b or b < a))

    expected = []
    for index, span in enumerate(ranked):
        if not any(clash(span, ranked[earlier]) for earlier in expected):
            expected.append(index)
    assert list(select_spans(ranked, nested=nested, multi_label=multi_label)) == expected
