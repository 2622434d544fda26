"""A trained model and what must be known to use it."""

from dataclasses import dataclass
from typing import Any

from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings


@dataclass(frozen=True)
class TrainedModel:
    """All that a model folder holds.

    Attributes:
        threshold: ``settings.threshold``, or the one fitted on dev where that is ``None``. It applies to
            calibrated scores.
        training: The record of the run: sizes, time, and dev scores for each epoch. Under ``changed_since`` it names
            the settings that have got another value since those scores were measured.
    """

    network: SpanModel
    subwords: Subwords
    settings: Settings
    scheme: Scheme
    calibration: Calibration
    threshold: float
    training: dict[str, Any]
