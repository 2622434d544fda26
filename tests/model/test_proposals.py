"""The edges of a first pass and the graph of its proposals, against loops over all pairs."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sgtgeo.graph.edge_kinds import EDGE_KINDS, edge_kinds
from sgtgeo.graph.edges import EdgeRules
from sgtgeo.graph.first_pass import ScoredNodes, Words, word_form
from sgtgeo.model.refiners.corrector import Corrector
from sgtgeo.model.refiners.proposals import OWN_FEATURES, num_features, proposal_graph, propose
from sgtgeo.settings import Settings

RULES = EdgeRules("sparse", "loose", None, 10**6)
sentences = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", ",", "and"]), min_size=1, max_size=6), min_size=1, max_size=4
)


@st.composite
def first_passes(draw):
    """The nodes, and the words. The first two sentences are one section, and any others another."""
    text, generator = draw(sentences), np.random.default_rng(draw(st.integers(0, 99)))
    words, sentence = [word for own in text for word in own], np.repeat(np.arange(len(text)), list(map(len, text)))
    forms = np.array(list(map(word_form, words)))
    known = Words(sentence // 2, sentence, forms, np.ones_like(forms), sentence.searchsorted(np.arange(len(text))))
    spans = [(a, b) for a in range(len(words)) for b in range(a, min(a + 3, len(words))) if sentence[a] == sentence[b]]
    logits = generator.normal(-6, 4, (len(spans), 3)).astype(np.float32)
    nodes = ScoredNodes.of(known, generator.permutation(spans), np.empty(0, dtype=np.int64), logits)
    vectors = generator.normal(size=(len(words), 4)).astype(np.float32)
    return nodes.with_nearest(nodes.vectors(vectors)), words, vectors


def expected_edges(kind, nodes, words, vectors):
    spans = list(zip(nodes.first.tolist(), nodes.last.tolist(), strict=True))
    section, names = nodes.sentence // 2, [words[a : b + 1] for a, b in spans]
    means = [vectors[a : b + 1].mean(0) / np.linalg.norm(vectors[a : b + 1].mean(0)) for a, b in spans]
    for target, (c, d) in enumerate(spans):
        others = [n for n in range(len(spans)) if section[n] == section[target] and n != target]
        apart = [n for n in others if spans[n][1] < c or d < spans[n][0]]
        likely = [n for n in apart if nodes.logits[n].max() > -2]
        unrelated = [n for n in likely if names[n] != names[target]]

        def is_listed(source, c=c, d=d, target=target):
            end, start = min(spans[source][1], d) + 1, max(spans[source][0], c)
            run = next((n for n in range(2) if words[end + n] not in (",", "and")), 2) if end + 1 < len(words) else 0
            return nodes.sentence[source] == nodes.sentence[target] and 0 < run == start - end

        sources = {
            "identical": [n for n in apart if names[n] == names[target]],
            "outer": [n for n in others if spans[n][0] <= c and d <= spans[n][1]],
            "inner": [n for n in others if c <= spans[n][0] and spans[n][1] <= d],
            "last_word": [n for n in unrelated if names[n][-1] == names[target][-1]],
            "list": list(filter(is_listed, likely)),
            "similar": sorted(unrelated, key=lambda n, target=target: -means[n] @ means[target])[:3],
            "any": others,
        }
        yield from ((source, target) for source in sources[kind])


@pytest.mark.parametrize("kind", EDGE_KINDS)
@given(first_pass=first_passes())
def test_each_kind_of_edge(kind, first_pass):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sgtgeo.graph.edge_kinds._SAME_ENDING_EACH_WAY", 99)
        patch.setattr("sgtgeo.graph.first_pass._ROWS_AT_ONCE", 5)
        nodes = first_pass[0].with_nearest(first_pass[0].vectors(first_pass[2]))
        found = sorted(map(tuple, EDGE_KINDS[kind](nodes, RULES).T.tolist()))
    assert found == sorted(expected_edges(kind, *first_pass))


@given(first_passes())
def test_a_span_is_proposed_for_the_types_that_it_or_a_twin_might_have(first_pass):
    nodes = first_pass[0]
    kept, node, label = propose(nodes)
    highest = [nodes.logits[nodes.phrase == phrase].max(0) for phrase in nodes.phrase]
    expected = [(nodes.rows[n], t) for n, t in product(range(len(nodes)), range(3)) if highest[n][t] > -6]
    assert list(zip(kept.rows[node], label, strict=True)) == expected


def test_a_scorer_that_is_unsure_of_everything_gets_few_proposals():
    zeros, spans = np.zeros(10, dtype=np.int64), np.array([(0, last) for last in range(10)])
    logits = np.arange(1000, dtype=np.float32).reshape(10, 100) / 1000
    kept, node, label = propose(
        ScoredNodes.of(Words(zeros, zeros, np.arange(10), zeros, zeros[:1]), spans, zeros[:1], logits)
    )
    assert sorted(zip(kept.last[node], label, strict=True)) == list(product([0, 6, 7, 8, 9], range(96, 100)))


@settings(max_examples=15)
@given(first_passes())
def test_the_graph_of_proposals(first_pass):
    nodes, node, label = proposals = propose(first_pass[0])
    if not len(node):
        return
    kinds, own = edge_kinds(Settings()), proposals.logits.astype(float)
    edges = {kind: EDGE_KINDS[kind](nodes, RULES) for kind in kinds}
    graph, expected = proposal_graph(proposals, edges), []
    for source, target in product(range(len(node)), repeat=2):
        differs, is_best = label[source] != label[target], own[source] == own[node == node[source]].max()
        expected += [(source, target, int(differs))] * int(node[source] == node[target])
        for number, pairs in enumerate(edges.values(), 1):
            if [node[source], node[target]] in pairs.T.tolist() and (is_best or not differs):
                expected.append((source, target, 2 * number + differs))
    assert sorted(zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True)) == sorted(expected)

    def heard(values, target, *types):
        return values[[s for s, t, kind in expected if t == target and kind in types]]

    twins = [heard(own, target, 0, 2) for target in range(len(node))]
    voted = np.array(
        [0.3 * mine + 0.5 * all.max() + 0.2 * all.mean() for mine, all in zip(own, twins, strict=True)]
    ).clip(-10, 10)
    np.testing.assert_allclose(graph.logits, voted, atol=1e-5)
    summaries = graph.features[:, OWN_FEATURES:].view(len(node), -1, 5)
    for target, kind in product(range(len(node)), range(1, 2 * len(kinds) + 2)):
        values, mine, row = heard(voted, target, kind), voted[target], np.zeros(5)
        if len(values):
            chances = 1 / (1 + np.exp(-values))
            row = [(values.max() - mine) / 4, (values.mean() - mine) / 4, 2 * chances.max(), np.log1p(chances.sum()), 1]
        np.testing.assert_allclose(summaries[target, kind - 1], row, atol=1e-4)
    assert torch.equal(Corrector(Settings(), num_features(kinds), len(kinds))(graph), graph.logits)


@given(first_passes())
def test_without_edges_no_other_span_has_a_say(first_pass):
    nodes, node, _ = proposals = propose(first_pass[0])
    if len(nodes) > 1:
        before = proposal_graph(proposals, {})
        nodes.logits[1:] += 3
        assert torch.equal(proposal_graph(proposals, {}).features[node == 0], before.features[node == 0])
