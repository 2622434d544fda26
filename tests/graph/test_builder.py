import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Compose, RemoveSelfLoops

from sgtgeo import Document, Entity, SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.inspection import inspect_corpus
from sgtgeo.model.network import collate
from sgtgeo.nn import SpanTransformerConv
from sgtgeo.settings import Settings
from tests.graph.strategies import node_texts
from tests.tiny import corpus, marked

LABELS = ("ORG", "PERSON", "PLACE")


def gold_texts(data, text):
    offsets = data.word_offsets.tolist()
    rows = zip(data.gold_words.tolist(), data.gold_label.tolist(), strict=True)
    return sorted((text[offsets[first][0] : offsets[last][1]], LABELS[label]) for (first, last), label in rows)


def test_gold_labels_shape_nothing_but_the_targets(make_builder):
    builder = make_builder(labels=LABELS)
    document = marked("[Mira! Holt]PERSON met [An]PERSONja of [Bank of [Arden]PLACE]ORG and[ Pell ]PERSON")
    labelled, bare = builder(document), builder(Document(document.text))
    assert gold_texts(labelled, document.text) == [
        ("Arden", "PLACE"),
        ("Bank of Arden", "ORG"),
        ("Pell", "PERSON"),
    ]
    for key in set(labelled.keys()) - {"y", "gold_words", "gold_label", "num_nodes"}:
        assert torch.equal(labelled[key], bare[key]), key


def test_y_marks_the_nodes_that_are_entities_and_the_others_stay_in_gold(make_builder):
    document = marked("[Pell]PERSON met [Bank of [Arden]PLACE]ORG on [Monday]DATE.")
    document = Document(document.text, [*document.entities, Entity(0, 4, "PLACE")])
    graph = make_builder(labels=LABELS)(document)
    rows = {text: row for text, row in zip(node_texts(graph, document), graph.y.tolist(), strict=True) if any(row)}
    assert rows == {"Pell": [0, 1, 1], "Arden": [0, 0, 1]}
    assert ("Bank of Arden", "ORG") in gold_texts(graph, document.text)
    assert "y" not in make_builder()(document)
    assert "y" not in next(make_builder(labels=LABELS).sections(document, None))


def test_a_string_is_a_text_that_is_not_labelled(make_builder):
    builder = make_builder(labels=LABELS)
    graph, empty = builder("Anja left."), builder(Document("Anja left.", []))
    assert graph.y.isnan().all()
    assert empty.y.tolist() == [[0, 0, 0]] * 3
    assert builder(Document("Anja left.", [Entity(0, 4, "PERSON")], label_source="model")).y.isnan().all()
    torch.testing.assert_close(graph.to_dict(), empty.to_dict() | {"y": graph.y}, equal_nan=True)
    assert builder("").y.shape == (0, 3)
    assert Compose([builder, RemoveSelfLoops()])("Anja left.").num_edges == 4
    with pytest.raises(SgtgeoError, match="one string or Document, not a list"):
        builder(["Anja left."])


def test_the_public_full_graph_lists_its_edges(make_builder):
    builder, document = make_builder(graph="full"), Document("Port Vell grew. Anja left Port Vell.")
    graph = builder(document)
    x, conv = torch.randn(graph.num_nodes, 4), SpanTransformerConv(4, 4)
    dense = (conv.lin_query(x) @ conv.lin_key(x).T / 2).softmax(1) @ conv.lin_value(x)
    torch.testing.assert_close(conv(x, graph.edge_index), dense)
    related, sparse = graph.edge_subgraph(graph.edge_type < 3), make_builder()(document)
    torch.testing.assert_close(related.to_dict(), sparse.to_dict())
    assert next(builder.sections(document, None)).num_edges == 0
    with pytest.raises(SgtgeoError, match=r"document 'Port Vell.* over max_edges=100\. Set graph=sparse"):
        make_builder(graph="full", max_edges=100)(document)


def test_inspection_counts_the_documents_that_are_not_labelled(tiny_encoder, caplog):
    settings, bare = Settings(encoder=str(tiny_encoder)), Document("Anja left.", labelled=False)
    facts = inspect_corpus([marked("[Anja]PERSON left."), bare], settings)
    assert [facts[key] for key in ("documents", "unlabelled_documents", "words", "entities")] == [2, 1, 6, 1]
    assert "left out 1 of 2 documents as not labelled" in caplog.text
    inspect_corpus([Document("Anja left.", [], label_source="model")], settings)
    assert "left out 1 of 1 documents as a model's output" in caplog.text
    assert inspect_corpus([bare], settings)["words"] == 3


def test_sections_keep_every_entity(make_builder):
    [document] = corpus(1)
    sections = list(make_builder(labels=LABELS, splitting="coarse").sections(document, 8))
    assert len(sections) > 2
    found = sorted(pair for section in sections for pair in gold_texts(section, document.text))
    assert found == sorted((entity.text, entity.label) for entity in document.entities)


def test_a_batch_s_pointers_reach_what_each_document_s_did(make_builder):
    builder = make_builder(labels=LABELS, max_tokens=20)
    first, *rest = corpus(3)
    graphs = [builder(document) for document in (first, Document(""), Document("of"), *rest)]
    [batch] = DataLoader(graphs, batch_size=len(graphs))
    assert torch.equal(batch.batch[batch.edge_index[0]], batch.batch[batch.edge_index[1]])
    views = [
        lambda data: data.word_offsets[data.span_words[data.edge_index.t()]],
        lambda data: data.word_offsets[data.gold_words],
        lambda data: data.word_offsets[data.piece_word],
        lambda data: data.word_offsets[data.sentence_start[data.word_sentence]],
        lambda data: data.token_ids[data.piece_token],
    ]
    for view in views:
        assert torch.equal(view(batch), torch.cat([view(graph) for graph in graphs]))
    assert torch.equal(batch[3].span_words, graphs[3].span_words)


PHRASES = [
    "Anja",
    "Port Vell (PV)",
    "PV",
    "IL-2",
    "pVELK",
    "J. Berg",
    "U.S.",
    ". ",
    "\n\n",
    "-\n",
    "東 京",
    "(",
    "of",
    " ",
]
texts = st.lists(st.sampled_from(PHRASES), max_size=12).flatmap(
    lambda parts: st.sampled_from(["".join(parts), " ".join(parts)])
)


@pytest.mark.parametrize(
    "values", [{}, {"splitting": "coarse", "twins": "exact", "context": "both", "max_tokens": 16, "block_sentences": 1}]
)
@settings(max_examples=40, deadline=None)
@given(texts=st.lists(st.tuples(texts, st.booleans()), max_size=4))
def test_a_batch_built_as_one_is_the_batch_of_its_graphs(make_builder, values, texts):
    builder = make_builder(**values)
    documents = [
        Document(text, words=[word.span() for word in re.finditer(r"\S+", text)] if in_tokens else None)
        for text, in_tokens in [*texts, ("Anja left", False)]
    ]
    built = builder.batch([section for document in documents for section in builder.split(document, 9)]).to_dict()
    expected = collate([graph for document in documents for graph in builder.sections(document, 9)]).to_dict()
    assert expected.keys() - built.keys() == {"gold_words", "gold_label", "word_offsets_ptr"}
    torch.testing.assert_close(built, {key: expected[key] for key in built})


def test_in_a_batch_a_text_is_judged_and_named_by_itself(tiny_encoder, caplog):
    builder = ToSpanGraph(tiny_encoder, settings={"max_edges": 8})
    short, unknown, long = Document("Anja left."), Document("ሰላም"), Document("Port Vell grew fast", id="long")
    builder.batch([*builder.split(short, None) * 20, *builder.split(unknown, None)])
    assert "characters that the encoder does not know" in caplog.text
    with pytest.raises(SgtgeoError, match=r"document 'long'.*max_edges"):
        builder.batch([*builder.split(short, None), *builder.split(long, None)])


def test_very_long_words_fill_a_batch_by_their_length(make_builder):
    [section] = make_builder().split(Document("acgt" * 2500), None)
    assert section.num_tokens == 2000


def test_trees_are_not_ignored_in_silence(make_builder):
    with pytest.raises(SgtgeoError, match="Set candidates=trees"):
        make_builder(trees=["a.ptb"])
