"""Whether a trained model bears int8, so that ``precision=auto`` may take it."""

import logging
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document
from sgtgeo.graph import ToSpanGraph
from sgtgeo.metrics import score
from sgtgeo.model.loader import by_token_count
from sgtgeo.model.trained import TrainedModel
from sgtgeo.tagger import Tagger
from sgtgeo.training.engine.processes import Process, on_main_process

logger = logging.getLogger(__name__)

_LARGEST_LOSS = 0.001
# On little text, the entities that rounding wins may hide by chance those that it loses. So few of either may change.
_LEAST_AGREEMENT, _FEWEST_ENTITIES = 0.985, 300
# A base encoder takes a core about two minutes for this.
_CHARACTERS = 400_000


def check_int8(model: TrainedModel, dev: Iterable[Document], builder: ToSpanGraph, process: Process) -> None:
    """Tags ``dev``, which the scorer has not learnt, as it is and in int8, and records the result as ``int8``.

    Nothing is recorded if there are too few entities to tell, or if ``auto`` could not take int8 in any case.
    """
    if model.settings.precision != "auto" or not model.network.encoder.has_quick_int8:
        return
    sample = next(by_token_count(((document, len(document.text)) for document in dev), _CHARACTERS), [])
    if sum(len(document.entities) for document in sample) >= _FEWEST_ENTITIES:
        model.training["int8"] = on_main_process(process, lambda: _compared(model, sample, builder))


def _compared(model: TrainedModel, gold: list[Document], builder: ToSpanGraph) -> dict[str, Any]:
    network = deepcopy(model.network).cpu()
    network.encoder.use_precision("int8")
    exact, rounded = (Tagger(own, builder).predict(gold) for own in (model, replace(model, network=network)))
    change, agreement = _f1(gold, rounded) - _f1(gold, exact), _f1(exact, rounded)
    is_safe = change >= -_LARGEST_LOSS and agreement >= _LEAST_AGREEMENT
    logger.info(
        "int8 moves F1 by %+.2f, and %.1f%% of the entities stay the same, so precision=auto %s take it on a CPU",
        *(100 * change, 100 * agreement, "will" if is_safe else "will not"),
    )
    return {"documents": len(gold), "f1_change": change, "agreement": agreement, "is_safe": is_safe}


def _f1(truth: list[Document], found: list[Document]) -> float:
    """``truth`` may be a model's."""
    return score([replace(document, label_source="people") for document in truth], found).f1
