import numpy as np
import pytest

from sgtgeo.model.calibration import Calibration


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_the_fit_finds_the_true_scaling():
    generator = np.random.default_rng(0)
    logits = generator.normal(3, 4, 20_000)
    truth = sigmoid(0.4 * logits - 0.5)
    fitted = Calibration.fit(sigmoid(logits), generator.random(len(logits)) < truth)
    assert (fitted.slope, fitted.shift) == pytest.approx((0.4, -0.5), abs=0.05)
    assert fitted.rescale(sigmoid(logits)) == pytest.approx(truth, abs=0.02)


def test_no_entities_change_nothing():
    assert Calibration.fit(np.array([]), np.array([], dtype=bool)) == Calibration()


@pytest.mark.parametrize("correct", [[True] * 4, [False] * 4, [True, True, False, False]])
def test_a_few_entities_keep_the_order_and_change_little(correct):
    fitted = Calibration.fit(np.array([0.1, 0.6, 0.99, 1.0]), np.array(correct))
    assert 0.1 < fitted.slope < 2
    assert abs(fitted.shift) < 1
