"""What a GPU's workers do, done here for a model on the CPU."""

import os
import pickle
import subprocess
import sys
from itertools import count, islice

import pytest
import torch

import sgtgeo
from sgtgeo import Document, SgtgeoError, Tagger
from sgtgeo.model.loader import ahead
from sgtgeo.model.tensor_buffer import HOST, TensorBuffer
from tests.serving.refusal import LISTS_EDGES
from tests.tiny import QUICK, corpus

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="forks"), pytest.mark.filterwarnings("ignore:.*fork")]


def test_a_buffer_gives_back_what_it_was_given():
    tensors = [torch.arange(6).view(2, 3).t(), torch.ones(3, dtype=torch.bool), torch.empty(0, 2), torch.tensor(0.5)]
    tensors += [torch.ones(1).expand(5).bfloat16(), torch.rand(3, dtype=torch.float64, requires_grad=True)]
    buffer = TensorBuffer((tensors, (None, 3, [1, 2])))
    assert buffer.open(HOST)[0][0].data_ptr() == tensors[0].data_ptr()
    assert not buffer.open(HOST)[0][-1].requires_grad
    opened, others = pickle.loads(pickle.dumps(buffer)).open(HOST)
    torch.testing.assert_close(buffer.open(HOST)[0], tensors, atol=0, rtol=0)
    torch.testing.assert_close(opened, tensors, atol=0, rtol=0)
    assert others == (None, 3, [1, 2])


def test_workers_keep_the_order_and_read_only_a_little_ahead():
    numbers = count()
    results = list(islice(ahead(lambda number: (number, os.getpid()), numbers, 2), 20))
    assert [number for number, _ in results] == list(range(20))
    assert os.getpid() not in {pid for _, pid in results}
    assert next(numbers) <= 25


def test_a_killed_worker_gets_one_line():
    with pytest.raises(SgtgeoError, match="worker process was killed"):
        list(ahead(lambda _: os._exit(9), range(4), 2))


def test_workers_end_with_a_killed_parent():
    script = (
        "import os, sys\nsys.modules['transformers'] = None\nfrom sgtgeo.model.loader import ahead\n"
        "results = ahead(abs, range(99), 2)\nprint(next(results), flush=True)\nos._exit(0)"
    )
    # The pipe ends only once no process holds it.
    assert subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, timeout=300).stdout == b"0\n"


def test_one_item_starts_no_worker():
    assert list(ahead(lambda _: os.getpid(), [0], 8)) == [os.getpid()]


def test_tagging_with_workers_finds_the_same(tagger, monkeypatch):
    book = " ".join(document.text for document in corpus(400, seed=2))
    texts = [*corpus(900), "", Document(book, meta={"cannot be pickled": lambda: None}), " ", "Anja left."]
    expected = tagger.predict(texts)
    monkeypatch.setattr("sgtgeo.tagger.worker_count", lambda _: 2)
    for found, document in zip(tagger.predict(texts), expected, strict=True):
        assert [e.key for e in found.entities] == [e.key for e in document.entities]
        assert found.meta == document.meta


def test_a_mistake_in_a_worker_is_still_one_line(monkeypatch):
    monkeypatch.setattr("sgtgeo.tagger.worker_count", lambda _: 2)
    with pytest.raises(SgtgeoError, match=r"^document 'd0': the graph would have .*max_edges\.$"):
        Tagger.from_pretrained(LISTS_EDGES, settings={"max_edges": 1}).predict(corpus(2000))


def test_training_with_workers_gives_the_same_weights(tiny_encoder, tmp_path, monkeypatch):
    for workers in (0, 2):
        monkeypatch.setattr("sgtgeo.training.engine.loop.worker_count", lambda _, workers=workers: workers)
        out, settings = tmp_path / str(workers), QUICK | {"epochs": 2}
        sgtgeo.train(corpus(12), dev=corpus(2, seed=1), out=out, encoder=tiny_encoder, settings=settings, device="cpu")
    assert (tmp_path / "0/model.safetensors").read_bytes() == (tmp_path / "2/model.safetensors").read_bytes()
