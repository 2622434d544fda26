"""Edges and Eq. 9 against loops over all pairs of nodes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch

from sgtgeo import Document, SgtgeoError
from sgtgeo.graph.edges import IDENTICAL, NESTED, SELF
from sgtgeo.model.refiners.layers import NodeGraph
from tests.graph.strategies import documents, node_texts, spans_of


def twins(a, b):
    return a.words == b.words and a.sentence != b.sentence


def expected_edges(spans, variant, cap, loose):
    def is_like(a, b):
        return a != b and a.words == b.words if loose else twins(a, b)

    def overlap(a, b):
        return a.sentence == b.sentence and a.start <= b.end and b.start <= a.end

    def nearest(i):
        others = [j for j, other in enumerate(spans) if is_like(spans[i], other)]
        return sorted(others, key=lambda j: (abs(spans[j].first - spans[i].first), j))[:cap]

    edges = {}
    for i, a in enumerate(spans):
        for j, b in enumerate(spans):
            contains = a.start <= b.start <= b.end <= a.end or b.start <= a.start <= a.end <= b.end
            if i == j:
                edges[i, j] = SELF
            elif variant == "sparse" and a.sentence == b.sentence and contains:
                edges[i, j] = NESTED
            elif is_like(a, b) and not overlap(a, b) and (j in nearest(i) or i in nearest(j)):
                edges[i, j] = IDENTICAL
    return edges


def expected_position(target, source):
    if twins(target, source):
        return [target.sentence - source.sentence, 0, 0]
    return [target.sentence - source.sentence, target.start - source.start, target.end - source.end]


@given(documents, st.sampled_from(["sparse", "same"]), st.sampled_from([None, 1, 2, 3]), st.booleans())
def test_edges_and_positions(make_builder, document, variant, cap, loose):
    data = make_builder(graph=variant, max_twins=cap, candidate_words=3, twins="loose" if loose else "exact")(document)
    spans = spans_of(data, document)
    pairs = [(target, source) for source, target in data.edge_index.t().tolist()]
    assert list(zip(pairs, data.edge_type.tolist(), strict=True)) == sorted(
        expected_edges(spans, variant, cap, loose).items()
    )
    assert data.edge_attr.tolist() == [expected_position(spans[i], spans[j]) for i, j in pairs]
    assert data.validate()


@given(documents)
def test_positions_of_the_full_graph(make_builder, document):
    data = make_builder(graph="full")(document)
    spans = spans_of(data, document)
    expected = [[expected_position(target, source) for source in spans] for target in spans[1:]]
    assert NodeGraph.of(Batch.from_data_list([data])).positions(slice(1, None), slice(None)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "loose", "exact"),
    [
        ("Tumors of the tumor.", {("Tumors", "tumor")}, set()),
        ("It is IL-2. It is IL2.", {("IL-2", "IL2")}, set()),
        (
            "The loss of heterozygosity (LOH). The LOH.",
            {("loss of heterozygosity", "LOH"), ("LOH", "LOH")},
            {("LOH", "LOH")},
        ),
    ],
)
def test_loose_twins(make_builder, text, loose, exact):
    for kind, expected in (("loose", loose), ("exact", exact)):
        data = make_builder(twins=kind)(Document(text))
        texts = node_texts(data, Document(text))
        pairs = data.edge_index[:, data.edge_type == IDENTICAL].t().tolist()
        assert {(texts[i], texts[j]) for i, j in pairs if i < j} == expected


def test_variants_share_their_nodes(make_builder):
    document = Document("Port Vell grew. Port Vell fell.")
    graphs = {name: make_builder(graph=name)(document) for name in ("sparse", "same", "full", "none")}
    assert all(torch.equal(graph.span_words, graphs["sparse"].span_words) for graph in graphs.values())
    assert {name: graph.num_edges for name, graph in graphs.items()} == {
        "sparse": 54,
        "same": 18,
        "full": 144,
        "none": 0,
    }


def test_a_repeated_line_has_linear_edges_or_is_refused(make_builder):
    document = Document("Kessel. " * 5000, id="echo")
    assert make_builder(context="none")(document).num_edges < 5000 * (1 + 2 * 8)
    with pytest.raises(SgtgeoError, match=r"document 'echo': .* 24,995,000 edges.* Set max_twins"):
        make_builder(max_twins=None, max_edges=10**6)(document)
