import numpy as np
import pytest

from sgtgeo import Document, Entity, SgtgeoError, score
from sgtgeo.metrics import compare
from sgtgeo.metrics.bootstrap import paired_bootstrap


def test_the_interval_is_that_of_resampling_documents_one_by_one():
    generator = np.random.default_rng(1)
    gold = generator.integers(5, 20, 40)
    first, second = (
        np.stack([np.stack([gold, gold + 1, generator.binomial(gold, share)], axis=1) for _ in range(seeds)])
        for share, seeds in ((0.8, 3), (0.7, 2))
    )

    def difference(documents):
        f1 = [[2 * c / (g + p) for g, p, c in arm[:, documents].sum(axis=1)] for arm in (first, second)]
        return np.mean(f1[0]) - np.mean(f1[1])

    resampled = [difference(generator.integers(0, 40, 40)) for _ in range(3000)]
    value, *interval = paired_bootstrap(first, second)
    assert value == pytest.approx(difference(np.arange(40)))
    assert interval == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.003)
    assert paired_bootstrap(first, first) == (0, 0, 0)


def drawn(generator, count):
    spans = [Entity(i, i + 1, label) for i in range(4) for label in "XY"]
    return [Document("abcd", [entity for entity in spans if generator.random() < 0.5]) for _ in range(count)]


def test_a_comparison_is_the_two_scores_and_their_bootstrap(caplog):
    generator = np.random.default_rng(0)
    gold, one, other = (drawn(generator, 30) for _ in range(3))
    unlabelled = [Document("e", labelled=False)]
    comparison = compare(iter(gold + unlabelled), [*one, Document("e", [Entity(0, 1, "Z")])], other + unlabelled)
    assert (comparison.documents, list(comparison.by_type), caplog.text) == (30, ["X", "Y"], "")
    for label, gap in [(None, comparison), *comparison.by_type.items()]:

        def counts(truths, guesses, label=label):
            report = score(truths, guesses)
            return report.by_type.get(label) if label else report

        assert (gap.f1, gap.other_f1) == pytest.approx((counts(gold, one).f1, counts(gold, other).f1))
        rows = [[counts([truth], [guess]) for truth, guess in zip(gold, side, strict=True)] for side in (one, other)]
        tables = [np.array([[(c.gold, c.predicted, c.correct) if c else (0, 0, 0) for c in side]]) for side in rows]
        assert (gap.difference, gap.low, gap.high) == pytest.approx(paired_bootstrap(*tables))


def test_few_documents(caplog):
    documents = drawn(np.random.default_rng(0), 2)
    compare(documents, documents, documents)
    assert "only 2 documents" in caplog.text
    with pytest.raises(SgtgeoError, match="two or more"):
        compare(documents[:1], documents[:1], documents[:1])
