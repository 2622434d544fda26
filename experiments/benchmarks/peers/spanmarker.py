"""SpanMarker, which needs transformers 4 and so runs in the environment that ``SPANMARKER_PYTHON`` names."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import PositiveInt

from experiments.benchmarks.peers import common
from experiments.corpora import Corpus
from sgtgeo import Document, Entity, SgtgeoError
from sgtgeo.device import choose_device
from sgtgeo.document import Range
from sgtgeo.text import segment

# Otherwise glibc returns each step's attention matrices, and a quarter of training goes to page faults.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


class Settings(common.PeerSettings):
    """The three lengths are SpanMarker's own. It pads every input to ``model_max_length + 2 * marker_max_length``."""

    entity_max_length: PositiveInt = 8
    model_max_length: PositiveInt = 256
    marker_max_length: PositiveInt = 128


resolve = Settings.resolve


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Keeps the last epoch, so the number of epochs is what a study chooses on dev."""
    documents = corpus.read("train")
    names, tokens, tags = common.tag_names(documents), [], []
    for document in documents:
        entities = common.outermost(document.entities)
        for words in _sentences(document):
            tokens.append([document.text[start:end] for start, end in words])
            tags.append([names.index(name) for name in common.bio_tags(words, entities)])
    _call(
        "train",
        folder=str(folder),
        encoder=settings["encoder"],
        labels=names,
        lengths={name: value for name, value in settings.items() if name.endswith("_max_length")},
        arguments=common.trainer_arguments(settings),
        tokens=tokens,
        tags=tags,
    )
    precision = "bf16" if common.trains_in_bfloat16() else "fp32"
    return {"context": "sentence", "epochs": settings["epochs"], "precision": precision}


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    sentences = [(index, words) for index, document in enumerate(documents) for words in _sentences(document)]
    tokens = [[documents[index].text[start:end] for start, end in words] for index, words in sentences]
    result = _call("tag", folder=str(folder), tokens=tokens, batch_size=4, device=str(choose_device()))
    found: list[list[Entity]] = [[] for _ in documents]
    for (index, words), spans in zip(sentences, result, strict=True):
        found[index] += [Entity(words[a][0], words[b - 1][1], label, score=score) for a, b, label, score in spans]
    return [replace(d, entities=own, label_source="model") for d, own in zip(documents, found, strict=True)]


def _sentences(document: Document) -> list[list[Range]]:
    text = segment(document)
    words = list(zip(text.starts.tolist(), text.ends.tolist(), strict=True))
    return [words[first:stop] for first, stop in pairwise(text.bounds.tolist())]


def find_python() -> str:
    if not (python := os.environ.get("SPANMARKER_PYTHON")):
        raise SgtgeoError("SpanMarker has an environment of its own. Set SPANMARKER_PYTHON; see docs/experiments.md.")
    return python


def _call(command: str, **arguments: Any) -> Any:
    python = find_python()
    with TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange.json")
        exchange.write_text(json.dumps(arguments))
        script = Path(__file__).with_name("spanmarker_process.py")
        environment = os.environ | (_KEEP_FREED_MEMORY if command == "train" else {})
        done = subprocess.run([python, script, command, exchange], stdout=2, env=environment)
        if done.returncode:
            raise SgtgeoError(f"SpanMarker's process ended with status {done.returncode}.")
        return json.loads(exchange.read_text())
