"""``--init``: what a run takes over from an earlier model."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings, make_settings

# The weights have a shape or a meaning only under these.
_FIXED = (
    *("encoder", "word_shapes", "inside_words", "boundary_channels", "span_channels", "node_features"),
    *("score_channels", "layers", "heads", "max_distance", "bias_per_head", "pre_norm", "attention_dropout"),
)
# These were chosen for the earlier run's data and machine.
_OF_A_RUN = {
    *("seed", "epochs", "batch_tokens", "learning_rate", "encoder_learning_rate", "holdout", "small_data"),
    *("unlabelled_words", "precision", "max_width", "from_vote", "threshold", "thresholds", "checkpoint_minutes"),
}


def inherited_settings(model: TrainedModel, asked: Settings) -> Settings:
    """The model's, but for those of its run and those that are set in ``asked``.

    Raises:
        SgtgeoError: One that is set does not fit the model's weights.
    """
    stored, given = model.settings, asked.model_dump(include=asked.model_fields_set)
    fixed = ("encoder",) if model.is_token_classifier else _FIXED
    clashes = [name for name in fixed if given.get(name, getattr(stored, name)) != getattr(stored, name)]
    if not model.is_token_classifier and (given.get("graph", stored.graph) == "none") != (stored.graph == "none"):
        clashes.append("graph")
    for name in clashes:
        raise SgtgeoError(
            f"settings: {name} is {getattr(stored, name)!r} in the model of --init, whose weights depend on it. "
            "Leave it out, or train without --init."
        )
    kept = {"encoder": stored.encoder} if model.is_token_classifier else stored.model_dump(exclude=_OF_A_RUN)
    return make_settings(kept | given)


def widened(label_space: LabelSpace, model: TrainedModel, settings: Settings) -> LabelSpace:
    """``label_space``, which a few new documents gave, with all that the model's allows."""
    old = label_space if model.is_token_classifier else model.label_space
    return LabelSpace(
        label_space.labels,
        settings.max_width or max(label_space.max_width, old.max_width),
        label_space.nested or (old.nested and settings.decoding == "auto"),
        label_space.multi_label or old.multi_label,
    )


@torch.no_grad()
def take_weights(network: SpanModel, labels: Sequence[str], model: TrainedModel) -> None:
    """Copy the model's into ``network``, whose ``labels`` include its own. Those of a new type stay as they are."""
    places = torch.tensor([labels.index(label) for label in model.label_space.labels])
    weights: dict[str, Tensor] = network.state_dict()
    for name, old in model.network.state_dict().items():
        new = weights[name]
        if new.shape == old.shape:
            new.copy_(old)
            continue
        # One dimension has one or more blocks, each with an entry for every type.
        [axis] = (axis for axis in range(new.dim()) if new.size(axis) != old.size(axis))
        blocks = torch.arange(0, new.size(axis), len(labels))
        new.index_copy_(axis, (blocks[:, None] + places).flatten().to(new.device), old.to(new.device))
