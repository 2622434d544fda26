import numpy as np
import pytest

from experiments.uncertainty import calibration_error, paired_bootstrap
from sgtgeo import Document, Entity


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


def test_calibration_error():
    gold = Document("abcd", [Entity(0, 1, "X"), Entity(1, 2, "X")])
    guess = Document("abcd", [Entity(i, i + 1, "X", score=score) for i, score in enumerate([1.0, 0.55, 0.9, 0.35])])
    assert calibration_error([gold], [guess]) == pytest.approx((0.9 + 0.45 + 0.35) / 4)
    assert calibration_error([gold], [gold]) is None
