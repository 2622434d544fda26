"""A corpus in which a mention's type shows only in its twin's sentence."""

import random

import pytest

import sgtgeo
from tests.tiny import QUICK, marked

NAMES = ["Anja", "Pell", "Dov", "Arden", "Kessel", "Lindow"]
TELLING = {"PERSON": "[{}]PERSON went.", "PLACE": "It rained in [{}]PLACE."}


def twin_corpus(count, seed):
    """Each document names one person and one place, so only the right twin tells which is which."""
    generator = random.Random(seed)
    documents = []
    for _ in range(count):
        pairs = list(zip(generator.sample(NAMES, 2), TELLING, strict=True))
        sentences = [TELLING[label].format(name) for name, label in pairs]
        sentences += [f"Then [{name}]{label} happened." for name, label in pairs]
        documents.append(marked(" ".join(generator.sample(sentences, 4))))
    return documents


def recall_where_the_sentence_does_not_tell(tiny_encoder, graph):
    settings = {**QUICK, "context": "none", "graph": graph, "epochs": 8, "batch_tokens": 200}
    tagger = sgtgeo.train(twin_corpus(120, 0), dev=twin_corpus(20, 1), encoder=tiny_encoder, settings=settings)
    gold = twin_corpus(100, 2)
    told, untold = [], []
    for truth, guess in zip(gold, tagger.predict(gold), strict=True):
        for entity in truth.entities:
            group = untold if truth.text.startswith(" happened", entity.end) else told
            group.append(entity.key in [found.key for found in guess.entities])
    assert sum(told) / len(told) > 0.95
    return sum(untold) / len(untold)


def test_sparse_learns_it(tiny_encoder):
    assert recall_where_the_sentence_does_not_tell(tiny_encoder, "sparse") > 0.95


def test_none_can_only_guess(tiny_encoder):
    assert recall_where_the_sentence_does_not_tell(tiny_encoder, "none") == pytest.approx(0.5, abs=0.15)
