"""``Tagger.graphs`` and ``Tagger.decode``."""

import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from torch_geometric.data import Batch

import sgtgeo
from sgtgeo import Document, SgtgeoError, Tagger
from tests.tiny import corpus, marked

LONG = " ".join(document.text for document in corpus(6, seed=4))
TEXTS = ["", LONG, " ", "of the", *(document.text for document in corpus(3, seed=5))]


@pytest.fixture(scope="module")
def classifier(tiny_encoder, tmp_path_factory):
    torch.manual_seed(0)
    tags = dict(enumerate(["O", "B-A", "I-A", "B-B"]))
    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_encoder, id2label=tags)
    model.classifier.weight.data *= 30
    model.save_pretrained(folder := tmp_path_factory.mktemp("classifier"))
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("settings", [{}, {"section_words": 20}, {"threshold": 1e-4}], ids=str)
@pytest.mark.parametrize("model", ["tiny_model", "classifier"])
def test_decoding_the_first_pass_is_predict_under_refine_none(request, model, settings):
    folder = request.getfixturevalue(model)
    tagger, plain = (Tagger.from_pretrained(folder, settings=settings | own) for own in ({}, {"refine": "none"}))
    decoded = [
        tagger.decode(text, graph, graph.logits) for text, graph in zip(TEXTS, tagger.graphs(TEXTS), strict=True)
    ]
    for ours, theirs in zip(decoded, plain.predict(TEXTS), strict=True):
        assert {e.key: e.score for e in ours.entities} == pytest.approx({e.key: e.score for e in theirs.entities})
    assert len(decoded[1].entities) > 20


def test_the_graphs_are_whole_pyg_graphs(tiny_model):
    tagger = Tagger.from_pretrained(tiny_model, settings={"section_words": 20})
    graphs = list(tagger.graphs(TEXTS))
    for graph in (*graphs, Batch.from_data_list(graphs)):
        assert (graph.logits.shape, graph.x.shape) == ((graph.num_nodes, 3), (graph.num_nodes, 32))
        assert "y" not in graph
    for graph in graphs:
        assert torch.equal(graph.edge_attr, graph.edge_offsets())
        assert torch.equal(graph.edge_type, graph.edge_kinds())
    assert graphs[1].edge_type.unique().tolist() == [0, 1, 2]
    graphs[1].x.requires_grad_().sum().backward()


def test_people_s_labels_are_y_also_on_a_span_that_is_no_candidate(tagger):
    gold = marked("The [Bank of [Arden]PLACE]ORG hired [Anja]PERSON.")
    graph, of_output = tagger.graphs([gold, replace(gold, label_source="model")])
    assert not graph.is_candidate[graph.y[:, 0] == 1].item()
    assert [e.key for e in tagger.decode(gold, graph, 40 * graph.y - 20).entities] == [e.key for e in gold.entities]
    assert "y" not in of_output
    assert torch.equal(of_output.logits, graph.logits)


def test_they_are_lazy(tagger):
    assert next(tagger.graphs(iter(lambda: "Anja went to Arden.", None))).num_nodes


def test_logits_that_do_not_fit_are_refused(tagger):
    [graph] = tagger.graphs(document := Document("Anja went to Arden."))
    with pytest.raises(SgtgeoError, match="the shape is"):
        tagger.decode(document, graph, graph.logits[:, :1])
    with pytest.raises(SgtgeoError, match="not of this text"):
        tagger.decode("Pell went to Arden.", graph, graph.logits)
    with pytest.raises(SgtgeoError, match="NaN"):
        tagger.decode(document, graph, graph.logits * torch.nan)


def test_the_example_learns_what_the_first_pass_lacks(tiny_model, tmp_path, monkeypatch, capsys):
    for name, seed in (("dev", 8), ("test", 9)):
        documents = [replace(d, entities=[e for e in d.entities if e.label != "ORG"]) for d in corpus(20, seed)]
        sgtgeo.write(documents, tmp_path / f"{name}.jsonl")
    monkeypatch.setattr(sys, "argv", ["", str(tiny_model), str(tmp_path / "dev.jsonl"), str(tmp_path / "test.jsonl")])
    runpy.run_path(str(Path(__file__).parents[1] / "examples/own_refiner.py"), run_name="__main__")
    before, after = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert before < 92 < 97 < after
