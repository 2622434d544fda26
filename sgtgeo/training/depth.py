"""How much of the encoder a model with few labels keeps.

The top layers serve the task of the pretraining, and few labels can't teach them another.
"""

import logging

from transformers import PretrainedConfig

from sgtgeo.model.encoder.packing import can_pack

logger = logging.getLogger(__name__)

_DROPPED, _FEWEST_KEPT = 2, 4


def drop_top_layers(config: PretrainedConfig) -> None:
    """In place, before the weights are loaded. Only BERT and its kin are known to be a plain stack of layers."""
    if can_pack(config) and (kept := config.num_hidden_layers - _DROPPED) >= _FEWEST_KEPT:
        logger.info("the labels are few, so %d of the encoder's %d layers are used", kept, config.num_hidden_layers)
        config.num_hidden_layers = kept
