"""The one way from settings to a model, for training and for loading."""

from torch import nn

from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners import REFINERS
from sgtgeo.model.scorer import BiaffineScorer
from sgtgeo.nn.dropout import CheapDropout
from sgtgeo.settings import Settings


def build_model(encoder: WordEncoder, settings: Settings, label_space: LabelSpace) -> SpanModel:
    """New layers on ``encoder``, in evaluation mode. Their weights are drawn from torch's random state."""
    num_labels = len(label_space.labels)
    scorer = BiaffineScorer(
        encoder,
        num_labels,
        max_width=label_space.max_width,
        boundary_channels=settings.boundary_channels,
        span_channels=settings.span_channels,
        inside_words=settings.inside_words,
        dropout=settings.dropout,
    )
    refiner = REFINERS["none" if settings.graph == "none" else settings.node_features]
    model = SpanModel(scorer, refiner.from_settings(settings, num_labels))
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, CheapDropout(module.p))
    return model.eval()
