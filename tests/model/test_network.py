"""The whole forward pass and the loss against a span-by-span reading of Eq. 12-14."""

import math

import pytest
import torch
from torch_geometric.data import Batch
from transformers import AutoModel

from sgtgeo import Document
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.positions import relative_positions
from sgtgeo.model.encoder.words import WordEncoder, pretrained_transformer
from sgtgeo.model.loss import span_loss
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings
from tests.tiny import SMALL, corpus, marked, save_encoder

LABELS = ("ORG", "PERSON", "PLACE")
VARIANTS = ["sparse", "same", "full", "none"]
DOCUMENT = marked("The [Bank of [Arden]PLACE]ORG hired [Anja]PERSON. [Port Vell Marrow Bay Museum]ORG hired xyz.")


@pytest.fixture
def build(make_builder, tiny_encoder):
    def make(**values):
        values = {**SMALL, "encoder": str(tiny_encoder), "dropout": 0, "max_tokens": 16, **values}
        builder, settings = make_builder(labels=LABELS, **values), Settings(**values)
        torch.manual_seed(0)
        encoder = WordEncoder(pretrained_transformer(builder.subwords.config, settings), builder.subwords, settings)
        model = SpanModel(encoder, settings, Scheme(LABELS, 3, True, False)).eval()
        if model.score_features is not None:
            model.score_features.output.reset_parameters()
        return builder, model

    return make


def by_span(scores, shift=0):
    spans = [(first + shift, last + shift) for first, last in scores.words.tolist()]
    assert len(set(spans)) == len(spans)
    return dict(zip(spans, scores.logits, strict=True))


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "camembert", "distilbert", "electra", "mpnet"])
@pytest.mark.parametrize(("repeats", "training"), [(1, False), (12, False), (12, True)])
def test_a_word_is_the_mean_of_its_pieces_in_their_own_window(tmp_path, family, repeats, training):
    save_encoder(tmp_path, family, positions=200)
    settings = Settings(encoder=str(tmp_path), context="both", max_tokens=16 * repeats)
    builder = ToSpanGraph(settings=settings)
    encoder = WordEncoder(pretrained_transformer(builder.subwords.config, settings), builder.subwords, settings)
    for module in encoder.train(training).modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    data = Batch.from_data_list([builder(Document(DOCUMENT.text * repeats)), builder(Document("Anja"))])
    windows = data.token_ids.split(data.window_length.tolist())
    assert len(windows) > 2
    plain = AutoModel.from_pretrained(tmp_path)
    states = torch.cat([plain(ids[None]).last_hidden_state[0] for ids in windows])
    expected = [states[data.piece_token[data.piece_word == word]].mean(0) for word in range(len(data.word_offsets))]
    torch.testing.assert_close(encoder(data), torch.stack(expected))


def span_vectors(model, data):
    starts, ends = model.biaffine.boundaries(model.encoder(data))
    nodes = list(map(tuple, data.span_words.tolist()))
    return nodes, {
        (i, j): model.biaffine(starts[None, i], ends[None, j])[0]
        for i in range(len(starts))
        for j in range(i, len(starts))
        if data.word_sentence[i] == data.word_sentence[j] and (j - i < 3 or (i, j) in nodes)
    }


def run_graph(model, data, variant, kept, features):
    """The graph layers on the nodes ``kept``, from an edge list that is made pair by pair."""
    listed = set(map(tuple, data.edge_index.t().tolist()))
    pairs = [(j, i) for i in kept for j in kept if variant == "full" or (j, i) in listed]
    positions = relative_positions(data.places()[:, None], data.places()[None])
    edge_index = torch.tensor([[kept.index(node) for node in pair] for pair in pairs]).t()
    return model.graph(features, edge_index, torch.stack([positions[i, j] for j, i in pairs]))


def cross_entropy(logits_by_span, labelled_share=1):
    gold = {(1, 3, 0), (3, 3, 2), (5, 5, 1), (7, 11, 0)}
    return -sum(
        math.log(probability if (*span, label) in gold else 1 - labelled_share * probability)
        for span, logits in logits_by_span.items()
        for label, probability in enumerate(logits.double().sigmoid().tolist())
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_and_loss_as_in_the_paper(build, variant):
    builder, model = build(graph=variant, node_features="vectors", inside_words=False)
    data = builder(DOCUMENT)
    nodes, spans = span_vectors(model, data)
    if variant != "none":
        updates = run_graph(model, data, variant, list(range(len(nodes))), torch.stack([spans[n] for n in nodes]))
        spans |= {node: spans[node] + update for node, update in zip(nodes, updates, strict=True)}
    expected = {span: model.classifier(vector) for span, vector in spans.items()}

    batch = Batch.from_data_list([data])
    scores = model(batch)
    torch.testing.assert_close(by_span(scores), expected)
    assert span_loss(scores, batch).item() == pytest.approx(cross_entropy(expected), rel=1e-4)
    assert span_loss(scores, batch, 0.3).item() == pytest.approx(cross_entropy(expected, 0.3), rel=1e-4)


@pytest.mark.parametrize("variant", ["sparse", "same", "full"])
def test_logits_and_loss_with_scores_as_features(build, variant):
    builder, model = build(graph=variant)
    torch.nn.init.constant_(model.classifier.bias, -6.2)
    data = builder(Document(DOCUMENT.text + " Anja hired Port Vell. Xyz hired Arden.", DOCUMENT.entities))
    nodes, spans = span_vectors(model, data)
    inside = model.inside(model.encoder(data)).sigmoid().log()
    first_pass = {(i, j): model.classifier(vector) + inside[i : j + 1].sum(0) for (i, j), vector in spans.items()}
    plausible = [index for index, node in enumerate(nodes) if first_pass[node].max() > -7]
    kept = [index for index in range(len(nodes)) if data.span_phrase[index] in data.span_phrase[plausible]]
    assert 0 < len(plausible) < len(kept) < len(nodes)
    own = torch.stack([first_pass[nodes[index]] for index in kept])
    updates = run_graph(model, data, variant, kept, model.score_features(own, torch.tensor(kept), data))
    revised = dict(zip([nodes[index] for index in kept], own + model.score_features.correction(updates), strict=True))

    batch = Batch.from_data_list([data])
    scores = model(batch)
    torch.testing.assert_close(by_span(scores), first_pass | revised)
    total = cross_entropy(first_pass) + cross_entropy(revised)
    assert span_loss(scores, batch).item() == pytest.approx(total, rel=1e-4)


def test_training_lowers_only_scores_that_a_twin_still_shows(build):
    builder, model = build(twin_dropout=0.5)
    batch = Batch.from_data_list([builder(Document(text)) for text in ("Anja. Anja. Anja. Dov. Pell. Pell.", "Anja.")])
    logits = torch.full((7, 3), -3.0)
    logits[:5, 1] = logits[6, 1] = 4
    features = model.score_features.train()
    assert all(torch.equal(features.hidden(logits, torch.arange(7), batch), logits) for _ in range(20))
    for _ in range(400):
        features.track(80, 10)
    torch.testing.assert_close(features.tempered(logits), logits / 2, atol=0.01, rtol=0)
    lowered = torch.stack([features.hidden(logits, torch.arange(7), batch) < logits for _ in range(50)])
    assert lowered.any(dim=0).nonzero().tolist() == [[0, 1], [1, 1], [2, 1]]
    assert not lowered[:, :3, 1].all(dim=1).any()
    assert torch.equal(features.eval().hidden(logits, torch.arange(7), batch), logits)


@pytest.mark.parametrize("features", ["scores", "vectors"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_batch_equals_its_documents_one_at_a_time(build, variant, features):
    builder, model = build(graph=variant, node_features=features)
    graphs = [builder(document) for document in (DOCUMENT, Document("of the"), *corpus(3), Document("Anja"))]
    expected, shift = {}, 0
    for graph in graphs:
        expected |= by_span(model(Batch.from_data_list([graph])), shift)
        shift += len(graph.word_offsets)
    torch.testing.assert_close(by_span(model(Batch.from_data_list(graphs))), expected)
