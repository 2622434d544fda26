"""Training on a long document's long windows: dropout, and what is kept for the backward pass."""

import pytest
import torch

from sgtgeo import Document
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.settings import Settings
from tests.tiny import save_encoder

SENTENCE = "The Bank of Arden hired Anja. "


@pytest.fixture
def build(tmp_path):
    folder = str(save_encoder(tmp_path, positions=200))

    def make(**values):
        settings, subwords = Settings(encoder=folder, context="both", **values), Subwords.from_pretrained(folder)
        encoder = WordEncoder.pretrained(
            folder, subwords, word_shapes=True, attention_dropout=settings.attention_dropout
        )
        return ToSpanGraph(subwords, settings=settings), encoder.train()

    return make


def test_recomputing_windows_gives_the_same_gradients_under_dropout(build, monkeypatch):
    builder, encoder = build(attention_dropout=True)
    data = builder(Document(SENTENCE * 800))
    assert len(data.token_ids) > 4096

    def gradient():
        torch.manual_seed(0)
        return torch.autograd.grad(encoder(encoder.prepare(data))[:, 0].sum(), encoder.shapes.weight)

    recomputed = gradient()
    monkeypatch.setattr("sgtgeo.model.encoder.words.checkpoint", lambda function, *inputs, **_: function(*inputs))
    torch.testing.assert_close(recomputed, gradient())


@pytest.mark.parametrize("sentences", [300, 800, 1600])
def test_only_the_windows_beyond_a_fixed_number_of_tokens_are_recomputed(build, sentences):
    builder, encoder = build()
    data = builder(Document(SENTENCE * sentences))
    words, recomputed = encoder(encoder.prepare(data)), []
    encoder.shapes.register_forward_hook(lambda _, inputs, __: recomputed.append(inputs[0].numel()))
    words.sum().backward()
    kept = len(data.token_ids) - sum(recomputed)
    assert kept == len(data.token_ids) if sentences == 300 else 2048 < kept <= 4096


@pytest.mark.parametrize("attention_dropout", [False, True])
def test_attention_dropout_applies_to_long_windows_when_it_is_set(build, attention_dropout):
    builder, encoder = build(attention_dropout=attention_dropout)
    for name, module in encoder.named_modules():
        if isinstance(module, torch.nn.Dropout) and not name.endswith("self.dropout"):
            module.p = 0.0
    data = builder(Document(SENTENCE * 25))
    assert data.window_length.min() > 128
    assert torch.equal(encoder(encoder.prepare(data)), encoder(encoder.prepare(data))) != attention_dropout
