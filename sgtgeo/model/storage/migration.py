"""What release 752d27f stored, as model format 2 and checkpoint format 1, in today's terms."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

NEWER_SETTINGS = {
    "line_breaks": "space",
    "refine": None,
    "from_vote": False,
    "thresholds": None,
    "small_data": False,
    "unlabelled_words": 0,
}
# A model then had no scorer and refiner.
_PARTS = {"graph": "refiner.layers", "score_features": "refiner"}


def completed_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Its settings, and for each newer one the value that it was trained with."""
    return {**NEWER_SETTINGS, **stored}


def renamed(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Tensors that are kept by weight, under today's names."""
    parts = {name: name.partition(".") for name in stored}
    return {f"{_PARTS.get(part, f'scorer.{part}')}.{rest}": stored[name] for name, (part, _, rest) in parts.items()}


def completed_weights(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Its weights under today's names, and the newer ones at values that change no score."""
    weights = renamed(stored)
    return weights | {"scorer.node_bias": torch.zeros_like(weights["scorer.classifier.bias"])}
