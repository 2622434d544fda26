"""The preset ``fast``, whose encoder has convolutions in place of layers."""

import pytest
import torch
from torch.nn import functional

import sgtgeo
from sgtgeo import Document, SpanEncoder, Tagger
from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.network import collate
from sgtgeo.settings import Settings, usual_encoder
from tests.tiny import SMALL, corpus, save_encoder


@torch.no_grad()
def test_a_batch_gets_what_conv1d_gives_for_each_sentence_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("sgtgeo.model.encoder.convolutions._CPU_ROWS", 7)
    builder = ToSpanGraph(save_encoder(tmp_path, layers=0), settings={"context": "none"})
    encoder = WordEncoder.pretrained(str(tmp_path), builder.subwords, word_shapes=True, attention_dropout=False).eval()
    batch = collate([builder.compact(d) for d in (Document("Zyx met QUE-12."), Document("Dov"), *corpus(2))])
    own = encoder.convolutions

    def convolve(x, layer, dilation):
        weight = layer.mix[0].weight.unflatten(1, (3, -1)).transpose(1, 2)
        mixed = functional.conv1d(x.T, weight, layer.mix[0].bias, padding="same", dilation=dilation)
        return layer.norm(x + functional.gelu(mixed.T))

    expected = []
    for sentence in batch.word_sentence.unique():
        is_inside = batch.word_sentence[batch.piece_word] == sentence
        tokens, words = batch.piece_token[is_inside], batch.piece_word[is_inside]
        x = own.narrow(encoder.transformer.get_input_embeddings()(batch.token_ids[tokens]))
        x = convolve(x + own.shapes(batch.token_shape[tokens]), own.layers[0], 1)
        x = torch.stack([x[words == word].mean(dim=0) for word in words.unique()])
        for layer, dilation in zip(own.layers[1:], (1, 2, 1), strict=True):
            x = convolve(x, layer, dilation)
        expected.append(x)
    torch.testing.assert_close(encoder(encoder.prepare(batch)), torch.cat(expected))


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_it_is_an_ordinary_model(family, tmp_path):
    settings = SMALL | {"preset": "fast", "epochs": 5, "batch_tokens": 96}
    encoder, folder, test = save_encoder(tmp_path / "encoder", family), tmp_path / "model", corpus(10, seed=2)
    trained = sgtgeo.train(corpus(40), dev=corpus(10, seed=1), out=folder, encoder=encoder, settings=settings)
    loaded = Tagger.from_pretrained(folder)
    assert loaded.evaluate(test).f1 > 0.95
    assert loaded.predict(test) == trained.predict(test)
    for precision in ("bf16", "int8"):
        assert Tagger.from_pretrained(folder, settings={"precision": precision}).evaluate(test).f1 > 0.95
    for graph in loaded.graphs([test[0], ""]):
        assert SpanEncoder.from_pretrained(folder)(graph).shape == (graph.num_nodes, 32)
    unmoved = {"epochs": 1, "learning_rate": 1e-9, "small_data": False}
    tuned = sgtgeo.train(corpus(20, seed=3), dev=corpus(10, seed=1), init=folder, settings=unmoved)
    assert tuned.settings.encoder_layers == 0
    assert tuned.evaluate(test).f1 > 0.95


@pytest.mark.parametrize(("language", "name"), [("en", "all-MiniLM"), ("es", "multilingual-MiniLM")])
def test_it_takes_the_small_encoder_on_a_gpu_too(language, name):
    assert name in usual_encoder(Settings(preset="fast", language=language), "cuda")[0]
