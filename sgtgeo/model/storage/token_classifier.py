"""Reading the folder of a Hugging Face token classifier, as a model whose twins vote."""

import re
from pathlib import Path
from typing import cast

import torch
from torch import nn
from transformers import PreTrainedModel

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph.tagger_subwords import TaggerSubwords
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners import Refiner
from sgtgeo.model.tag_scorer import TagHead, TagScorer
from sgtgeo.model.tags import read_tags
from sgtgeo.model.trained import USUAL_THRESHOLD, TrainedModel
from sgtgeo.pretrained import load_transformer
from sgtgeo.settings import Settings

_MAX_WIDTH = 64
_CONNECTORS = "-‐'’&/."


def load_token_classifier(folder: Path, name: str) -> TrainedModel:
    """On the CPU and in evaluation mode. ``name`` is what messages call it."""
    subwords = TaggerSubwords.from_pretrained(str(folder))
    if all(re.fullmatch(r"LABEL_\d+", tag) for tag in (subwords.config.id2label or {}).values()):
        raise SgtgeoError(f"{name}: its tags have no names. Give them in its config.json, as id2label.")
    try:
        with torch.random.fork_rng(devices=[]):
            classifier, absent = load_transformer(str(folder), subwords.config, with_tags=True)
    # safetensors and transformers share no narrower type.
    except Exception as error:
        raise SgtgeoError(f"{name}: its weights can't be loaded: {first_line(error)}. Copy it again.") from error
    if absent:
        raise SgtgeoError(f"{name}: {len(absent)} weights are missing, such as {absent[0]}. Give a trained tagger.")
    scorer, label_space = build_tag_scorer(classifier, subwords, name)
    network = SpanModel(scorer, Refiner()).eval()
    # Nearly all of them were trained on single sentences.
    settings = Settings(encoder=name, graph="none", refine="vote", context="none", splitting="coarse")
    return TrainedModel(
        network,
        subwords,
        settings,
        label_space,
        Calibration(),
        USUAL_THRESHOLD,
        {"dev": None, "token_classifier": True},
    )


def build_tag_scorer(classifier: PreTrainedModel, subwords: TaggerSubwords, name: str) -> tuple[TagScorer, LabelSpace]:
    """On the weights of ``classifier``, which is put in evaluation mode. ``name`` is what messages call it."""
    try:
        tags = read_tags([tag for _, tag in sorted((classifier.config.id2label or {}).items())])
    except ValueError as error:
        raise SgtgeoError(f"{name}: {error}. In its config.json, write id2label as O, B-TYPE and I-TYPE.") from None
    head = TagHead(_head(classifier.eval(), subwords, name), tags, subwords.ids_of(_CONNECTORS))
    encoder = WordEncoder(cast(PreTrainedModel, classifier.base_model), subwords, word_shapes=False)
    scorer = TagScorer(encoder, head, max_width=_MAX_WIDTH)
    return scorer, LabelSpace(tags.labels, _MAX_WIDTH, nested=False, multi_label=False)


@torch.no_grad()
def _head(classifier: PreTrainedModel, subwords: TaggerSubwords, name: str) -> nn.Sequential:
    """The layers that follow the encoder, if running them in order gives what the classifier gives."""
    head = nn.Sequential(*(child for child in classifier.children() if child is not classifier.base_model))
    try:
        inputs = subwords.tokenizer("a b c", return_tensors="pt")
        ours = head(classifier.base_model(inputs.input_ids).last_hidden_state)
        is_same = torch.allclose(ours, classifier(**inputs).logits, atol=1e-4)
    except (RuntimeError, TypeError, ValueError):
        is_same = False
    if not is_same:
        raise SgtgeoError(
            f"{name}: a {type(classifier).__name__} is more than an encoder and a head, and can't be used."
        )
    return head
