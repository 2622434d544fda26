"""A trained model and what must be known to use it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings

USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class TrainedModel:
    """All that a model folder holds.

    Attributes:
        threshold: ``settings.threshold``, or the one fitted on dev where that is ``None``. It applies to
            calibrated scores.
        training: The record of the run: sizes, time, and dev scores for each epoch. Under ``changed_since`` it names
            the settings that have got another value since those scores were measured. ``refine`` has, for each
            value of that setting, what was fitted and scored on dev.
    """

    network: SpanModel
    subwords: Subwords
    settings: Settings
    label_space: LabelSpace
    calibration: Calibration
    threshold: float
    training: dict[str, Any]

    @property
    def thresholds(self) -> dict[str, float]:
        """The one that applies to each type."""
        return dict.fromkeys(self.label_space.labels, self.threshold) | (self.settings.thresholds or {})

    @property
    def is_token_classifier(self) -> bool:
        """Whether it is someone else's token classifier, which has none of sgtgeo's layers."""
        return bool(self.training.get("token_classifier"))


def fitted(training: Mapping[str, Any], settings: Settings) -> tuple[Calibration, float]:
    """The calibration and the threshold for the settings' way to refine; plain ones if the record has none.

    A model of 752d27f has them only for its usual way, among its epochs.
    """
    is_usual = training["dev"] and settings.way_to_refine == settings.ways_to_refine[0]
    usual = training["epochs"][training["best_epoch"] - 1] if is_usual else None
    if (row := training.get("refine", {}).get(settings.way_to_refine, usual)) is None:
        return Calibration(), settings.threshold or USUAL_THRESHOLD
    return Calibration(row["slope"], row["shift"]), settings.threshold or row["threshold"]
