"""Text in, entities out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import tee
from os import PathLike
from pathlib import Path
from typing import Any

from sgtgeo.corpus.offsets import scorable
from sgtgeo.device import DeviceName, choose_device
from sgtgeo.document import Document, bare
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from sgtgeo.formats.corpus import iter_corpus
from sgtgeo.formats.dictionary import Entries, Entry, entries_of
from sgtgeo.formats.tables.frames import is_table
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.transform import TreePaths, warn_of_unparsed
from sgtgeo.metrics import Report, score, warn_of_unknown_types
from sgtgeo.model.inference import Finder, prepare_batches
from sgtgeo.model.known_names import KnownNames
from sgtgeo.model.loader import worker_count
from sgtgeo.model.storage import loading, saving
from sgtgeo.model.trained import TrainedModel, fitted
from sgtgeo.settings import TAGGING_SETTINGS, check_thresholds, make_settings

Texts = str | Document | Iterable[str | Document]
Thresholds = float | Mapping[str, float] | None

_CHARACTERS_A_TOKEN = 5


class Tagger:
    """A trained model, ready for use. Get one from ``from_pretrained`` or ``sgtgeo.train``.

    Example::

        [document] = sgtgeo.Tagger.from_pretrained("demo-model").predict("Leila Bouzid left Marseille.")
    """

    def __init__(self, model: TrainedModel, builder: ToSpanGraph, names: Sequence[Entry] = ()) -> None:
        self._model = model
        self._builder = builder
        self._names = KnownNames(names, model.settings, model.label_space) if names else None

    @classmethod
    def from_pretrained(
        cls,
        model: str | PathLike[str],
        *,
        device: DeviceName = None,
        settings: Mapping[str, Any] | None = None,
        trees: TreePaths = (),
        names: Entries | None = None,
    ) -> Tagger:
        """Load an sgtgeo model or a Hugging Face token classifier, from a folder or by its name on the Hub.

        Args:
            device: ``cpu``, ``cuda`` or ``cuda:N``. By default CUDA where there is one, else the CPU.
            settings: New values for settings that no weight depends on, such as ``threshold``.
            trees: Files of bracketed trees for the texts to come, under ``candidates=trees``.
            names: A file of names with their types, or rows of a type, a name and perhaps an id. They are marked
                wherever they stand, and are not saved with the model.

        Example::

            tagger = sgtgeo.Tagger.from_pretrained("model", device="cpu", settings={"threshold": 0.8})
        """
        asked = make_settings(settings or {})
        changes = {name: getattr(asked, name) for name in sorted(asked.model_fields_set)}
        if fixed := [name for name in (settings or {}) if name.partition(".")[0] not in TAGGING_SETTINGS]:
            raise SgtgeoError(
                f"settings: {fixed[0]} is fixed by training. For tagging there are: {', '.join(TAGGING_SETTINGS)}."
            )
        place, entries = choose_device(device), [] if names is None else entries_of(names, "names")
        stored = loading.load(model)
        if asked.thresholds:
            changes["thresholds"] = (stored.settings.thresholds or {}) | asked.thresholds
        chosen = make_settings(stored.settings.model_dump() | changes)
        check_thresholds(chosen.thresholds, stored.label_space.labels)
        if chosen.precision == "int8" and not device:
            place = choose_device("cpu")
        stored.network.to(place).encoder.use_precision(chosen.precision)
        # The precision is chosen for this machine, and is no part of the model.
        chosen = chosen.model_copy(update={"precision": stored.settings.precision})
        nested = stored.label_space.nested if chosen.decoding == "auto" else chosen.decoding == "nested"
        # The card finds a changed threshold by itself, and a limit changes no entity.
        changed = {name for name in changes if getattr(chosen, name) != getattr(stored.settings, name)}
        changed -= {
            "threshold",
            "max_edges",
            "matching",
            *(["decoding"] if nested == stored.label_space.nested else []),
        }
        changed -= {"refine"} if chosen.way_to_refine == stored.settings.way_to_refine else set()
        calibration, threshold = stored.calibration, chosen.threshold or stored.threshold
        if "refine" in changed:
            calibration, threshold = fitted(stored.training, chosen)
        changed |= set(stored.training.get("changed_since", ()))
        trained = replace(
            stored,
            settings=chosen,
            label_space=replace(stored.label_space, nested=nested),
            calibration=calibration,
            threshold=threshold,
            training=stored.training | ({"changed_since": sorted(changed)} if changed else {}),
        )
        # Only the graph layers read edges.
        needed = chosen if chosen.way_to_refine == "graph" else chosen.model_copy(update={"graph": "none"})
        return cls(trained, ToSpanGraph(trained.subwords, settings=needed, trees=trees, device=place), entries)

    @property
    def labels(self) -> tuple[str, ...]:
        """The entity types of the model and of its ``names``, such as ``("PERSON", "PLACE")``."""
        own = self._model.label_space.labels
        return (*own, *sorted(self._names.labels - set(own))) if self._names else own

    @property
    def threshold(self) -> float:
        """The lowest score of an entity that is returned, unless the setting ``thresholds`` has one for its type."""
        return self._model.threshold

    @property
    def thresholds(self) -> dict[str, float]:
        """The lowest score of an entity that is returned, for each of the model's types."""
        return self._model.thresholds

    def predict(self, texts: Texts, *, attention: bool = False, threshold: Thresholds = None) -> list[Document]:
        """One new ``Document`` for each input, in order. A single text gives a list of one.

        A document keeps its id and other fields; its entities are replaced, and are never looked at.

        Args:
            attention: Fill in ``Entity.attention``. It stays empty for a span that is not a graph node,
                under the variant ``full``, and where no graph layers run.
            threshold: For this call, in place of the model's: one for all types, or some by type.

        Example::

            first, second = tagger.predict(["Ada left York.", "Nobody came."])
        """
        return list(self.stream(texts, attention=attention, threshold=threshold))

    def stream(self, texts: Texts, *, attention: bool = False, threshold: Thresholds = None) -> Iterator[Document]:
        """``predict``, a batch at a time, so that memory does not grow with the number of texts.

        Example::

            sgtgeo.write(tagger.stream(sgtgeo.read("notes/", text_only=True)), "tagged.jsonl")
        """
        model, builder = self._model, self._builder
        network = model.network.refined_by(model.settings.way_to_refine)
        asked = make_settings({"thresholds" if isinstance(threshold, Mapping) else "threshold": threshold}, "predict")
        check_thresholds(asked.thresholds, model.label_space.labels)
        by_type = None if asked.threshold else (model.settings.thresholds or {}) | (asked.thresholds or {})
        find = Finder(
            network, model.label_space, model.calibration, asked.threshold or model.threshold, attention, by_type
        )
        documents, to_tag = tee(_documents(texts))
        batches = prepare_batches(
            network,
            map(bare, to_tag),
            lambda document: builder.sections(document, model.settings.section_words),
            lambda document: len(document.text) // _CHARACTERS_A_TOKEN,
            0 if builder.runs_models else worker_count(network.encoder.device),
        )
        unparsed, lowest = 0, min([model.threshold, *(model.settings.thresholds or {}).values()])
        for found, document in zip(find(batches), documents, strict=True):
            unparsed += found.unparsed
            entities = self._names.beside(found.entities, document, lowest) if self._names else found.entities
            yield replace(document, entities=entities, meta=copy(document.meta), label_source="model")
        warn_of_unparsed(unparsed)

    def evaluate(self, documents: Any, *, seen: Any = None) -> Report:
        """Tag the documents, and score the result against their own entities. Only people's labels count.

        Args:
            documents: Documents or paths, or anything that ``sgtgeo.read`` takes.
            seen: The training data, likewise, for the scores on mentions that it has and on the others.

        Example::

            tagger.evaluate("test.jsonl", seen="train.jsonl").by_seen["unseen"].f1
        """
        mentions = None if seen is None else {e.text for document in iter_corpus(seen) for e in document.entities}
        gold = scorable("the data to score", iter_corpus(documents))
        report = score(gold, self.stream(gold), seen=mentions)
        warn_of_unknown_types(report, self.labels)
        return report

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Write a model folder, whole or not at all. A model that is there is replaced, with its card.

        Example::

            sgtgeo.Tagger.from_pretrained("model", settings={"threshold": 0.8}).save_pretrained("strict-model")
        """
        if self._model.is_token_classifier:
            name = self._model.settings.encoder
            raise SgtgeoError(f"{name}: a token classifier can't be saved as an sgtgeo model. Load it by that name.")
        saving.save(self._model, Path(folder).expanduser())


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
