"""sgtgeo itself."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sgtgeo
from experiments.corpora import Corpus
from sgtgeo import Document
from sgtgeo.settings import make_settings


def resolve(values: Mapping[str, Any], place: str) -> dict[str, Any]:
    return make_settings(values, place).model_dump()


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    sgtgeo.train(
        corpus.splits["train"],
        dev=None if corpus.dictionary else corpus.splits["dev"],
        dictionary=corpus.dictionary,
        out=folder,
        settings=settings,
        trees=corpus.trees,
        resume=folder.with_name(f"{folder.name}.checkpoint").exists(),
    )
    stored = json.loads((folder / "sgtgeo.json").read_bytes())
    record = stored["training"]
    return {
        "context": stored["settings"]["context"],
        "candidates": "gold trees" if corpus.trees else {"trees": "parser", "runs": "runs"}[settings["candidates"]],
        "epochs": len(record["epochs"]),
        # The record's time includes that before a kill.
        "train_seconds": record["seconds"],
        **{name: record[name] for name in ("precision", "nodes", "edges")},
    }


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    return sgtgeo.Tagger.from_pretrained(folder, trees=corpus.trees).predict(documents)
