"""Two real processes on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file

import sgtgeo
from sgtgeo import Document
from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.build import build_model
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.label_space import infer_label_space
from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import PackedGraph, shuffled_batches
from sgtgeo.training.engine.learner import Learner
from sgtgeo.training.engine.processes import Process
from tests.tiny import SMALL, corpus, save_encoder

# One document a batch, and an odd number of them, so that a process is left idle. "of the" has no node and no edge.
TRAIN = [*corpus(6), Document("of the", [])]
DEV = [document for document in corpus(150, seed=1) if document.text not in {other.text for other in TRAIN}]
SETTINGS = SMALL | {"epochs": 1, "batch_tokens": 1, "dropout": 0, "warmup": 0}
SETTINGS |= {"threshold": 0.008, "calibration": False, "refine": "none", "span_convolution": True}


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    encoder = save_encoder(folder / "encoder")
    transformers.AutoConfig.from_pretrained(encoder, hidden_dropout_prob=0.0).save_pretrained(encoder)
    sgtgeo.write(TRAIN, folder / "train.jsonl")
    sgtgeo.write(DEV, folder / "dev.jsonl")
    (folder / "settings.json").write_text(json.dumps(SETTINGS | {"encoder": str(encoder)}))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    command = "-m sgtgeo train train.jsonl --dev dev.jsonl --config settings.json --out model --device cpu"
    result = subprocess.run(
        [sys.executable, *launcher.split(), *command.split()],
        cwd=folder,
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return folder, result


def test_they_learn_what_one_process_learns_from_their_batches_joined(launched):
    folder, _ = launched
    settings = Settings(**json.loads((folder / "settings.json").read_text()))
    builder = ToSpanGraph(settings=settings, labels=("ORG", "PERSON", "PLACE"))
    graphs = [PackedGraph(next(builder.sections(document, None)), [1.0] * 3) for document in TRAIN]
    assert graphs[-1].edges == 0
    torch.manual_seed(settings.seed)
    encoder = WordEncoder.pretrained(settings.encoder, builder.subwords, word_shapes=True, attention_dropout=False)
    model = build_model(
        encoder,
        settings,
        infer_label_space(map(PackedGraph.open, graphs), builder.labels, max_width=None, decoding="auto"),
    ).train()
    classifier = model.scorer.classifier.weight
    initial = classifier.detach().clone()
    batches = next(shuffled_batches([graph.tokens for graph in graphs], 1, settings.seed))
    settings = settings.model_copy(update={"learning_rate": 2e-3, "encoder_learning_rate": 1e-3})
    learner = Learner(model, settings, Process(torch.device("cpu")), steps=4, mask_id=None)
    minibatches = [learner.prepare(n, [[graphs[i] for [i] in batches[2 * n : 2 * n + 2]]]) for n in range(4)]
    losses = [learner.step(number, minibatch).item() for number, minibatch in enumerate(minibatches)]

    record = json.loads((folder / "model/sgtgeo.json").read_text())["training"]
    assert record["processes"] == 2
    assert record["epochs"][0]["loss"] == pytest.approx(sum(losses) / 4, rel=1e-4)
    trained = load_file(folder / "model/model.safetensors")["scorer.classifier.weight"]
    torch.testing.assert_close(trained, classifier.detach(), atol=1e-5, rtol=0)
    assert (trained - initial).abs().max() > 1e-3


def test_each_dev_document_is_scored_once(launched):
    folder, _ = launched
    recorded = json.loads((folder / "model/sgtgeo.json").read_text())["training"]["dev"]
    report = sgtgeo.Tagger.from_pretrained(folder / "model", device="cpu").evaluate(DEV)
    assert report.predicted > len(DEV)
    assert (recorded["documents"], recorded["gold"]) == (len(DEV), report.gold)
    assert (recorded["predicted"], recorded["correct"]) == (report.predicted, report.correct)


def test_one_process_writes_and_speaks(launched):
    folder, result = launched
    assert result.stdout == "model\n"
    assert result.stderr.count("epoch 1/1") == result.stderr.count("on 2 cpu processes") == 1
    assert {path.name for path in folder.iterdir()} == {
        "dev.jsonl",
        "encoder",
        "model",
        "model.held-out.json",
        "settings.json",
        "train.jsonl",
    }
