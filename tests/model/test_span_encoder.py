import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Batch

import sgtgeo
from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.network import collate
from sgtgeo.model.storage import loading
from tests.tiny import corpus

EXAMPLE = Path(__file__).parents[2] / "examples/span_classifier.py"


def test_a_batch_gives_each_node_the_vector_that_it_gets_alone(tiny_encoder):
    encoder = sgtgeo.SpanEncoder.from_pretrained(tiny_encoder, channels=12).eval()
    graphs = list(map(ToSpanGraph(tiny_encoder), ["Anja left Port Vell.", "", "of the", *corpus(2)]))
    alone = [encoder(graph) for graph in graphs]
    assert [x.shape for x in alone] == [(graph.num_nodes, 12) for graph in graphs]
    torch.testing.assert_close(encoder(Batch.from_data_list(graphs)), torch.cat(alone))
    some = torch.tensor([0, 2])
    torch.testing.assert_close(encoder(graphs[0].subgraph(some)), alone[0][some])


def test_its_pretrained_and_its_new_weights_get_gradients(tiny_encoder):
    encoder = sgtgeo.SpanEncoder.from_pretrained(tiny_encoder, channels=12)
    encoder(ToSpanGraph(tiny_encoder)("Anja left Port Vell.")).square().sum().backward()
    assert all(weight.grad.any() for weight in encoder.spans.parameters())
    assert next(encoder.words.parameters()).grad.any()


@pytest.mark.parametrize("layer", [[], ["--gat"]])
def test_the_example_learns(tiny_encoder, tmp_path, monkeypatch, capsys, layer):
    sgtgeo.write([*corpus(40), sgtgeo.Document("Anja left.", labelled=False)], tmp_path / "train.jsonl")
    sgtgeo.write(corpus(10, seed=1), tmp_path / "dev.jsonl")
    files = [f"--{name}={tmp_path / name}.jsonl" for name in ("train", "dev")]
    monkeypatch.setattr(sys, "argv", ["", f"--encoder={tiny_encoder}", *files, *layer])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) > 80


def test_a_trained_model_gives_the_span_vectors_that_its_classifier_reads(tiny_model, tagger):
    [graph], scorer = tagger.graphs("Anja left Port Vell."), loading.load(tiny_model).network.scorer
    batch = collate([graph])
    vectors = sgtgeo.SpanEncoder.from_pretrained(tiny_model).eval()(graph)
    torch.testing.assert_close(vectors, scorer(*scorer.prepare(batch)).node_vectors())
    with pytest.raises(sgtgeo.SgtgeoError, match="have 32 channels, not 12"):
        sgtgeo.SpanEncoder.from_pretrained(tiny_model, channels=12)
