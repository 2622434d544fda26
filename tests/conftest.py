"""Fixtures for the whole suite. They import torch only when a test asks for them."""

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a tiny BERT with 64 positions."""
    from tests.tiny import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_encoder):
    """The folder of a model that has learnt ``tests.tiny.corpus``: nested PERSON, PLACE and ORG."""
    import sgtgeo
    from tests.tiny import QUICK, corpus

    folder = tmp_path_factory.mktemp("trained") / "model"
    sgtgeo.train(corpus(40), dev=corpus(10, seed=1), out=folder, encoder=tiny_encoder, settings=QUICK)
    return folder


@pytest.fixture(scope="session")
def tagger(tiny_model):
    import sgtgeo

    return sgtgeo.Tagger.from_pretrained(tiny_model, device="cpu")


@pytest.fixture(scope="session")
def make_builder(tiny_encoder):
    """Makes a ``ToSpanGraph`` on the tiny encoder from keyword settings."""
    from sgtgeo.graph import ToSpanGraph
    from sgtgeo.graph.subwords import Subwords

    subwords = Subwords.from_pretrained(str(tiny_encoder))

    def make(*, labels=(), trees=(), **values):
        return ToSpanGraph(subwords, settings=values, labels=labels, trees=trees)

    return make
