import json
import pickle
import shutil
from dataclasses import replace

import pytest
import torch
from torch_geometric.loader import DataLoader

import sgtgeo
from sgtgeo import Document, Entity, SgtgeoError
from sgtgeo.datasets import SpanGraphDataset
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from tests.tiny import corpus, marked

DOCUMENTS = [*corpus(4), Document("", [], id="blank")]
LABELS = ("ORG", "PERSON", "PLACE")


@pytest.fixture
def make(tmp_path, tiny_encoder):
    def make(split="train", **arguments):
        return SpanGraphDataset(tmp_path / "root", split, **{"files": DOCUMENTS, "encoder": tiny_encoder} | arguments)

    return make


@pytest.fixture
def built(monkeypatch):
    """The documents that graphs have been built for."""
    documents, build = [], ToSpanGraph.compact
    monkeypatch.setattr(ToSpanGraph, "compact", lambda self, d: documents.append(d) or build(self, d))
    return documents


def assert_same(graphs, expected):
    for graph, other in zip(graphs, expected, strict=True):
        assert type(graph) is SpanGraphData
        torch.testing.assert_close(graph.to_dict(), other.to_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("graph", ["sparse", "full", "none"])
@pytest.mark.parametrize("documents", [DOCUMENTS, DOCUMENTS[:1]], ids=["several", "one"])
def test_fresh_and_cached_graphs_are_the_builders(make, make_builder, built, documents, graph):
    fresh, cached = (make(files=documents, settings={"graph": graph}) for _ in range(2))
    assert built == documents
    expected = list(map(make_builder(labels=fresh.labels, graph=graph), documents))
    assert_same(fresh, expected)
    assert_same(cached, expected)
    assert all(graph.token_ids.untyped_storage().nbytes() == graph.token_ids.nbytes for graph in cached)


def test_pygs_loader_slicing_and_shuffling_work(make):
    dataset = make()
    assert (dataset.labels, dataset.num_classes, dataset.num_edge_features) == (LABELS, 3, 3)
    [batch] = DataLoader(dataset, batch_size=8)
    assert_same(batch.to_data_list(), dataset)
    part = dataset.shuffle()[:3]
    assert_same(part, [dataset[DOCUMENTS.index(document)] for document in part.documents])


def test_every_form_of_files_gives_one_dataset(make, tmp_path):
    path = tmp_path / "corpus.jsonl"
    sgtgeo.write(DOCUMENTS, path)
    expected = make()
    for files in (path, str(path), [path], {"train": path}, sgtgeo.read(path)):
        assert_same(make(files=files), expected)


def test_splits_share_the_training_labels_and_left_out_entities_are_counted(make, caplog):
    files = {"train": DOCUMENTS, "test": [marked("[Arden]PLACE on [Monday]DATE, [Kes]PLACEsel.")]}
    for _ in range(2):
        caplog.clear()
        dataset = make("test", files=files)
        assert (dataset.labels, dataset[0].gold_label.tolist()) == (LABELS, [2])
        assert [message.split(": ", 1)[1] for message in caplog.messages] == [
            "entities left out of the graphs because labels= lacks their type (DATE): 1",
            "entities left out of the graphs, not being whole words of one sentence: 1",
        ]


def test_documents_that_are_not_labelled_are_never_taken_to_have_no_entities(make, caplog):
    bare = Document("Anja left.", labelled=False)
    mixed = make(files=[bare, *DOCUMENTS])
    assert mixed.documents == DOCUMENTS
    assert "left out 1 of 6 documents as not labelled" in caplog.text
    assert_same(mixed, make())
    # Each meets the other's cache.
    assert make(files=[bare], labels=LABELS)[0].y.isnan().tolist() == [[True] * 3] * 3
    assert make(files=[Document(bare.text, [])], labels=LABELS)[0].y.tolist() == [[0] * 3] * 3


def test_a_cache_is_not_reused_after_any_change(make, built, tmp_path, tiny_encoder):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    trees = tmp_path / "trees.txt"
    trees.write_text("(S (NP Dov) (VP left))")
    document = Document("Dov left", [Entity(0, 3, "PERSON")])
    arguments = {"files": [document], "encoder": encoder, "labels": LABELS}

    def is_built(**changes):
        built.clear()
        make(**arguments | changes)
        return bool(built)

    assert (is_built(), is_built()) == (True, False)
    assert is_built(force_reload=True)
    assert is_built(settings={"candidate_words": 1})
    assert is_built(labels=LABELS[::-1])
    for change in ({"text": "Dov lent"}, {"entities": []}, {"sentences": [(0, 3)]}, {"words": [(0, 1)]}):
        assert is_built(files=[replace(document, **change)]), change

    with_trees = {"settings": {"candidates": "trees"}, "trees": trees}
    assert (is_built(**with_trees), is_built(**with_trees)) == (True, False)
    trees.write_text("(S Dov left)")
    assert is_built(**with_trees)

    assert not is_built()
    tokenizer = json.loads((encoder / "tokenizer.json").read_text(encoding="utf-8"))
    tokenizer["model"]["vocab"]["Dove"] = tokenizer["model"]["vocab"].pop("Dov")
    (encoder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert is_built()


def test_pre_transform_runs_once_and_transform_at_each_access_and_neither_is_cached(make):
    def counting(name):
        calls = []

        def transform(graph):
            calls.append(graph)
            graph[name] = len(calls)
            return graph

        return transform

    dataset = make(pre_transform=counting("before"), transform=counting("after"))
    assert [(graph.before, graph.after) for graph in (dataset[3], dataset[3])] == [(4, 1), (4, 2)]
    dataset.transform = None
    assert "after" not in dataset[3]
    assert make(pre_transform=lambda graph: graph.subgraph(graph.y.any(1)))[0].y.any(1).all()
    assert "before" not in make()[3]


def test_a_pickle_in_the_cache_is_not_run_and_a_damaged_cache_is_replaced(make, tmp_path, caplog):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    expected = make()
    [path] = (tmp_path / "root" / "processed").iterdir()
    whole = path.read_bytes()
    for name in ("pre_transform.pt", "pre_filter.pt"):
        path.with_name(name).write_bytes(pickle.dumps(Trap()))
    for content in (pickle.dumps(Trap()), whole[:-100], b""):
        caplog.clear()
        path.write_bytes(content)
        assert_same(make(), expected)
        assert "is damaged" in caplog.text
        assert path.read_bytes() == whole
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"files": None}, "Pass files="),
        ({"files": {"dev": DOCUMENTS}}, "no split 'train'. It has: dev"),
        ({"files": []}, "no documents"),
        ({"files": "absent.jsonl"}, "absent.jsonl: no such file"),
        ({"settings": {"grpah": "none"}}, "Did you mean 'graph'"),
        ({"labels": "ORG"}, "list of types"),
        ({"settings": {"candidates": "trees"}, "trees": "absent.mrg"}, "absent.mrg: No such file"),
    ],
)
def test_mistakes_are_named(make, arguments, message):
    with pytest.raises(SgtgeoError, match=message):
        make(**arguments)


def test_a_root_that_is_a_file_is_refused(make, tmp_path):
    (tmp_path / "root").touch()
    with pytest.raises(SgtgeoError, match="Give a root that can be written"):
        make()
