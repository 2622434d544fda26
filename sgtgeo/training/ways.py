"""After the last epoch: what each way to refine needs from the dev data."""

import logging
from typing import Any

from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners.scores import ScoreRefiner
from sgtgeo.settings import Settings
from sgtgeo.training.checkpoint import Progress
from sgtgeo.training.data import TrainingData
from sgtgeo.training.dev import DevScorer, DevScores
from sgtgeo.training.processes import Process
from sgtgeo.training.schedule import is_mostly_partial

logger = logging.getLogger(__name__)

# Starting from the vote gains tenths of a point where it suits, and can lose two where it does not.
_ENTITIES_TO_CHOOSE = 1000
# Slope, shift and threshold, as the dev sets of BC5CDR and CrossNER gave them.
_OF_FEW_LABELS = 0.5, -0.7, 0.3
_OF_GUESSES = 0.5, -0.7, 0.45
_OF_PARTIAL_LABELS = 0.3, -1.2, 0.25


def fit_ways(
    network: SpanModel, data: TrainingData, settings: Settings, process: Process, progress: Progress
) -> tuple[Settings, dict[str, Any]]:
    """The settings with ``from_vote`` decided, as it then is in ``network``; and the record's ``dev`` and ``refine``.

    Args:
        network: At its best epoch.
    """
    refiner, own = network.refiner, settings.way_to_refine
    is_enough = sum(example.entities for example in data.dev) >= _ENTITIES_TO_CHOOSE
    is_open = settings.from_vote is None and isinstance(refiner, ScoreRefiner)
    # With few examples the layers alone score below the vote.
    is_advised = is_open and not is_enough and bool(settings.small_data) and not data.label_space.nested
    settings = settings.model_copy(update={"from_vote": bool(settings.from_vote or is_advised)})
    if not data.dev:
        if isinstance(refiner, ScoreRefiner):
            refiner.from_vote = bool(settings.from_vote)
        return settings, {"refine": _usual_fits(data, settings)}

    def score(way: str) -> DevScores:
        return DevScorer(network, data, process, settings.model_copy(update={"refine": way}))()

    dev, ways = progress.best_dev, {own: progress.history[progress.best_epoch - 1]}
    ways |= {way: score(way).summary() for way in settings.ways_to_refine if way != own}
    if is_open and (is_enough or is_advised) and isinstance(refiner, ScoreRefiner):
        refiner.from_vote = True
        voted = score("graph")
        refiner.from_vote = is_advised or voted.report.f1 > ways["graph"]["f1"]
        if refiner.from_vote:
            settings, ways["graph"] = settings.model_copy(update={"from_vote": True}), voted.summary()
            dev = voted.report.to_dict() if own == "graph" else dev
    logger.info("dev F1 by refine: %s", ", ".join(f"{way} {100 * row['f1']:.2f}" for way, row in ways.items()))
    return settings, {"dev": dev, "refine": ways}


def _usual_fits(data: TrainingData, settings: Settings) -> dict[str, dict[str, float]]:
    """For each way to refine, what dev data mostly gives for a model that was trained like this one."""
    if not settings.calibration or settings.node_features != "scores":
        return {}
    fit = _OF_PARTIAL_LABELS if is_mostly_partial(data.graphs) else _OF_GUESSES if data.bare_tokens else _OF_FEW_LABELS
    return {way: dict(zip(("slope", "shift", "threshold"), fit, strict=True)) for way in settings.ways_to_refine}
