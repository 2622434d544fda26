"""What earlier releases stored, in today's terms."""

# Up to model format 2 and checkpoint format 1, a model had no scorer and refiner.
_PARTS = {"graph": "refiner.layers", "score_features": "refiner"}


def weight_name(stored: str) -> str:
    """Today's name of a weight of those formats."""
    part, _, rest = stored.partition(".")
    return f"{_PARTS.get(part, f'scorer.{part}')}.{rest}"
