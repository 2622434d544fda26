"""What earlier releases stored, in today's terms.

752d27f wrote model format 2 and checkpoint format 1. a576e1f wrote model format 3 and checkpoint format 2.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from sgtgeo.settings import Settings

_NEW_IN_A576E1F = {
    "line_breaks": "space",
    "refine": None,
    "thresholds": None,
    "small_data": False,
    "unlabelled_words": 0,
}
_NEW_SINCE = {
    **dict.fromkeys(["encoder_layers", "swapped_copies", "subword_masking", "word_loss", "folds"]),
    **{"extra_edges": Settings().extra_edges, "freeze_scorer": False, "keep_types": True},
}
_REMOVED = ("twin_dropout", "from_vote")
# A model of 752d27f had no scorer and refiner.
_PARTS = {"graph": "refiner.layers", "score_features": "refiner"}


def model_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of ``sgtgeo.json`` in format 2 or 3, as format 4 has it."""
    settings, training = stored["settings"], dict(stored["training"])
    refiner = "none" if settings["graph"] == "none" else settings["node_features"]
    if refiner == "scores":
        refiner = "tempered_from_vote" if settings.get("from_vote") else "tempered"
    if "refine" not in training and training["dev"]:
        training["refine"] = {"none" if refiner == "none" else "graph": training["epochs"][training["best_epoch"] - 1]}
    return {
        **stored,
        "scorer": "biaffine",
        "refiner": refiner,
        "settings": _NEW_SINCE | _settings(settings),
        "training": training,
    }


def model_weights(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Those of format 2 under today's names, and the newer ones at values that change no score."""
    weights = _renamed(stored)
    return weights | {"scorer.node_bias": torch.zeros_like(weights["scorer.classifier.bias"])}


def run_of(header: Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint of format 1 or 2 says of its run, as far as it can be compared with today's."""
    run = _settings(header["run"])
    del run["the data's digest"]
    # These were changed on the way, and the checkpoint has them as they were asked for.
    for name in ("holdout", *(["train_section_words"] if run["small_data"] else [])):
        del run[name]
    return run


def progress_of(header: Mapping[str, Any]) -> dict[str, Any]:
    """Its dev scores were measured in another way, so they do not compete with those of the epochs still to come."""
    progress = {name: value for name, value in header["progress"].items() if name != "best_dev"}
    return progress | ({"best_epoch": 0} if len(progress["history"]) < header["run"]["epochs"] else {})


def checkpoint_tensors(header: Mapping[str, Any], kind: str, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """One kind of a checkpoint's tensors, without those of a graph on scores, which is now trained afterwards."""
    if header["format_version"] == 1:
        # The optimiser starts a new weight's state by itself.
        stored = model_weights(stored) if kind in ("weight", "best") else _renamed(stored)
    on_vectors = header["run"]["node_features"] == "vectors"
    return {name: tensor for name, tensor in stored.items() if on_vectors or name.startswith("scorer.")}


def _settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    stored = {**_NEW_IN_A576E1F, "splitting": "coarse", "span_convolution": False, **stored}
    return {name: value for name, value in stored.items() if name not in _REMOVED}


def _renamed(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    parts = {name: name.partition(".") for name in stored}
    return {f"{_PARTS.get(part, f'scorer.{part}')}.{rest}": stored[name] for name, (part, _, rest) in parts.items()}
