"""Sentence and word splitting."""

from sgtgeo.text.segmentation import Segmentation, SplitBy, Splitting, segment

__all__ = ["Segmentation", "SplitBy", "Splitting", "segment"]
