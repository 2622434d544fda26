"""Sentence and word splitting."""

from sgtgeo.text.segmentation import Segmentation, segment

__all__ = ["Segmentation", "segment"]
