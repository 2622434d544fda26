"""Step 3: training and tagging on BC5CDR, beside the token classifier and its pipeline."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

import torch
import transformers

import sgtgeo
from experiments.benchmarks.peers import token_classifier
from experiments.benchmarks.tagging import Tag, fastest, timed
from experiments.gpu.busy import watched
from experiments.gpu.inputs import ENCODER
from experiments.gpu.studies import STUDIES
from experiments.gpu.task import Result, Setup
from experiments.study import read_study
from sgtgeo import Document
from sgtgeo.device import choose_device
from sgtgeo.model.encoder.precision import has_bfloat16
from sgtgeo.text import segment

_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}
_BATCH_SIZES = (16, 64, 256, 512)
_ROUNDS = 2


def tagger(setup: Setup, size: str) -> Iterator[Result]:
    """sgtgeo at its defaults for the device. The time of training runs from reading the files to the saved model.

    It tags with its graph and without, since the host builds that graph while the device waits.
    """
    device, corpus, folder = choose_device(), setup.bc5cdr, Path(mkdtemp(dir=setup.scratch))
    settings = {"encoder": _encoder(setup, size, folder)} | ({"epochs": 1, "small_data": False} if setup.small else {})
    with watched(device) as training:
        sgtgeo.train(
            corpus.splits["train"], dev=corpus.splits["dev"], out=folder / "model", settings=settings, device=device
        )
    stored = json.loads((folder / "model/sgtgeo.json").read_bytes())
    chosen = {name: stored["settings"][name] for name in ("batch_tokens", "learning_rate", "context")}
    record = stored["training"]
    scores = {"epochs": len(record["epochs"]), "dev_f1": round(100 * record["dev"]["f1"], 2)}
    yield {"what": "training", **training, "precision": record["precision"], **chosen, **scores}
    for refine in ("graph", "none"):
        model = sgtgeo.Tagger.from_pretrained(folder / "model", device=device, settings={"refine": refine})
        yield {"refine": refine} | _tagging(setup, model.predict)


def classifier(setup: Setup, size: str) -> Iterator[Result]:
    """At the settings that won on dev. With random weights it trains for one epoch, which is enough for a timing."""
    device, corpus, folder = choose_device(), setup.bc5cdr, Path(mkdtemp(dir=setup.scratch))
    runs = read_study(STUDIES / "small/peers.toml").runs
    tuned = next(run.settings for run in runs if (run.corpus, run.system) == ("bc5cdr", "token_classifier"))
    settings = tuned | {"encoder": _encoder(setup, size, folder)}
    if setup.small or size == "base":
        settings["epochs"] = 1
    with watched(device) as training:
        facts = token_classifier.train(corpus, settings, folder / "model")
    yield {"what": "training", **training, **facts, "batch_size": settings["batch_size"]}

    sample, candidates = corpus.read("dev")[::10], {}
    for dtype in (torch.float32, torch.bfloat16) if has_bfloat16(device) else (torch.float32,):
        pipeline = token_classifier.Pipeline.load(folder / "model", dtype)
        batch_size, tag = fastest(pipeline, sample, _BATCH_SIZES)
        candidates[str(dtype), batch_size] = tag
    best = min(candidates, key=lambda choice: timed(candidates[choice], sample))
    yield _tagging(setup, candidates[best]) | {"dtype": best[0], "batch_size": best[1]}


def _tagging(setup: Setup, tag: Tag) -> Result:
    """All three splits from raw text to entities, in the quickest round. The first round pays for any warming up."""
    splits = ("test",) if setup.small else ("train", "dev", "test")
    gold = [document for split in splits for document in setup.bc5cdr.read(split)]
    texts, rounds = [Document(document.text, id=document.id) for document in gold], []
    for _ in range(_ROUNDS):
        with watched(choose_device()) as cost:
            found = tag(texts)
        rounds.append(cost)
    best, words, test = (
        min(rounds, key=lambda cost: cost["seconds"]),
        sum(segment(t).num_words for t in texts),
        setup.bc5cdr.read("test"),
    )
    return {
        "what": "tagging",
        **best,
        "first_round_seconds": rounds[0]["seconds"],
        "words": words,
        "words_a_second": round(words / best["seconds"]),
        "test_f1": round(100 * sgtgeo.score(test, found[-len(test) :]).f1, 2),
    }


def _encoder(setup: Setup, size: str, folder: Path) -> str:
    """MiniLM, or for ``base`` a BERT of that size with its tokenizer and random weights, saved under ``folder``."""
    if size != "base":
        return ENCODER
    shape = _BASE | ({"num_hidden_layers": 1, "intermediate_size": 64} if setup.small else {})
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(ENCODER, **shape)
    transformers.AutoModel.from_config(config, dtype=torch.float32).save_pretrained(folder / "encoder")
    transformers.AutoTokenizer.from_pretrained(ENCODER).save_pretrained(folder / "encoder")
    return str(folder / "encoder")
