"""Refiners: what revises a scorer's logits along the graph."""

from sgtgeo.model.refiners.base import Refiner
from sgtgeo.model.refiners.stacked import StackedRefiner
from sgtgeo.model.refiners.tempered import TemperedFromVote, TemperedRefiner
from sgtgeo.model.refiners.vectors import VectorRefiner
from sgtgeo.model.refiners.vote import TwinVote

__all__ = ["REFINERS", "Refiner"]

# By the name that a model folder records. The first two have no weights, so any scorer can take them.
REFINERS: dict[str, type[Refiner]] = {
    "none": Refiner,
    "vote": TwinVote,
    "stacked": StackedRefiner,
    "vectors": VectorRefiner,
    "tempered": TemperedRefiner,
    "tempered_from_vote": TemperedFromVote,
}
