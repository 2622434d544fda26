"""Which state of sgtgeo's code a run was made with, so that it shows as out of date when that changes."""

from collections.abc import Mapping
from typing import Any

from experiments.systems import trainer_of
from sgtgeo.settings import Settings

# Raise a part's number when its code gives other results. tests/experiments/test_revisions.py notices that.
REVISIONS = {"scorer": 1, "scores": 4, "vectors": 1, "vote": 2, "calibration": 1, "small": 5, "convolution": 1}


def revision_of(system: str, settings: Mapping[str, Any], has_draw: bool = False) -> str:
    """Such as ``scorer 1, vote 2``: the parts that such a run depends on. It is empty for other systems than sgtgeo."""
    if trainer_of(system) != "sgtgeo":
        return ""
    parts = ["scorer", *([] if settings["graph"] == "none" else [settings["node_features"]])]
    parts += ["vote"] if system == "sgtgeo_vote" or settings["refine"] == "vote" else []
    # A fitted scaling or threshold also decides which epoch is kept.
    parts += ["calibration"] if settings["calibration"] or not settings["threshold"] else []
    parts += ["small"] if has_draw else []
    convolution = settings.get("span_convolution", Settings(preset=settings["preset"]).span_convolution)
    parts += ["convolution"] if convolution is not False else []
    return ", ".join(f"{part} {REVISIONS[part]}" for part in parts)
