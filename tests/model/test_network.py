"""The whole forward pass and the loss against a span-by-span reading of Eq. 12-14."""

import math

import pytest
import torch
from torch_geometric.data import Batch

from sgtgeo import Document
from sgtgeo.model.encoder import WordEncoder, pretrained_transformer
from sgtgeo.model.loss import span_loss
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings
from tests.tiny import SMALL, corpus, marked

LABELS = ("ORG", "PERSON", "PLACE")
VARIANTS = ["sparse", "same", "full", "none"]
DOCUMENT = marked("The [Bank of [Arden]PLACE]ORG hired [Anja]PERSON. [Port Vell Marrow Bay Museum]ORG hired xyz.")


@pytest.fixture
def build(make_builder, tiny_encoder):
    def make(**values):
        values = {**SMALL, "encoder": str(tiny_encoder), "dropout": 0, "max_tokens": 16, **values}
        builder, settings = make_builder(labels=LABELS, **values), Settings(**values)
        torch.manual_seed(0)
        encoder = WordEncoder(pretrained_transformer(builder.subwords.config, settings), builder.subwords, True)
        return builder, SpanModel(encoder, settings, Scheme(LABELS, 3, True, False)).eval()

    return make


def by_span(scores, shift=0):
    spans = [(first + shift, last + shift) for first, last in scores.words.tolist()]
    assert len(set(spans)) == len(spans)
    return dict(zip(spans, scores.logits, strict=True))


def test_a_word_is_the_mean_of_its_pieces_in_their_own_window(build):
    builder, model = build()
    data = builder(DOCUMENT)
    windows = data.token_ids.split(data.window_length.tolist())
    assert len(windows) > 1
    states = torch.cat([model.encoder.transformer(ids[None]).last_hidden_state[0] for ids in windows])
    expected = [states[data.piece_token[data.piece_word == word]].mean(0) for word in range(len(data.word_offsets))]
    torch.testing.assert_close(model.encoder(data), torch.stack(expected))


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_and_loss(build, variant):
    builder, model = build(graph=variant)
    data = builder(DOCUMENT)
    starts, ends = model.biaffine.boundaries(model.encoder(data))
    nodes = list(map(tuple, data.span_words.tolist()))
    spans = {
        (i, j): model.biaffine(starts[None, i], ends[None, j])[0]
        for i in range(len(starts))
        for j in range(i, len(starts))
        if data.word_sentence[i] == data.word_sentence[j] and (j - i < 3 or (i, j) in nodes)
    }
    if variant == "full":
        data.edge_index = torch.cartesian_prod(*[torch.arange(len(nodes))] * 2).t().flip(0)
        data.edge_attr = data.positions(slice(None), slice(None)).flatten(0, 1)
    if variant != "none":
        updates = model.graph(torch.stack([spans[node] for node in nodes]), data.edge_index, data.edge_attr)
        spans |= {node: spans[node] + update for node, update in zip(nodes, updates, strict=True)}
    expected = {span: model.classifier(vector) for span, vector in spans.items()}

    batch = Batch.from_data_list([builder(DOCUMENT)])
    scores = model(batch)
    torch.testing.assert_close(by_span(scores), expected)

    gold = {(1, 3, 0), (3, 3, 2), (5, 5, 1), (7, 11, 0)}
    total = -sum(
        math.log(probability if (*span, label) in gold else 1 - probability)
        for span, logits in expected.items()
        for label, probability in enumerate(logits.sigmoid().tolist())
    )
    assert span_loss(scores, batch).item() == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_batch_equals_its_documents_one_at_a_time(build, variant):
    builder, model = build(graph=variant)
    graphs = [builder(document) for document in (DOCUMENT, Document("of the"), *corpus(3), Document("Anja"))]
    expected, shift = {}, 0
    for graph in graphs:
        expected |= by_span(model(Batch.from_data_list([graph])), shift)
        shift += len(graph.word_offsets)
    torch.testing.assert_close(by_span(model(Batch.from_data_list(graphs))), expected)


def test_recomputing_a_long_document_s_windows_gives_the_same_gradients(build):
    builder, model = build()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    data = builder(Document(DOCUMENT.text * 200))
    assert len(data.token_ids) > 4096
    weight = model.encoder.shapes.weight
    kept, recomputed = (
        torch.autograd.grad(model.encoder.train(mode)(data)[:, 0].sum(), weight) for mode in (False, True)
    )
    torch.testing.assert_close(kept, recomputed)
