import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo.graph.phrases import with_synonyms

PLACES = st.integers(0, 7)


@given(st.lists(PLACES, min_size=8, max_size=8), st.lists(st.tuples(PLACES, PLACES), max_size=6))
def test_synonyms_are_merged_as_by_renumbering_pair_after_pair(phrases, pairs):
    expected = np.array(phrases)
    for one, other in pairs:
        expected[expected == expected[one]] = expected[other]
    assert with_synonyms(np.array(phrases), np.array(pairs, dtype=int).reshape(-1, 2)).tolist() == expected.tolist()
