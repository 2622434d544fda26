"""Scores that can be read as probabilities."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn import functional

# How firmly a fit is held to no change. It matters only for a few dozen entities, or with none wrong.
_PRIOR = 4.0
_MAX_LOGIT = 30.0


@dataclass(frozen=True)
class Calibration:
    """Platt's scaling. It keeps the order of the scores."""

    slope: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0
    shift: Annotated[float, Field(allow_inf_nan=False)] = 0.0

    def __call__(self, logits: Tensor) -> Tensor:
        """Probabilities in float64."""
        return (self.slope * logits.double() + self.shift).sigmoid()

    def of_logits(self, logits: NDArray[np.floating]) -> NDArray[np.float64]:
        return self(torch.from_numpy(logits)).numpy()

    def logit(self, probability: float) -> float:
        """The logit that gets this probability."""
        return (math.log(probability) - math.log1p(-probability) - self.shift) / self.slope

    def rescale(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """From probabilities that are not calibrated."""
        return self(torch.from_numpy(scores).logit()).numpy()

    @classmethod
    def fit(cls, scores: NDArray[np.float64], correct: NDArray[np.bool_]) -> Calibration:
        """The likeliest for entities with these uncalibrated ``scores``."""
        logits, targets = torch.from_numpy(scores).logit().clamp(max=_MAX_LOGIT), torch.from_numpy(correct).double()
        values = torch.zeros(2, dtype=torch.float64, requires_grad=True)
        optimizer = torch.optim.LBFGS([values], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            scaled = values[0].exp() * logits + values[1]
            total = functional.binary_cross_entropy_with_logits(scaled, targets, reduction="sum")
            total = (total + _PRIOR * values.square().sum()) / (len(scores) + 1)
            total.backward()
            return total

        optimizer.step(loss)
        return cls(values[0].exp().item(), values[1].item())
