"""Sentence and word splitting."""

from sgtgeo.text.segmentation import Segmentation, SplitBy, Splitting, segment, segment_for_model

__all__ = ["Segmentation", "SplitBy", "Splitting", "segment", "segment_for_model"]
