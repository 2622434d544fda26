"""A trained model and what must be known to use it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings


@dataclass(frozen=True)
class SeenMentions:
    """The training mentions' texts as digests, so that a model folder does not list them."""

    digests: frozenset[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> SeenMentions:
        return cls(frozenset(map(_digest, texts)))

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and _digest(text) in self.digests


def _digest(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class TrainedModel:
    """All that a model folder holds.

    Attributes:
        threshold: ``settings.threshold``, or the one fitted on dev where that is ``None``. It applies to
            calibrated scores.
        training: The record of the run: sizes, time, and dev scores for each epoch.
    """

    network: SpanModel
    subwords: Subwords
    settings: Settings
    scheme: Scheme
    calibration: Calibration
    threshold: float
    seen: SeenMentions
    training: dict[str, Any]
