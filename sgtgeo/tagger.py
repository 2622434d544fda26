"""Text in, entities out."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import tee
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from sgtgeo.device import choose_device
from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from sgtgeo.formats.tables import is_table
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.graph.transform import TreePaths, warn_of_unparsed
from sgtgeo.metrics import Report, score
from sgtgeo.model.encoder import int8
from sgtgeo.model.inference import BATCH_TOKENS, by_token_count, find_entities
from sgtgeo.model.storage import loading, saving
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import TAGGING_SETTINGS, make_settings

logger = logging.getLogger(__name__)


class Tagger:
    """A trained model, ready for use. Get one from ``from_pretrained`` or ``sgtgeo.train``."""

    def __init__(self, model: TrainedModel, builder: ToSpanGraph) -> None:
        self._model = model
        self._builder = builder

    @classmethod
    def from_pretrained(
        cls,
        model: str | PathLike[str],
        *,
        device: str | torch.device | None = None,
        settings: Mapping[str, Any] | None = None,
        trees: TreePaths = (),
    ) -> Tagger:
        """Load a model folder, or a Hugging Face Hub repository that holds one.

        Args:
            device: By default CUDA where there is one, else the CPU.
            settings: New values for settings that no weight depends on, such as ``threshold``.
            trees: Files of bracketed trees for the texts to come, under ``candidates=trees``.
        """
        changes = dict(settings or {})
        make_settings(changes)
        if fixed := [name for name in changes if name not in TAGGING_SETTINGS]:
            raise SgtgeoError(
                f"settings: {fixed[0]} is fixed by training. For tagging there are: {', '.join(TAGGING_SETTINGS)}."
            )
        place = choose_device(device)
        trained = loading.load(model)
        chosen = make_settings(trained.settings.model_dump() | changes)
        precision = trained.network.to(place).encoder.working_precision(chosen.precision)
        if precision == "int8":
            int8.quantize(trained.network.encoder.transformer)
        nested = trained.scheme.nested if chosen.decoding == "auto" else chosen.decoding == "nested"
        trained = replace(
            trained,
            settings=chosen.model_copy(update={"precision": precision}),
            scheme=replace(trained.scheme, nested=nested),
            threshold=chosen.threshold or trained.threshold,
        )
        return cls(trained, ToSpanGraph(trained.subwords, settings=chosen, trees=trees, device=place))

    @property
    def labels(self) -> tuple[str, ...]:
        """The entity types that the model knows."""
        return self._model.scheme.labels

    def predict(self, texts: str | Document | Iterable[str | Document], *, attention: bool = False) -> list[Document]:
        """One new ``Document`` for each input, in order. A single text gives a list of one.

        A document keeps its id and other fields; its entities are replaced, and are never looked at.

        Args:
            attention: Fill in ``Entity.attention``. It stays empty for a span that is not a graph node,
                and under the variants ``full`` and ``none``.
        """
        return list(self.stream(texts, attention=attention))

    def stream(
        self, texts: str | Document | Iterable[str | Document], *, attention: bool = False
    ) -> Iterator[Document]:
        """``predict``, a batch at a time, so that memory does not grow with the number of texts."""
        model = self._model
        found: list[Entity] = []
        unparsed = 0
        for batch in by_token_count(self._work(texts), BATCH_TOKENS):
            graphs = [item for item in batch if isinstance(item, SpanGraphData)]
            unparsed += sum(int(graph.sentence_unparsed.sum()) for graph in graphs)
            results = iter(
                find_entities(
                    model.network,
                    model.scheme,
                    graphs,
                    calibration=model.calibration,
                    threshold=model.threshold,
                    precision=model.settings.precision,
                    attention=attention,
                )
            )
            for item in batch:
                if isinstance(item, Document):
                    yield replace(item, entities=found, meta=dict(item.meta))
                    found = []
                else:
                    found += next(results)
        warn_of_unparsed(unparsed)

    def evaluate(self, documents: Document | Iterable[Document]) -> Report:
        """Tag the documents, and score the result against their own entities."""
        gold, texts = tee(_documents(documents))
        return self._score(gold, self.stream(texts))

    def _score(self, gold: Iterable[Document], predicted: Iterable[Document]) -> Report:
        report = score(gold, predicted, seen=self._model.seen)
        if unknown := [label for label in report.by_type if label not in self.labels]:
            logger.warning("types that the model was not trained on count as misses: %s", ", ".join(unknown))
        return report

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Write a model folder, whole or not at all."""
        saving.save(self._model, Path(folder).expanduser())

    def _work(self, texts: str | Document | Iterable[str | Document]) -> Iterator[tuple[SpanGraphData | Document, int]]:
        """Each document's sections and then the document itself, to mark its end; each with its cost."""
        for document in _documents(texts):
            for graph in self._builder.sections(document, self._model.settings.section_words):
                yield graph, len(graph.token_ids)
            yield document, 1


def _documents(texts: Any) -> Iterator[Document]:
    if is_table(texts):
        texts = read(texts)
    elif isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        texts = [texts]
    for index, text in enumerate(texts):
        if not isinstance(text, str | Document):
            raise SgtgeoError(
                f"input {index} is a {type(text).__name__}. Give strings or Documents; sgtgeo.read reads a file."
            )
        yield Document(text) if isinstance(text, str) else text
