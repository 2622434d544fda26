import pytest
import torch
from torch_geometric.loader import DataLoader

from sgtgeo import Document, SgtgeoError
from tests.tiny import corpus, marked

LABELS = ("ORG", "PERSON", "PLACE")


def gold_texts(data, text):
    offsets = data.word_offsets.tolist()
    rows = zip(data.gold_words.tolist(), data.gold_label.tolist(), strict=True)
    return sorted((text[offsets[first][0] : offsets[last][1]], LABELS[label]) for (first, last), label in rows)


def test_gold_labels_shape_nothing_but_the_targets(make_builder):
    builder = make_builder(labels=LABELS)
    document = marked("[Mira. Holt]PERSON met [An]PERSONja of [Bank of [Arden]PLACE]ORG and[ Pell ]PERSON")
    labelled, bare = builder(document), builder(Document(document.text))
    assert gold_texts(labelled, document.text) == [
        ("Arden", "PLACE"),
        ("Bank of Arden", "ORG"),
        ("Pell", "PERSON"),
    ]
    for key in set(labelled.keys()) - {"gold_words", "gold_label", "num_nodes"}:
        assert torch.equal(labelled[key], bare[key]), key


def test_sections_keep_every_entity(make_builder):
    [document] = corpus(1)
    sections = list(make_builder(labels=LABELS).sections(document, 8))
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


def test_trees_are_not_ignored_in_silence(make_builder):
    with pytest.raises(SgtgeoError, match="Set candidates=trees"):
        make_builder(trees=["a.ptb"])
