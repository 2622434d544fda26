import pytest

from experiments.uncertainty import calibration_error
from sgtgeo import Document, Entity


def test_calibration_error():
    gold = Document("abcd", [Entity(0, 1, "X"), Entity(1, 2, "X")])
    guess = Document("abcd", [Entity(i, i + 1, "X", score=score) for i, score in enumerate([1.0, 0.55, 0.9, 0.35])])
    assert calibration_error([gold], [guess]) == pytest.approx((0.9 + 0.45 + 0.35) / 4)
    assert calibration_error([gold], [gold]) is None
