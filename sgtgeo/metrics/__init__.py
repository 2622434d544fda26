"""Exact-match scores and their breakdowns, Document against Document."""

from sgtgeo.metrics.report import Counts, Errors, Report
from sgtgeo.metrics.scoring import score

__all__ = ["Counts", "Errors", "Report", "score"]
