"""Exact-match scores and their breakdowns, Document against Document."""

from sgtgeo.metrics.labelled import labelled_only
from sgtgeo.metrics.report import Counts, Errors, Report
from sgtgeo.metrics.scoring import score, warn_of_unknown_types

__all__ = ["Counts", "Errors", "Report", "labelled_only", "score", "warn_of_unknown_types"]
