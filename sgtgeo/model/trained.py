"""A trained model and what must be known to use it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch

from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.tag_scorer import TagScorer
from sgtgeo.settings import Refine, Settings, check_thresholds, make_settings

USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class TrainedModel:
    """All that a model folder holds.

    Attributes:
        threshold: ``settings.threshold``, or the fitted one where that is ``None``. It applies to calibrated scores.
        training: The record of the run: sizes, time, and dev scores for each epoch. ``refine`` has, for each value of
            that setting, what was fitted and scored on held-out text, and ``best_refine`` is the one that scored
            highest. ``changed_since`` names the settings that have got another value since then.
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
        """The one that applies to each type. What was fitted on other types does not move an ``unscored`` one's."""
        at_logit_zero = self.settings.threshold or self.calibration(torch.zeros(())).item()
        unscored = dict.fromkeys(self.training.get("unscored", ()), at_logit_zero)
        return dict.fromkeys(self.label_space.labels, self.threshold) | unscored | (self.settings.thresholds or {})

    @property
    def is_token_classifier(self) -> bool:
        """Whether its scorer is someone else's, which has none of sgtgeo's layers."""
        return isinstance(self.network.scorer, TagScorer)

    @property
    def refine(self) -> Refine:
        """The setting, or what it stands for where it is ``None``."""
        return self.settings.refine or self.training.get("best_refine") or self.settings.refine_choices[0]

    def fitted(self, refine: Refine) -> tuple[Calibration, float]:
        """The calibration and the threshold for that value of ``refine``; plain ones if the record has none."""
        row = self.training.get("refine", {}).get(refine, {"slope": 1.0, "shift": 0.0, "threshold": USUAL_THRESHOLD})
        return Calibration(row["slope"], row["shift"]), self.settings.threshold or row["threshold"]

    def unrefined(self) -> TrainedModel:
        """Its first pass. A graph on span vectors is part of that, since the scorer scores poorly without it."""
        return self.with_settings({"refine": "none"}) if "none" in self.settings.refine_choices else self

    def with_settings(self, changes: dict[str, Any]) -> TrainedModel:
        """With new values for settings that no weight depends on. ``thresholds`` adds to those that it has."""
        stored = self.settings
        if changes.get("thresholds"):
            changes = changes | {"thresholds": (stored.thresholds or {}) | changes["thresholds"]}
        chosen = make_settings(stored.model_dump() | changes)
        check_thresholds(chosen.thresholds, self.label_space.labels)
        nested = self.label_space.nested if chosen.decoding == "auto" else chosen.decoding == "nested"
        layers = () if chosen.decoding == "flat" else self.label_space.layers
        model = replace(self, settings=chosen, label_space=replace(self.label_space, nested=nested, layers=layers))
        # The card finds a changed threshold by itself, and a limit changes no entity.
        changed = {name for name in changes if getattr(chosen, name) != getattr(stored, name)}
        changed -= {
            "threshold",
            "max_edges",
            "matching",
            *(["decoding"] if model.label_space == self.label_space else []),
        }
        calibration, threshold = self.calibration, chosen.threshold or self.threshold
        if model.refine == self.refine:
            changed.discard("refine")
        else:
            calibration, threshold = model.fitted(model.refine)
        changed |= set(self.training.get("changed_since", ()))
        training = self.training | ({"changed_since": sorted(changed)} if changed else {})
        return replace(model, calibration=calibration, threshold=threshold, training=training)
