import hashlib
import io
import json
import multiprocessing
import re
import shutil
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download

import sgtgeo
from sgtgeo import SgtgeoError, pretrained
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.storage.folder import locate
from sgtgeo.pretrained import blank_transformer, load_config, load_tokenizer, load_transformer
from tests.model.test_tag_scorer import save_classifier
from tests.tiny import QUICK, corpus, edit_json, save_encoder

KERNEL = "someone/kernel"


@pytest.fixture
def encoder(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


def both_ways(folder):
    return load_transformer(str(folder), load_config(str(folder)))[0], blank_transformer(load_config(str(folder)))


@pytest.mark.parametrize(
    "entry",
    [
        {"attn_implementation": KERNEL},
        {"_attn_implementation": KERNEL},
        {"_attn_implementation_internal": KERNEL},
        {"attn_implementation": {"": KERNEL}},
        {"attn_implementation": "flash_attention_2"},
        {"experts_implementation": "sonicmoe"},
    ],
    ids=str,
)
def test_a_config_cannot_name_a_kernel(encoder, entry):
    edit_json(encoder / "config.json", **entry)
    for transformer in both_ways(encoder):
        assert transformer.config._attn_implementation == "sdpa"
        assert transformer.config._experts_implementation == "eager"


def test_nor_can_a_config_inside_it_or_one_that_it_points_to(tmp_path):
    inner = {"model_type": "bert", "attn_implementation": KERNEL, "auto_map": {"AutoModel": "own.Model"}}
    # transformers passes its own choice down to the inner configs, unless it is a mapping that leaves them out.
    outer = {"model_type": "encoder-decoder", "encoder": inner, "decoder": inner, "attn_implementation": {}}
    (tmp_path / "config.json").write_text(json.dumps({"configuration_files": ["config.4.0.0.json"]}))
    (tmp_path / "config.4.0.0.json").write_text(json.dumps(outer))
    config = load_config(str(tmp_path)).encoder
    assert config._attn_implementation is None
    assert not hasattr(config, "auto_map")


def test_nor_can_a_model_folder(tiny_model, tagger, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    edit_json(folder / "encoder" / "config.json", attn_implementation=KERNEL)
    edit_json(folder / "sgtgeo.json", checksums=None)
    assert sgtgeo.Tagger.from_pretrained(folder).evaluate(corpus(3)).f1 == tagger.evaluate(corpus(3)).f1


def test_layers_are_not_swapped_for_kernels(encoder, monkeypatch):
    # Where the package kernels is missing, transformers overrules the argument, so the result shows nothing.
    asked, load = [], transformers.BertModel.from_pretrained
    monkeypatch.setattr(transformers.BertModel, "from_pretrained", lambda *a, **k: asked.append(k) or load(*a, **k))
    both_ways(encoder)
    assert [arguments["use_kernels"] for arguments in asked] == [False]


@pytest.mark.parametrize(
    ("file", "entry", "message"),
    [
        ("config.json", {"quantization_config": {"quant_method": "eetq"}}, "quantised"),
        ("config.json", {"text_config": {"quantization_config": {"quant_method": "mxfp4"}}}, "quantised"),
        ("config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "own code is never run"),
        ("tokenizer_config.json", {"tokenizer_class": "BertModel"}, "is not a tokenizer"),
        ("config.json", {"tokenizer_class": "BertModelFast"}, "is not a tokenizer"),
    ],
    ids=["quantised", "quantised-inside", "own-code", "model-as-tokenizer", "in-config"],
)
def test_what_needs_code_is_refused(encoder, file, entry, message):
    edit_json(encoder / file, **entry)
    with pytest.raises(SgtgeoError, match=message):
        ToSpanGraph(encoder)


def test_every_architecture_that_fetches_its_own_kernel_is_refused_where_it_could(tmp_path, monkeypatch):
    sources = Path(transformers.__file__).parent.glob("models/*/modeling_*.py")
    kinds = {path.parent.name for path in sources if re.search(rb"\b(get|lazy_load)_kernel\(", path.read_bytes())}
    assert kinds
    monkeypatch.setattr(pretrained, "find_spec", lambda name: name == "kernels")
    for kind in kinds:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
        with pytest.raises(SgtgeoError, match="runs code from the Hub"):
            load_config(str(tmp_path))


def encoder_only_t5(folder):
    transformers.T5EncoderModel.from_pretrained(save_encoder(folder, "t5")).save_pretrained(folder)


def with_pickled_weights(change):
    def save(folder):
        weights = transformers.AutoModel.from_pretrained(save_encoder(folder)).state_dict()
        torch.save(change({name: weight.clone() for name, weight in weights.items()}), folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()

    return save


def transposed(weights):
    return {name: weight.t().contiguous().t() for name, weight in weights.items()}


def in_one_tensor(weights):
    parts = torch.cat([weight.flatten() for weight in weights.values()]).split([w.numel() for w in weights.values()])
    return {name: part.view_as(weights[name]) for name, part in zip(weights, parts, strict=True)}


def sentencepiece_only(folder):
    sentencepiece = pytest.importorskip("sentencepiece")
    for path in save_encoder(folder, "xlm-roberta").glob("tokenizer*"):
        path.unlink()
    model, texts = io.BytesIO(), (document.text for document in corpus(50))
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=texts, model_writer=model, vocab_size=60, minloglevel=2)
    (folder / "sentencepiece.bpe.model").write_bytes(model.getvalue())


ENCODERS = {
    "sentencepiece-only": sentencepiece_only,
    "t5": lambda folder: save_encoder(folder, "t5"),
    "encoder-only-t5": encoder_only_t5,
    "views": with_pickled_weights(lambda weights: transposed(in_one_tensor(weights))),
    **{kind: lambda folder, k=kind: save_encoder(folder, k) for kind in ("nomic_bert", "gte", "jina_embeddings_v3")},
}


@pytest.mark.parametrize("kind", ENCODERS)
def test_an_encoder_trains_saves_and_loads(tmp_path, kind):
    if kind == "gte" and kind not in transformers.CONFIG_MAPPING:
        pytest.skip("this transformers has no gte")
    folder, out = tmp_path / "encoder", tmp_path / "model"
    ENCODERS[kind](folder)
    settings = QUICK | {"epochs": 4, "threshold": 0.05}
    trained = sgtgeo.train(corpus(12), dev=corpus(2), out=out, encoder=folder, settings=settings, device="cpu")
    texts = [document.text for document in corpus(2, seed=1)]
    found = list(trained.stream(texts))
    assert found[0].entities
    assert list(sgtgeo.Tagger.from_pretrained(out, device="cpu").stream(texts)) == found


@pytest.mark.parametrize("change", [transposed, in_one_tensor])
def test_mending_keeps_the_weights(tiny_encoder, tmp_path, change):
    with_pickled_weights(change)(tmp_path)
    mended, expected = (both_ways(folder)[0].state_dict() for folder in (tmp_path, tiny_encoder))
    torch.testing.assert_close(mended, expected, rtol=0, atol=0, check_stride=True)


def test_an_encoder_only_t5_is_the_encoder_of_the_whole_one(tmp_path):
    whole = both_ways(save_encoder(tmp_path / "whole", "t5"))[0].get_encoder().state_dict()
    encoder_only_t5(tmp_path / "part")
    loaded, blank = both_ways(tmp_path / "part")
    torch.testing.assert_close(loaded.state_dict(), whole, rtol=0, atol=0)
    assert blank.state_dict().keys() == whole.keys()


def test_a_sentencepiece_file_alone_gives_its_own_pieces(tmp_path):
    sentencepiece_only(tmp_path)
    own = pytest.importorskip("sentencepiece").SentencePieceProcessor(str(tmp_path / "sentencepiece.bpe.model"))
    text = "Anja left Port Vell"
    assert load_tokenizer(str(tmp_path)).tokenize(text) == own.encode(text, out_type=str)


class Hub(BaseHTTPRequestHandler):
    """Serves ``server.commits``, the last as main, under any name. While ``server.down``, it never answers."""

    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.down:
            time.sleep(3)
            return
        commits = self.server.commits
        commit = next((commit for commit in commits if commit in self.path), list(commits)[-1])
        folder = commits[commit]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
        route = self.path.split("?")[0]
        if "/resolve/" in route:
            body = files.get(unquote(route).split("/", 5)[5])
        elif route.endswith("chat_templates"):
            body = None
        elif "/tree/" in route:
            listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": name} for name in files]
            body = json.dumps(listing).encode()
        else:
            body = json.dumps({"id": "any", "sha": commit, "siblings": [{"rfilename": f} for f in files]}).encode()
        self.send_response(404 if body is None else 200)
        self.send_header("X-Error-Code", "EntryNotFound" if body is None else "")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest()[:40])
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if body and self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A Hub on the loopback address. ``call`` runs a function in a process that knows no other."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
                patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("home")))
                patch.setenv("HF_HUB_ETAG_TIMEOUT", "2")
                patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
                patch.setenv("no_proxy", "127.0.0.1")
                for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
                    patch.delenv(name, raising=False)
                pool.submit(int).result()
            server.call = lambda function, *arguments: pool.submit(function, *arguments).result()
            yield server
        server.shutdown()


@pytest.fixture
def hub(server, encoder, tmp_path):
    """With a repository ``hub.name`` that is not in the cache yet."""
    server.asked, server.down, server.commits = [], False, {"a" * 40: encoder}
    server.name = f"someone/{tmp_path.name.strip('_')}"
    return server


def weights_from(hub):
    return hub.call(load_transformer, hub.name, hub.call(load_config, hub.name))[0].state_dict()


def test_a_cached_encoder_asks_the_network_nothing(hub):
    vocabulary, weights = hub.call(load_tokenizer, hub.name).get_vocab(), weights_from(hub)
    hub.asked, hub.down = [], True
    assert hub.call(load_tokenizer, hub.name).get_vocab() == vocabulary
    torch.testing.assert_close(weights_from(hub), weights)
    assert not hub.asked


def test_what_is_not_cached_is_asked_for_once_and_gets_one_line(hub):
    hub.down = True
    with pytest.raises(SgtgeoError, match=r"^encoder .* nor whole in the Hugging Face cache, .*timed out.*$"):
        hub.call(Subwords.from_pretrained, hub.name)
    assert len(hub.asked) == 1


def test_a_partial_cache_is_completed_from_its_own_commit(hub, encoder, tmp_path):
    hub.call(load_tokenizer, hub.name)
    assert not any("safetensors" in path for path in hub.asked)
    hub.asked, hub.down = [], True
    with pytest.raises(ConnectionError, match=r"the cache gave: .*model\.safetensors"):
        weights_from(hub)
    assert len(hub.asked) == 1
    hub.down, hub.commits["b" * 40] = False, save_encoder(tmp_path / "newer", positions=32)
    torch.testing.assert_close(weights_from(hub), both_ways(encoder)[0].state_dict())


@pytest.mark.parametrize("cached", ["tokenizer.json", "tokenizer_config.json"])
def test_half_a_cached_tokenizer_is_not_taken_for_the_whole(hub, encoder, cached):
    for file in ("config.json", cached):
        hub.call(hf_hub_download, hub.name, file)
    assert hub.call(load_tokenizer, hub.name).tokenize("Anja") == ["Anja"]


@pytest.mark.parametrize("kind", ["own", "classifier"])
def test_a_cached_model_asks_the_network_nothing_and_half_of_one_is_completed(hub, tiny_model, tmp_path, kind):
    hub.commits = {"a" * 40: tiny_model if kind == "own" else tmp_path / kind}
    save_classifier(tmp_path / "classifier")
    hub.call(hf_hub_download, hub.name, "sgtgeo.json" if kind == "own" else "config.json")
    if kind == "own":
        hub.down = True
        with pytest.raises(SgtgeoError, match=r"nor whole in the Hugging Face cache, .*timed out"):
            hub.call(locate, hub.name)
        hub.down = False
    folder = hub.call(locate, hub.name)
    hub.asked, hub.down = [], True
    assert hub.call(locate, hub.name) == folder
    assert not hub.asked
    assert sgtgeo.Tagger.from_pretrained(folder).labels


def test_a_revision_can_be_pinned(hub, tmp_path):
    for commit, tag in (("a", "B-OLD"), ("b", "B-NEW")):
        save_classifier(tmp_path / commit, tags=["O", tag])
        hub.commits[commit * 40] = tmp_path / commit
    pinned = f"{hub.name}@{'a' * 40}"
    assert [hub.call(load_config, name).id2label[1] for name in (hub.name, pinned)] == ["B-NEW", "B-OLD"]
    assert hub.call(load_tokenizer, pinned).tokenize("Anja") == ["Anja"]
    assert [sgtgeo.Tagger.from_pretrained(hub.call(locate, n)).labels for n in (hub.name, pinned)] == [
        ("NEW",),
        ("OLD",),
    ]
