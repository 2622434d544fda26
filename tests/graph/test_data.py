"""PyG's operations, on graphs where the lengths of unrelated attributes coincide."""

import copy
import io
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import transforms
from torch_geometric.data import Batch
from torch_geometric.loader.utils import filter_data

from sgtgeo import Document, Entity
from sgtgeo.graph import SpanGraphData
from tests.graph.strategies import documents, spans_of
from tests.graph.test_edges import expected_edges, expected_position

OF_NODES, OF_EDGES = {"span_words", "span_phrase", "y"}, {"edge_index", "edge_type", "edge_attr"}
TEXT = "Anja Pell of Kessel\n\nKessel , Anja Pell"


def labelled(text):
    return Document(text, [Entity(0, len(text.split()[0]), "A")])


@pytest.fixture(scope="module")
def graphs(make_builder):
    """Between them, each attribute is once as long as the nodes and once as long as the edges."""
    builder = make_builder(labels=["A"], context="none")
    texts = ["Anja", "Anja\n\nPell", "Anja Pell of", "Anja Pell Dov", "Anja Pell of Dov", "Anja Pell of , of Dov", TEXT]
    graphs = [builder(labelled(text)) for text in [*texts, "Anja Pell of of"]]
    for graph in graphs:
        graph.labelled_share = torch.ones(1)
    for key in set(graphs[0].keys()) - OF_NODES - OF_EDGES - {"num_nodes"}:
        assert any(len(graph[key]) == graph.num_nodes for graph in graphs), key
        assert any(len(graph[key]) == graph.num_edges for graph in graphs), key
    return graphs


def assert_same(graph, expected):
    assert isinstance(graph, SpanGraphData)
    torch.testing.assert_close(graph.to_dict(), expected, rtol=0, atol=0)


def with_edges(graph, edges):
    kept = {"edge_type": graph.edge_type[edges], "edge_attr": graph.edge_attr[edges]}
    return graph.to_dict() | kept | {"edge_index": graph.edge_index[:, edges]}


def with_nodes(graph, nodes):
    pairs = graph.edge_index.t().tolist()
    edges = [edge for edge, pair in enumerate(pairs) if set(pair) <= set(nodes)]
    index = torch.tensor([list(map(nodes.index, pairs[edge])) for edge in edges], dtype=torch.long).view(-1, 2).t()
    kept = {key: graph[key][nodes] for key in OF_NODES}
    return with_edges(graph, edges) | kept | {"edge_index": index, "num_nodes": len(nodes)}


def some_of(count):
    return [], list(range(1, count)), list(range(count))[::-2]


def test_a_subgraph_cuts_the_nodes_and_edges_and_nothing_else(graphs):
    for graph in graphs:
        for nodes in some_of(graph.num_nodes):
            index = torch.tensor(nodes, dtype=torch.long)
            assert_same(graph.subgraph(index), with_nodes(graph, nodes))
            mask = torch.isin(torch.arange(graph.num_nodes), index)
            assert_same(graph.subgraph(mask), with_nodes(graph, sorted(nodes)))
        for edges in some_of(graph.num_edges):
            assert_same(graph.edge_subgraph(torch.tensor(edges, dtype=torch.long)), with_edges(graph, edges))


def saved_and_loaded(graph):
    file = io.BytesIO()
    torch.save(graph, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


COPIES = {
    "clone": lambda graph: graph.clone(),
    "deepcopy": copy.deepcopy,
    "to": lambda graph: copy.copy(graph).to("cpu"),
    "pickle": lambda graph: pickle.loads(pickle.dumps(graph)),
    "save": saved_and_loaded,
    "dict": lambda graph: SpanGraphData.from_dict(graph.to_dict()),
    "batch": lambda graph: Batch.from_data_list([graph, graph]).to_data_list()[1],
    "pickled-batch": lambda graph: pickle.loads(pickle.dumps(Batch.from_data_list([graph, graph])))[1],
}


@pytest.mark.parametrize("way", COPIES)
def test_a_copy_is_the_same_and_as_safe(graphs, way):
    for graph in graphs:
        assert_same(COPIES[way](graph), graph.to_dict())
        assert_same(COPIES[way](graph).subgraph(torch.tensor([], dtype=torch.long)), with_nodes(graph, []))
        assert_same(COPIES[way](transforms.ToUndirected()(graph)).sort(sort_by_row=False), graph.to_dict())


def test_a_batch_and_its_subgraph(graphs):
    batch = Batch.from_data_list(graphs)
    for graph, expected in zip(batch.to_data_list(), graphs, strict=True):
        assert_same(graph, expected.to_dict())
    assert_same(transforms.ToUndirected()(batch).sort(sort_by_row=False), batch.to_dict())
    pair = Batch.from_data_list(graphs[:2])
    assert len(pair.ptr) == len(pair.word_offsets) == pair.num_nodes
    assert_same(pair.subgraph(torch.tensor([2])), with_nodes(pair, [2]) | {"batch": torch.tensor([1])})


REWIRING = [
    transforms.ToUndirected(),
    transforms.AddSelfLoops(),
    transforms.AddRemainingSelfLoops(),
    transforms.RemoveSelfLoops(),
    transforms.RemoveDuplicatedEdges(),
    transforms.RemoveIsolatedNodes(),
    transforms.LargestConnectedComponents(),
    transforms.ToSparseTensor(remove_edge_index=False),
]


@given(documents, st.lists(st.sampled_from(REWIRING), min_size=1, max_size=3))
def test_edges_keep_their_type_and_offsets_through_any_transforms(make_builder, document, steps):
    document = labelled(f"{TEXT}\n\n{document.text}")
    graph = make_builder(labels=["A"], candidate_words=2, max_twins=None)(document)
    before = graph.clone().to_dict()
    result = transforms.Compose(steps)(graph)
    spans = spans_of(result, document)
    pairs = [(target, source) for source, target in result.edge_index.t().tolist()]
    kinds = expected_edges(spans, "sparse", None, loose=True)
    assert result.edge_type.tolist() == [kinds[pair] for pair in pairs]
    assert result.edge_attr.tolist() == [expected_position(spans[i], spans[j]) for i, j in pairs]
    assert_same(graph, before)


def test_nodes_that_lose_their_edges_are_removed_cleanly(graphs):
    clean = transforms.Compose([transforms.RemoveSelfLoops(), transforms.RemoveIsolatedNodes()])
    for graph in graphs:
        linked = graph.edge_subgraph(graph.edge_type != 2)
        assert_same(clean(graph), with_nodes(linked, linked.edge_index.unique().tolist()))


def test_a_sampler_s_part_is_a_subgraph(graphs):
    graph, nodes = graphs[-1], [2, 1, 0]
    expected = with_nodes(graph, nodes)
    edges = (graph.edge_index < 3).all(0).nonzero().flatten()
    assert_same(filter_data(graph, torch.tensor(nodes), *expected["edge_index"], edges), expected)
    larger = with_nodes(graphs[3], [0])
    assert_same(filter_data(graphs[3], torch.tensor([0]), *larger["edge_index"], torch.tensor([0])), larger)


@pytest.mark.parametrize(
    "transform",
    [
        transforms.Constant(),
        transforms.LocalDegreeProfile(),
        transforms.AddRandomWalkPE(2),
        transforms.RandomNodeSplit(num_val=0, num_test=1),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_transforms_that_add_node_attributes_change_nothing_else(graphs, transform):
    for graph in graphs:
        result = transform(graph).subgraph(torch.tensor([0]))
        added = {key: result[key] for key in set(result.keys()) - set(graph.keys())}
        assert {len(value) for value in added.values()} == {1}
        assert_same(result, with_nodes(graph, [0]) | added)


def test_the_user_s_own_edges_and_values_stand(make_builder):
    graph = make_builder()(TEXT)
    order = torch.arange(graph.num_edges).flip(0)
    by_hand = copy.copy(graph)
    by_hand.edge_index = by_hand.edge_index[:, order]
    by_hand.edge_attr, by_hand.edge_type = by_hand.edge_attr[order], by_hand.edge_type[order]
    assert_same(by_hand, with_edges(graph, order))

    own = transforms.ToUndirected()(graph)
    own.edge_attr = torch.ones(graph.num_edges, 2)
    assert transforms.ToUndirected()(own).edge_attr.unique().tolist() == [2]

    graph.edge_attr = graph.edge_attr.float()
    assert_same(transforms.ToUndirected()(graph).sort(sort_by_row=False), graph.to_dict())


def test_an_edge_type_of_the_user_s_own_is_not_summed(make_builder):
    graph = make_builder()(TEXT)
    graph.edge_index, graph.edge_type = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 3]]), torch.tensor([5, 6, 7, 4])
    graph.edge_attr = graph.edge_offsets()
    for steps in ([transforms.ToUndirected()], [transforms.ToUndirected()] * 2):
        result = transforms.Compose(steps)(graph)
        types = dict(zip(map(tuple, result.edge_index.t().tolist()), result.edge_type.tolist(), strict=True))
        assert types == {(0, 1): 5, (1, 0): 6, (2, 3): 7, (3, 2): 7, (3, 3): 4}
