"""The last stage of a training: a calibration and a threshold for each value of ``refine``, and the best value."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np

from sgtgeo.document import Document, Entity
from sgtgeo.graph.first_pass import Floats
from sgtgeo.metrics import score
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Flags, Ints
from sgtgeo.training.calibration import Fit, fit_to, fold_of
from sgtgeo.training.held_out import HeldOut

logger = logging.getLogger(__name__)

# Incomplete labels can't tell a right mention from a wrong one. This is what BC5CDR's dev set gave for such models.
_FOR_INCOMPLETE_LABELS = {"slope": 0.3, "shift": -1.2, "threshold": 0.25}


def calibrate(model: TrainedModel, held_out: HeldOut, refined: Floats | None) -> tuple[TrainedModel, list[Document]]:
    """The finished model, and the held-out documents with all that it proposes there.

    Args:
        refined: The stacked refiner's cross-validated logits, if the model has one.
    """
    settings, training, proposed = model.settings, dict(model.training), list[Document]()
    if held_out.documents:
        logits = {
            "graph": held_out.logits() if refined is None else refined,
            "vote": held_out.logits(voted=True),
            "none": held_out.logits(),
        }
        results = {refine: fit_logits(held_out, logits[refine], settings) for refine in settings.refine_choices}
        training["refine"] = {refine: fit.summary() for refine, (_, fit) in results.items()}
        # On a single short text, nothing is left to check a graph on.
        is_checked = refined is None or len(set(fold_of(held_out.gold.rows))) > 1
        # The types that were not scored are not to lose their vote for the sake of the others.
        keeps_vote = bool(training["unscored"]) and "vote" in results and not model.label_space.nested
        barred = {"graph": not is_checked, "none": keeps_vote}
        training["best_refine"] = max(
            (refine for refine in results if not barred.get(refine)), key=lambda refine: results[refine][1].counts.f1
        )
        mentions, fit = results[settings.refine or training["best_refine"]]
        if not training["held_out_taught"]:
            training["dev"] = score(held_out.documents, _tagged(held_out, mentions, fit, fit.is_kept)).to_dict()
            proposed = _tagged(held_out, mentions, fit, np.ones_like(fit.is_kept))
        logger.info(
            "%s on held-out text, by refine: %s. The default is %s",
            "agreement with the teacher's labels" if training["held_out_taught"] else "F1",
            ", ".join(f"{refine} {100 * row['f1']:.2f}" for refine, row in training["refine"].items()),
            settings.refine or training["best_refine"],
        )
        if not fit.counts.correct:
            logger.warning("the model found no held-out entity. It needs more data or epochs, or other learning rates")
    elif (
        training["supervision"] in ("partial", "distant")
        and settings.calibration
        and settings.node_features == "scores"
    ):
        training["refine"] = dict.fromkeys(settings.refine_choices, _FOR_INCOMPLETE_LABELS)
    model = replace(model, training=training)
    calibration, threshold = model.fitted(model.refine)
    return replace(model, calibration=calibration, threshold=threshold), proposed


def fit_logits(held_out: HeldOut, logits: Floats, settings: Settings) -> tuple[Ints, Fit]:
    """The mentions that the proposals' ``logits`` decode to, and what is fitted to them."""
    kept = held_out.decode(logits)
    scores = Calibration().of_logits(logits[kept])
    return held_out.mentions[kept], fit_to(held_out.gold, held_out.mentions[kept], scores, settings)


def _tagged(held_out: HeldOut, mentions: Ints, fit: Fit, is_kept: Flags) -> list[Document]:
    entities = defaultdict(list)
    for (document, start, end, label), chance in zip(
        mentions[is_kept].tolist(), fit.scores[is_kept].tolist(), strict=True
    ):
        entities[document].append(Entity(start, end, held_out.label_space.labels[label], score=chance))
    return [
        replace(document, entities=entities[number], label_source="model")
        for number, document in enumerate(held_out.documents)
    ]
