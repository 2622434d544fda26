"""The whole forward pass and the loss against a span-by-span reading of Eq. 12-14."""

import math

import pytest
import torch
from torch_geometric.data import Batch
from transformers import AutoModel

from sgtgeo import Document
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.positions import relative_positions
from sgtgeo.model.build import build_model
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.loss import Gold, span_loss
from sgtgeo.model.network import collate
from sgtgeo.model.refiners.stacked import StackedRefiner
from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import PackedGraph
from tests.tiny import SMALL, corpus, marked, save_encoder

LABELS = ("ORG", "PERSON", "PLACE")
VARIANTS = ["sparse", "same", "nested", "full", "none"]
DOCUMENT = marked("The [Bank of [Arden]PLACE]ORG hired [Anja]PERSON. [Port Vell Marrow Bay Museum]ORG hired xyz.")


@pytest.fixture
def build(make_builder, tiny_encoder):
    def make(labels=LABELS, **values):
        values = {**SMALL, "dropout": 0, "max_tokens": 16, **values}
        builder = make_builder(labels=labels, **values)
        torch.manual_seed(0)
        model = build_model(pretrained(tiny_encoder, builder), builder.settings, LabelSpace(labels, 3, True, False))
        if builder.settings.node_features == "scores" and builder.settings.graph != "none":
            model.refiner = StackedRefiner(builder.settings, len(labels)).eval()
            for member in model.refiner.members:
                member.linear.reset_parameters()
                member.output.reset_parameters()
        return lambda document: next(builder.sections(document, None)), model

    return make


def pretrained(folder, builder):
    return WordEncoder.pretrained(str(folder), builder.subwords, word_shapes=True, attention_dropout=False)


def by_span(model, graphs, shift=0):
    inputs = model.prepare(collate(graphs))
    spans = [(first + shift, last + shift) for first, last in inputs.spans.tolist()]
    assert len(set(spans)) == len(spans)
    return dict(zip(spans, model(inputs).logits, strict=True))


def loss(model, graphs, shares):
    batch = collate([PackedGraph(graph, [share]).open() for graph, share in zip(graphs, shares, strict=True)])
    inputs = model.prepare(batch)
    return span_loss(model(inputs).logits, Gold.among(inputs.spans, batch))


def word_vectors(encoder, data):
    return encoder(encoder.prepare(data))


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "camembert", "distilbert", "electra", "mpnet"])
@pytest.mark.parametrize(("repeats", "training"), [(1, False), (12, False), (12, True)])
def test_a_word_is_the_mean_of_its_pieces_in_their_own_window(tmp_path, family, repeats, training):
    save_encoder(tmp_path, family, positions=200)
    settings = Settings(encoder=str(tmp_path), context="both", max_tokens=16 * repeats)
    builder = ToSpanGraph(settings=settings)
    encoder = pretrained(tmp_path, builder)
    for module in encoder.train(training).modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    data = Batch.from_data_list([builder(Document(DOCUMENT.text * repeats)), builder(Document("Anja"))])
    windows = data.token_ids.split(data.window_length.tolist())
    assert len(windows) > 2
    plain = AutoModel.from_pretrained(tmp_path)
    states = torch.cat([plain(ids[None]).last_hidden_state[0] for ids in windows])
    expected = [states[data.piece_token[data.piece_word == word]].mean(0) for word in range(len(data.word_offsets))]
    torch.testing.assert_close(word_vectors(encoder, data), torch.stack(expected))


def span_vectors(model, data):
    starts, ends = model.scorer.biaffine.boundaries(word_vectors(model.encoder, data))
    nodes = list(map(tuple, data.span_words.tolist()))
    return nodes, {
        (i, j): model.scorer.biaffine(starts[None, i], ends[None, j])[0]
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
    return model.refiner.layers(features, edge_index, torch.stack([positions[i, j] for j, i in pairs]))


def cross_entropy(logits_by_span, labelled_share=1):
    gold = {(1, 3, 0), (3, 3, 2), (5, 5, 1), (7, 11, 0)}
    return -sum(
        math.log(probability if (*span, label) in gold else 1 - labelled_share * probability)
        for span, logits in logits_by_span.items()
        for label, probability in enumerate(logits.double().sigmoid().tolist())
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_and_loss_as_in_the_paper(build, variant):
    builder, model = build(graph=variant, node_features="vectors", inside_words=False, splitting="coarse")
    data = builder(DOCUMENT)
    nodes, spans = span_vectors(model, data)
    if variant != "none":
        updates = run_graph(model, data, variant, list(range(len(nodes))), torch.stack([spans[n] for n in nodes]))
        spans |= {node: spans[node] + update for node, update in zip(nodes, updates, strict=True)}
    expected = {span: model.scorer.classifier(vector) + 4 * (span in nodes) for span, vector in spans.items()}

    torch.testing.assert_close(by_span(model, [data]), expected)
    assert loss(model, [data], [1]).item() == pytest.approx(cross_entropy(expected), rel=1e-4)
    assert loss(model, [data], [0.3]).item() == pytest.approx(cross_entropy(expected, 0.3), rel=1e-4)
    mixed = cross_entropy(expected) + cross_entropy(expected, 0.3)
    assert loss(model, [data, data.clone()], [1, 0.3]).item() == pytest.approx(mixed, rel=1e-4)


def voted(logits, data):
    nodes = dict(zip(map(tuple, data.span_words.tolist()), data.span_phrase.tolist(), strict=True))
    twins = {node: torch.stack([logits[other] for other in nodes if nodes[other] == nodes[node]]) for node in nodes}
    return {node: 0.3 * logits[node] + 0.5 * all.amax(0) + 0.2 * all.mean(0) for node, all in twins.items()}


def test_the_vote_joins_twins_within_a_document_and_none_leaves_the_first_pass(build):
    builder, model = build()
    graphs = [builder(Document(text)) for text in ("Anja met Dov. Then Anja left Anja.", "Dov hired Anja of Arden.")]
    plain = [by_span(model.refined_by("none"), [graph]) for graph in graphs]
    first_pass = model.scorer(*model.prepare(collate(graphs[:1]))[:2]).logits
    assert torch.equal(torch.stack(list(plain[0].values())), first_pass)
    expected = plain[0] | voted(plain[0], graphs[0])
    assert not torch.allclose(expected[0, 0], plain[0][0, 0])
    expected |= by_span(model.refined_by("none"), graphs[1:], len(graphs[0].word_offsets))
    torch.testing.assert_close(by_span(model.refined_by("vote"), graphs), expected)


def test_many_types_scored_a_few_at_a_time_give_the_same_loss_and_gradients(build, monkeypatch):
    builder, model = build(labels=(*LABELS, *map(str, range(67))), graph="none")

    def results():
        total = loss(model, [builder(DOCUMENT)], [1])
        return total, torch.autograd.grad(total, [model.encoder.shapes.weight, *model.scorer.classifier.parameters()])

    in_parts = results()
    monkeypatch.setattr("sgtgeo.model.scorer._LABELS_AT_ONCE", 70)
    torch.testing.assert_close(in_parts, results(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("features", ["scores", "vectors"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_batch_equals_its_documents_one_at_a_time(build, variant, features):
    builder, model = build(graph=variant, node_features=features)
    graphs = [builder(document) for document in (DOCUMENT, Document("of the"), *corpus(3), Document("Anja"))]
    expected, shift = {}, 0
    for graph in graphs:
        expected |= by_span(model, [graph], shift)
        shift += len(graph.word_offsets)
    torch.testing.assert_close(by_span(model, graphs), expected)
