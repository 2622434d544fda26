from collections import Counter
from itertools import combinations

import sgtgeo
from sgtgeo.sample import DEV, TRAIN, UNSEEN
from sgtgeo.text import segment


def test_both_splits_have_every_type_with_nesting_and_repeats():
    for path in (TRAIN, DEV):
        report = sgtgeo.score(sgtgeo.read(path), sgtgeo.read(path))
        assert list(report.by_type) == ["ORG", "PERSON", "PLACE"]
        assert report.by_nesting["nested"].gold > report.gold / 10
        assert report.by_repeats["2"].gold > report.gold / 10


def test_no_name_is_in_two_files_and_none_has_two_types():
    train, dev = ({(e.text, e.label) for d in sgtgeo.read(path) for e in d.entities} for path in (TRAIN, DEV))
    assert set(Counter(text for text, _ in [*train, *dev]).values()) == {1}
    unseen = UNSEEN.read_text(encoding="utf-8")
    assert not [text for text, _ in train | dev if text in unseen]


def test_mentions_lie_on_word_boundaries_and_nest_only_in_organisations():
    for document in sgtgeo.read([TRAIN, DEV]):
        words = segment(document)
        assert all(entity.start in words.starts and entity.end in words.ends for entity in document.entities)
        for outer, inner in combinations(document.entities, 2):
            assert inner.start >= outer.end or (outer.label == "ORG" and inner.end <= outer.end)
