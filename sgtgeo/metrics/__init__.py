"""Exact-match scores, their breakdowns and their errors, Document against Document."""

from sgtgeo.metrics.comparison import Comparison, compare
from sgtgeo.metrics.listing import error_frame, mention_frame
from sgtgeo.metrics.report import Counts, Coverage, Errors, Report
from sgtgeo.metrics.scoring import score, warn_of_unknown_types

__all__ = [
    "Comparison",
    "Counts",
    "Coverage",
    "Errors",
    "Report",
    "compare",
    "error_frame",
    "mention_frame",
    "score",
    "warn_of_unknown_types",
]
