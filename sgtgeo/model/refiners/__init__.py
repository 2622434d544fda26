"""Refiners: what revises a scorer's logits along the graph."""

from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.refiners.scores import ScoreRefiner
from sgtgeo.model.refiners.vectors import VectorRefiner
from sgtgeo.model.refiners.vote import TwinVote

__all__ = ["FIXED_REFINERS", "REFINERS", "Refiner"]

# By the setting node_features; "none" stands for graph=none.
REFINERS: dict[str, type[Refiner]] = {"none": Refiner, "vectors": VectorRefiner, "scores": ScoreRefiner}
# By the setting refine. They have no weights, so any scorer can take them.
FIXED_REFINERS: dict[str, type[Refiner]] = {"none": Refiner, "vote": TwinVote}
