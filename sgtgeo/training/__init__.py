"""Training a model on annotated documents."""

from sgtgeo.training.run import train

__all__ = ["train"]
