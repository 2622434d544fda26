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

logger = logging.getLogger(__name__)

# Starting from the vote gains tenths of a point where it suits, and can lose two where it does not.
_ENTITIES_TO_CHOOSE = 1000


def fit_ways(
    network: SpanModel, data: TrainingData, settings: Settings, process: Process, progress: Progress
) -> tuple[Settings, dict[str, Any]]:
    """The settings with ``from_vote`` decided, as it then is in ``network``; and the record's ``dev`` and ``refine``.

    Args:
        network: At its best epoch.
    """
    is_open, own = settings.from_vote is None, settings.way_to_refine
    settings = settings.model_copy(update={"from_vote": bool(settings.from_vote)})
    if not data.dev:
        return settings, {}

    def score(way: str) -> DevScores:
        return DevScorer(network, data, process, settings.model_copy(update={"refine": way}))()

    dev, ways = progress.best_dev, {own: progress.history[progress.best_epoch - 1]}
    ways |= {way: score(way).summary() for way in settings.ways_to_refine if way != own}
    is_enough = sum(example.entities for example in data.dev) >= _ENTITIES_TO_CHOOSE
    if is_open and is_enough and isinstance(refiner := network.refiner, ScoreRefiner):
        refiner.from_vote = True
        voted = score("graph")
        refiner.from_vote = voted.report.f1 > ways["graph"]["f1"]
        if refiner.from_vote:
            settings, ways["graph"] = settings.model_copy(update={"from_vote": True}), voted.summary()
            dev = voted.report.to_dict() if own == "graph" else dev
    logger.info("dev F1 by refine: %s", ", ".join(f"{way} {100 * row['f1']:.2f}" for way, row in ways.items()))
    return settings, {"dev": dev, "refine": ways}
