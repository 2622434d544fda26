import os
import pickle
import subprocess
import sys

import pytest
import torch

import sgtgeo
from sgtgeo import SgtgeoError, Tagger
from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.encoder.int8 import Int8Layers
from sgtgeo.model.network import collate
from tests.tiny import corpus, save_encoder


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "modernbert", "t5"])
@torch.no_grad()
def test_word_vectors_are_off_by_no_more_than_rounding(tmp_path, family):
    builder = ToSpanGraph(save_encoder(tmp_path, family), settings={"context": "none"})
    encoder = WordEncoder.pretrained(str(tmp_path), builder.subwords, word_shapes=True, attention_dropout=False).eval()
    # As they start, the layers are so close to doing nothing that a wrong one would pass.
    if family != "t5":
        for name, weight in encoder.named_parameters():
            weight += 0 if "embeddings" in name else 0.15 * torch.randn_like(weight)
    batch = collate([builder.compact(document) for document in corpus(30)])
    expected = encoder(encoder.prepare(batch))
    encoder.use_precision("int8")
    error = (encoder(encoder.prepare(batch)) - expected).norm(dim=1) / expected.norm(dim=1)
    assert 0 < error.max() < 0.12
    assert isinstance(encoder._int8, Int8Layers) == encoder.has_quick_int8 == (family not in ("modernbert", "t5"))


def test_it_finds_the_same_entities_and_is_not_saved_with_the_model(tagger, tiny_model, tmp_path):
    quick = Tagger.from_pretrained(tiny_model, settings={"precision": "int8"})
    exact, rounded = ([e for d in t.predict(corpus(10, seed=2)) for e in d.entities] for t in (tagger, quick))
    assert [entity.key for entity in rounded] == [entity.key for entity in exact]
    assert [1 - entity.score for entity in rounded] != pytest.approx([1 - entity.score for entity in exact], rel=1e-3)
    quick.save_pretrained(tmp_path)
    for name in ("model.safetensors", "sgtgeo.json", "README.md"):
        assert (tmp_path / name).read_bytes() == (tiny_model / name).read_bytes()
    again = Tagger.from_pretrained(tmp_path, device="cpu").predict(corpus(10, seed=2))
    assert [entity for document in again for entity in document.entities] == exact


@pytest.mark.parametrize("huge", ["token", "channel"])
@torch.no_grad()
def test_a_few_huge_activations_do_not_round_away_the_others(tmp_path, huge):
    builder = ToSpanGraph(save_encoder(tmp_path, layers=1), settings={"context": "none"})
    encoder = WordEncoder.pretrained(str(tmp_path), builder.subwords, word_shapes=True, attention_dropout=False).eval()
    transformer, [layer] = encoder.transformer, encoder.transformer.encoder.layer
    for linear in (layer.intermediate.dense, layer.output.dense):
        linear.weight.normal_(std=0.2)
    if huge == "token":
        # As in RoBERTa, a channel of the feed-forward part answers to the opening marker alone.
        transformer.embeddings.position_embeddings.weight[0, 0] = 10
        layer.intermediate.dense.weight[0], layer.intermediate.dense.bias[0] = 1000 * torch.eye(32)[0], -4500
    else:
        layer.attention.output.LayerNorm.bias[0], layer.output.dense.bias[0] = 400, -400
        layer.intermediate.dense.weight[:, 0] = 0
    graph = builder.compact(corpus(1)[0])
    expected = encoder(encoder.prepare(graph))
    encoder.use_precision("int8")
    for own in (encoder, pickle.loads(pickle.dumps(encoder))):
        assert 0 < ((own(own.prepare(graph)) - expected).norm(dim=1) / expected.norm(dim=1)).max() < 0.1


@pytest.mark.parametrize("family", ["bert", "modernbert"])
@torch.no_grad()
def test_a_document_s_vectors_do_not_depend_on_its_batch(tmp_path, family):
    builder = ToSpanGraph(save_encoder(tmp_path, family), settings={"context": "none"})
    encoder = WordEncoder.pretrained(str(tmp_path), builder.subwords, word_shapes=True, attention_dropout=False).eval()
    encoder.use_precision("int8")
    graphs = [builder.compact(document) for document in corpus(8)]
    alone = torch.cat([encoder(encoder.prepare(collate([graph]))) for graph in graphs])
    assert torch.equal(encoder(encoder.prepare(collate(graphs))), alone)


def test_telemetry_is_off_when_onnx_runtime_is_first_imported_unless_the_user_has_chosen():
    # The import is refused, so that nothing is sent under either value.
    program = """
import contextlib, os, sys
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
            raise ImportError(name=name)
from sgtgeo import SgtgeoError, Tagger
from sgtgeo.model.encoder import int8
assert "onnxruntime" not in sys.modules
sys.meta_path.insert(0, Watch())
for _ in range(2):
    with contextlib.suppress(SgtgeoError):
        int8._session(b"")
    os.environ["ORT_DISABLE_TELEMETRY"] = "0"
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["1", "0"]


def test_training_refuses_it():
    with pytest.raises(SgtgeoError, match="int8 is for tagging"):
        sgtgeo.train(corpus(4), settings={"precision": "int8"})


def test_without_the_extra_it_says_what_to_install(tiny_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SgtgeoError, match=r"needs onnxruntime.* extra int8"):
        Tagger.from_pretrained(tiny_model, device="cpu", settings={"precision": "int8"})
