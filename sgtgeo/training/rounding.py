"""Whether a trained model bears int8, so that ``precision=auto`` may take it."""

import logging
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document
from sgtgeo.graph import ToSpanGraph
from sgtgeo.metrics import compare, score
from sgtgeo.model.loader import by_token_count
from sgtgeo.model.trained import TrainedModel
from sgtgeo.tagger import Tagger
from sgtgeo.training.engine.processes import Process, on_main_process

logger = logging.getLogger(__name__)

# Rounding flips the entities nearest the threshold, which are right about half of the time. So the expected loss is
# far below the share that changes, while chance moves F1 on thousands of entities by more than the loss allowed.
# Hence the share decides, and the labels object only if their whole interval lies beyond that loss.
_LEAST_AGREEMENT, _LARGEST_LOSS = 0.985, 0.001
_FEWEST_ENTITIES, _FEWEST_DOCUMENTS = 300, 20
# A base encoder takes a core about two minutes for this.
_CHARACTERS = 400_000


def check_int8(model: TrainedModel, dev: Iterable[Document], builder: ToSpanGraph, process: Process) -> None:
    """Tags ``dev``, which the scorer has not learnt, as it is and in int8, and records the result as ``int8``.

    Nothing is recorded if there is too little text to tell, or if ``auto`` could not take int8 in any case.
    """
    if model.settings.precision != "auto" or not model.network.encoder.has_quick_int8:
        return
    sample = next(by_token_count(((document, len(document.text)) for document in dev), _CHARACTERS), [])
    if len(sample) >= _FEWEST_DOCUMENTS and sum(len(document.entities) for document in sample) >= _FEWEST_ENTITIES:
        model.training["int8"] = on_main_process(process, lambda: _compared(model, sample, builder))
    else:
        logger.info(
            "int8 is not checked, so precision=auto will not take it. That needs %d held-out documents with %d "
            "entities, within %d characters",
            *(_FEWEST_DOCUMENTS, _FEWEST_ENTITIES, _CHARACTERS),
        )


def _compared(model: TrainedModel, gold: list[Document], builder: ToSpanGraph) -> dict[str, Any]:
    network = deepcopy(model.network).cpu()
    network.encoder.use_precision("int8")
    exact, rounded = (Tagger(own, builder).predict(gold) for own in (model, replace(model, network=network)))
    gap, agreement = compare(_as_gold(gold), rounded, exact), score(_as_gold(exact), rounded).f1
    is_safe = agreement >= _LEAST_AGREEMENT and gap.high >= -_LARGEST_LOSS
    logger.info(
        "int8 moves F1 by %+.2f, and %.1f%% of the entities stay the same, so precision=auto %s take it on a CPU",
        *(100 * gap.difference, 100 * agreement, "will" if is_safe else "will not"),
    )
    return {"documents": len(gold), "f1_change": gap.difference, "agreement": agreement, "is_safe": is_safe}


def _as_gold(documents: list[Document]) -> list[Document]:
    """Their entities may be a model's."""
    return [replace(document, label_source="people") for document in documents]
