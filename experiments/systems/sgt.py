"""sgtgeo itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sgtgeo
from experiments.corpora import Corpus
from sgtgeo import Document, Tagger
from sgtgeo.device import choose_device
from sgtgeo.model.storage import loading
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import Settings, make_settings
from sgtgeo.text import segment

_BATCH_TOKENS, _LEARNING_RATE = 768, 2e-3
_DOCUMENTS_FOR_EDGES = 50
# Most runs have dev data, many labels and no earlier model. For the others, a revision covers what is left unstated.
_OF_OTHER_DATA = (
    *("small_data", "swapped_copies", "subword_masking", "word_loss", "encoder_layers", "holdout", "folds"),
    *("unlabelled_words", "thresholds", "freeze_scorer", "keep_types", "span_convolution"),
)
_OF_THE_GRAPH = {
    *("node_features", "score_channels", "extra_edges", "max_twins"),
    *("layers", "heads", "max_distance", "bias_per_head", "pre_norm"),
}


def resolve(values: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Without those that have no effect, so that retuning them does not outdate the run.

    The batch and the rate are a CPU's on every device, unless ``batch_tokens`` is given as ``"null"``.
    """
    settings = make_settings({"batch_tokens": _BATCH_TOKENS, **values}, place)
    if settings.batch_tokens and not settings.learning_rate:
        settings = settings.model_copy(update={"learning_rate": _LEARNING_RATE})
    usual = Settings(preset=settings.preset)
    idle = {name for name in _OF_OTHER_DATA if getattr(settings, name) == getattr(usual, name)}
    idle |= _OF_THE_GRAPH if settings.graph == "none" else set()
    idle |= {"extra_edges"} if settings.node_features == "vectors" else set()
    return settings.model_dump(exclude=idle)


def train(corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    sgtgeo.train(
        corpus.read("train") if corpus.draw else corpus.splits["train"],
        dev=None if corpus.dictionary or corpus.draw else corpus.splits["dev"],
        unlabelled=corpus.bare_text() or None,
        partial=bool(corpus.draw and corpus.draw.halved),
        dictionary=corpus.dictionary,
        out=folder,
        settings=_stated(settings),
        trees=corpus.trees,
        resume=folder.exists() or any(folder.parent.glob(f"{folder.name}*.checkpoint")),
    )
    model = loading.load(folder)
    chosen, record = model.settings, model.training
    return {
        **chosen.model_dump(include={"graph", "context", "batch_tokens", "learning_rate", "encoder_learning_rate"}),
        "candidates": "gold trees" if corpus.trees else {"trees": "parser", "runs": "runs"}[chosen.candidates],
        "epochs": len(record["epochs"]),
        # The record's time includes that before a kill.
        "train_seconds": record["seconds"],
        **{name: record[name] for name in ("precision", "nodes", "edges")},
        "edges_a_word": _edges_a_word(model, corpus) if model.refine == "graph" else 0.0,
    }


def _stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Only those that differ from the preset's, since training does not adapt a stated value to the data.

    An arm with no graph is an ablation, so it does not get the vote in the graph's place.
    """
    usual = Settings(preset=settings["preset"]).model_dump(exclude={"preset", "encoder"})
    stated = {name: value for name, value in settings.items() if name not in usual or value != usual[name]}
    return {"refine": "none", **stated} if settings["graph"] == "none" else stated


def _edges_a_word(model: TrainedModel, corpus: Corpus) -> float:
    """Those that the graph layers ran on in tagging, after any pruning."""
    counts, documents = [], corpus.read("dev")[:_DOCUMENTS_FOR_EDGES]
    with model.network.refiner.register_forward_hook(lambda *call: counts.append(call[2].num_edges)):
        Tagger.on_device(model, choose_device(), corpus.trees).predict(documents)
    return round(sum(counts) / sum(segment(document).num_words for document in documents), 2)


def tag(folder: Path, corpus: Corpus, documents: Sequence[Document], refine: str | None = None) -> list[Document]:
    settings = {"refine": refine} if refine else {}
    return Tagger.from_pretrained(folder, settings=settings, trees=corpus.trees).predict(documents)
