"""sgtgeo itself."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sgtgeo
from experiments.corpora import Corpus
from sgtgeo import Document
from sgtgeo.settings import Settings, make_settings
from sgtgeo.text import segment

_BATCH_TOKENS, _LEARNING_RATE = 768, 2e-3
_DOCUMENTS_FOR_EDGES = 50
# Most runs have dev data and many labels. The others have a revision for what these do when they are not stated.
_OF_OTHER_DATA = ("small_data", "holdout", "unlabelled_words", "thresholds")
_OF_THE_GRAPH = {
    *("node_features", "score_channels", "twin_dropout", "from_vote"),
    *("layers", "heads", "max_distance", "bias_per_head", "pre_norm", "max_twins"),
}


def resolve(values: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Without those that have no effect, so that retuning them does not outdate the run.

    The batch and the rate are a CPU's on every device, unless ``batch_tokens`` is given as ``"null"``.
    """
    settings = make_settings({"batch_tokens": _BATCH_TOKENS, **values}, place)
    if settings.batch_tokens and not settings.learning_rate:
        settings = settings.model_copy(update={"learning_rate": _LEARNING_RATE})
    usual = Settings(preset=settings.preset)
    unstated = {name for name in _OF_OTHER_DATA if getattr(settings, name) == getattr(usual, name)}
    return settings.model_dump(exclude=unstated | (_OF_THE_GRAPH if settings.graph == "none" else set()))


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    tagger = sgtgeo.train(
        corpus.read("train") if corpus.draw else corpus.splits["train"],
        dev=None if corpus.dictionary or corpus.draw else corpus.splits["dev"],
        unlabelled=corpus.bare_text() or None,
        partial=bool(corpus.draw and corpus.draw.halved),
        dictionary=corpus.dictionary,
        out=folder,
        settings=settings,
        trees=corpus.trees,
        resume=folder.exists() or folder.with_name(f"{folder.name}.checkpoint").exists(),
    )
    stored = json.loads((folder / "sgtgeo.json").read_bytes())
    record = stored["training"]
    return {
        "context": stored["settings"]["context"],
        "candidates": "gold trees" if corpus.trees else {"trees": "parser", "runs": "runs"}[settings["candidates"]],
        "epochs": len(record["epochs"]),
        "batch_tokens": stored["settings"]["batch_tokens"],
        # The record's time includes that before a kill.
        "train_seconds": record["seconds"],
        **{name: record[name] for name in ("precision", "nodes", "edges")},
        "edges_a_word": _edges_a_word(tagger, corpus.read("dev")[:_DOCUMENTS_FOR_EDGES]),
    }


def _edges_a_word(tagger: sgtgeo.Tagger, documents: Sequence[Document]) -> float:
    """Those that the graph layers ran on in tagging, after any pruning."""
    counts = []
    with tagger._model.network.refiner.register_forward_hook(lambda *call: counts.append(call[2].num_edges)):
        tagger.predict(documents)
    return round(sum(counts) / sum(segment(document).num_words for document in documents), 2)


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document], refine: str | None = None) -> list[Document]:
    settings = {"refine": refine} if refine else {}
    return sgtgeo.Tagger.from_pretrained(folder, settings=settings, trees=corpus.trees).predict(documents)
