"""The one way from settings to a model, for training and for loading."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import torch
from torch import nn
from transformers import AutoModelForTokenClassification

from sgtgeo.graph.subwords import Subwords
from sgtgeo.graph.tagger_subwords import TaggerSubwords
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.extended_scorer import ExtendedScorer
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners import REFINERS
from sgtgeo.model.scorer import BiaffineScorer, Scorer
from sgtgeo.model.storage.token_classifier import build_tag_scorer
from sgtgeo.model.tag_scorer import TagHead, TagScorer
from sgtgeo.nn.dropout import CheapDropout
from sgtgeo.settings import Settings


def build_model(
    encoder: WordEncoder, settings: Settings, label_space: LabelSpace, head: TagHead | None = None
) -> SpanModel:
    """What the engine trains: a new scorer on ``encoder``, with the graph if that is on span vectors.

    It is in evaluation mode. The new weights are drawn from torch's random state.

    Args:
        head: That of a token classifier on ``encoder``, for an ``ExtendedScorer``.
    """
    scorer = _biaffine_scorer(encoder, settings, label_space, head)
    refiner = "vectors" if settings.node_features == "vectors" and settings.graph != "none" else "none"
    model = SpanModel(scorer, REFINERS[refiner](settings, len(label_space.labels)))
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, CheapDropout(module.p))
    return model.eval()


def _biaffine_scorer(
    encoder: WordEncoder, settings: Settings, label_space: LabelSpace, head: TagHead | None = None
) -> Scorer:
    options = settings.model_dump(include={"boundary_channels", "span_channels", "inside_words", "dropout"})
    options |= {"max_width": label_space.max_width, "span_convolution": bool(settings.span_convolution)}
    if head is None:
        return BiaffineScorer(encoder, len(label_space.labels), **options)
    return ExtendedScorer(encoder, head, label_space.labels, **options)


def blank_classifier(subwords: TaggerSubwords, name: str) -> TagScorer:
    """With weights that are still to be filled in. ``name`` is what messages call it."""
    # A copy, since the encoder writes its own kind of attention into it, which a whole classifier can't run.
    classifier = AutoModelForTokenClassification.from_config(
        deepcopy(subwords.config), dtype=torch.float32, trust_remote_code=False
    )
    return build_tag_scorer(classifier, subwords, name)[0]


def _blank_biaffine_scorer(folder: Path, settings: Settings, label_space: LabelSpace) -> tuple[Scorer, Subwords]:
    subwords = Subwords.from_pretrained(str(folder))
    return _biaffine_scorer(
        WordEncoder.blank(subwords, word_shapes=settings.word_shapes), settings, label_space
    ), subwords


def _blank_tag_scorer(folder: Path, settings: Settings, label_space: LabelSpace) -> tuple[TagScorer, Subwords]:
    subwords = TaggerSubwords.from_pretrained(str(folder))
    return blank_classifier(subwords, str(folder)), subwords


def _blank_extended_scorer(folder: Path, settings: Settings, label_space: LabelSpace) -> tuple[Scorer, Subwords]:
    tags, subwords = _blank_tag_scorer(folder, settings, label_space)
    return _biaffine_scorer(tags.encoder, settings, label_space, tags.head), subwords


# By the name that a model folder records: the class, and what makes one, still to be filled, from the encoder's folder.
SCORERS: dict[str, tuple[type[Scorer], Callable[[Path, Settings, LabelSpace], tuple[Scorer, Subwords]]]] = {
    "biaffine": (BiaffineScorer, _blank_biaffine_scorer),
    "tags": (TagScorer, _blank_tag_scorer),
    "extended": (ExtendedScorer, _blank_extended_scorer),
}
