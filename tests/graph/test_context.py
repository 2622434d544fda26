"""Eq. 1 and 2 against their plain reading."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgtgeo import Document
from sgtgeo.graph.candidates import Nodes
from sgtgeo.graph.context import Relevance
from tests.graph.strategies import documents, spans_of


def relevance(spans, block, other, alpha, sigma):
    own = {span.words for span in spans if span.sentence in block}
    theirs = {span.words for span in spans if span.sentence == other}
    overlap = len(own & theirs) / len(theirs) if theirs else 0
    distance = min(abs(other - sentence) for sentence in block)
    gaussian = math.exp(-0.5 * (distance / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))
    return alpha * overlap + (1 - alpha) * gaussian


def windows(builder, data):
    parts = data.token_ids.split(data.window_length.tolist())
    return [builder.subwords.tokenizer.convert_ids_to_tokens(part.tolist()) for part in parts]


@given(documents, st.floats(0, 1), st.floats(0.5, 5), st.integers(1, 3))
def test_scores(make_builder, document, alpha, sigma, size):
    data = make_builder()(document)
    spans, count = spans_of(data, document), len(data.sentence_start)
    nodes = Nodes(*data.span_words.t().numpy(), data.places()[:, 0].numpy(), data.span_phrase.numpy())
    for start in range(count - size + 1):
        block, others = range(start, start + size), range(start // 2, count)
        expected = [relevance(spans, block, other, alpha, sigma) for other in others]
        assert Relevance(nodes, count, alpha, sigma)(block, others).tolist() == pytest.approx(expected)


@given(
    documents,
    st.sampled_from([("both", 0.9), ("overlap", 1), ("distance", 0), ("none", 0)]),
    st.integers(24, 40),
    st.integers(1, 5),
)
def test_each_sentence_gets_its_best_context(make_builder, document, mode, max_tokens, limit):
    builder = make_builder(context=mode[0], block_sentences=1, context_sentences=limit, max_tokens=max_tokens)
    data = builder(document)
    spans = spans_of(data, document)
    pieces = [builder.subwords.tokenizer.tokenize(part) for part in document.text.split("\n\n") if part]
    expected = []
    for i in range(len(pieces)):
        chosen = [i]
        ties = [j if mode[0] == "overlap" else abs(i - j) for j in range(len(pieces))]
        for j in sorted(range(len(pieces)), key=lambda j: (-relevance(spans, [i], j, mode[1], 2), ties[j])):
            fits = sum(len(pieces[k]) for k in [*chosen, j]) + 3 <= max_tokens
            if mode[0] != "none" and j != i and len(chosen) < limit and fits:
                chosen.append(j)
        left = [piece for j in sorted(chosen) if j < i for piece in pieces[j]]
        right = [piece for j in sorted(chosen) if j > i for piece in pieces[j]]
        expected.append(["[CLS]", *left, "[SEP]", *pieces[i], "[SEP]", *right])
    assert windows(builder, data) == expected


@given(documents, st.integers(8, 70), st.sampled_from([None, 1, 2]))
def test_every_piece_is_read_once_from_a_window_that_fits(make_builder, document, max_tokens, block):
    builder = make_builder(context="both", max_tokens=max_tokens, block_sentences=block)
    data = builder(document)
    pieces = builder.subwords.tokenizer(document.text, add_special_tokens=False)["input_ids"]
    assert data.token_ids[data.piece_token].tolist() == pieces
    assert (np.diff(data.piece_token) > 0).all()
    assert (data.window_length <= min(max_tokens, 64)).all()
    if block is None and 0 < len(pieces) <= min(max_tokens, 64) - 3:
        assert len(data.window_length) == 1


@pytest.mark.parametrize(("reach", "context"), [(256, "Anja ."), (2, "Dov .")])
def test_a_block_s_spare_room_goes_to_the_sentence_that_shares_most(make_builder, reach, context):
    document = Document("Anja. Pell. Kessel. Lindow. Arden. Dov. Marrow. Bay. Anja.")
    builder = make_builder(context="both", max_tokens=11, context_reach=reach)
    assert " ".join(windows(builder, builder(document))[-1]) == f"[CLS] {context} [SEP] Marrow . Bay . Anja . [SEP]"


@pytest.mark.parametrize(("context", "chosen"), [("both", "Dov ."), ("overlap", "Anja .")])
def test_overlap_alone_does_not_prefer_the_nearer_sentence(make_builder, context, chosen):
    builder = make_builder(context=context, block_sentences=1, context_sentences=2)
    assert " ".join(windows(builder, builder(Document("Anja. Pell. Dov. Bay.")))[-1]) == (
        f"[CLS] {chosen} [SEP] Bay . [SEP]"
    )
