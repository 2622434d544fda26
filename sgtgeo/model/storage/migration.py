"""What earlier releases stored, in today's terms."""

from collections.abc import Mapping
from typing import Any

# Up to model format 2 and checkpoint format 1, a model had no scorer and refiner.
_PARTS = {"graph": "refiner.layers", "score_features": "refiner"}


def completed_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of those formats, and for each newer one the value that they were trained with."""
    return {"line_breaks": "space", **stored}


def weight_name(stored: str) -> str:
    """Today's name of a weight of those formats."""
    part, _, rest = stored.partition(".")
    return f"{_PARTS.get(part, f'scorer.{part}')}.{rest}"
