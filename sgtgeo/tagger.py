"""Text in, entities out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import tee
from os import PathLike
from pathlib import Path
from typing import Any
from zlib import crc32

import torch
from torch import Tensor

from sgtgeo.corpus.labelled import is_by_people
from sgtgeo.corpus.offsets import scorable
from sgtgeo.device import DeviceName, choose_device
from sgtgeo.document import Document, Entity, bare, number_groups
from sgtgeo.entities.patterns import Pattern, Patterns, patterns_of
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from sgtgeo.formats.corpus import iter_corpus
from sgtgeo.formats.dictionary import Entries, Entry, entries_of
from sgtgeo.formats.tables.frames import is_table
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.graph.edges import EdgeRules
from sgtgeo.graph.transform import CHARACTERS_A_TOKEN, TreePaths, node_targets, warn_of_unparsed
from sgtgeo.metrics import Report, score, warn_of_unknown_types
from sgtgeo.model.decoding import Decoder
from sgtgeo.model.first_passes import blank_pass, first_passes, whole_graph
from sgtgeo.model.inference import Finder, prepare_batches
from sgtgeo.model.known_names import KnownNames
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.loader import worker_count
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners.proposals import PLAUSIBLE_LOGIT
from sgtgeo.model.storage import loading, saving
from sgtgeo.model.trained import TrainedModel
from sgtgeo.settings import TAGGING_SETTINGS, Settings, check_thresholds, make_settings

Texts = str | Document | Iterable[str | Document]
Thresholds = float | Mapping[str, float] | None


class Tagger:
    """A trained model, ready for use. Get one from ``from_pretrained`` or ``sgtgeo.train``.

    Example::

        [document] = sgtgeo.Tagger.from_pretrained("demo-model").predict("Leila Bouzid left Marseille.")
    """

    def __init__(
        self, model: TrainedModel, builder: ToSpanGraph, names: Sequence[Entry] = (), patterns: Sequence[Pattern] = ()
    ) -> None:
        self._model = model
        self._builder = builder
        self._names = None
        if names or patterns:
            self._names = KnownNames(names, model.settings, model.label_space, model.subwords, patterns)

    @classmethod
    def from_pretrained(
        cls,
        model: str | PathLike[str],
        *,
        device: DeviceName = None,
        settings: Mapping[str, Any] | None = None,
        trees: TreePaths = (),
        names: Entries | None = None,
        patterns: Patterns | None = None,
    ) -> Tagger:
        """Load an sgtgeo model or a Hugging Face token classifier, from a folder or by its name on the Hub.

        Args:
            device: ``cpu``, ``cuda`` or ``cuda:N``. By default CUDA where there is one, else the CPU.
            settings: New values for settings that no weight depends on, such as ``threshold``.
            trees: Files of bracketed trees for the texts to come, under ``candidates=trees``.
            names: A file of names with their types, or rows of a type, a name and perhaps an id. They are marked
                wherever they stand, and their ids are linked to the model's mentions. They are not saved with it.
            patterns: Likewise a file, or pairs, of a type and a regular expression.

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
        precision, forms = changes.pop("precision", None), [] if patterns is None else patterns_of(patterns)
        trained = loading.load(model).with_settings(changes)
        place = choose_device("cpu") if precision == "int8" and not device else place
        return cls.on_device(trained, place, trees, entries, precision, forms)

    @classmethod
    def on_device(
        cls,
        model: TrainedModel,
        device: torch.device,
        trees: TreePaths,
        names: Sequence[Entry] = (),
        precision: str | None = None,
        patterns: Sequence[Pattern] = (),
    ) -> Tagger:
        """For a model that has just been loaded. ``precision`` is for this machine, and no part of the model."""
        bears_int8 = model.training.get("int8", {}).get("is_safe", False)
        model.network.to(device).encoder.use_precision(precision or model.settings.precision, bears_int8=bears_int8)
        model.network.refiner.use_settings(model.settings)
        reads_edges = model.network.refined_by(model.refine).refiner.reads_edges
        settings = model.settings if reads_edges else model.settings.without_edges()
        builder = ToSpanGraph(
            model.subwords, settings=settings, labels=model.label_space.labels, trees=trees, device=device
        )
        return cls(model, builder, names, patterns)

    @property
    def settings(self) -> Settings:
        """Those that the model was trained with, and any that were changed on loading."""
        return self._model.settings

    @property
    def labels(self) -> tuple[str, ...]:
        """The entity types of the model and of its ``names`` and ``patterns``, such as ``("PERSON", "PLACE")``."""
        own = self._model.label_space.labels
        return (*own, *sorted(self._names.labels - set(own))) if self._names else own

    @property
    def label_space(self) -> LabelSpace:
        """The model's own types, and which overlaps it allows."""
        return self._model.label_space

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
        network = model.network.refined_by(model.refine)
        asked = make_settings({"thresholds" if isinstance(threshold, Mapping) else "threshold": threshold}, "predict")
        check_thresholds(asked.thresholds, model.label_space.labels)
        thresholds = (
            dict.fromkeys(model.thresholds, asked.threshold)
            if asked.threshold
            else model.thresholds | (asked.thresholds or {})
        )
        find = Finder(network, Decoder(model.label_space, model.calibration, thresholds), attention)
        documents, to_tag = tee(_documents(texts))
        batches = prepare_batches(
            network,
            map(bare, to_tag),
            lambda document: builder.split(document, model.settings.section_words),
            lambda document: len(document.text) // CHARACTERS_A_TOKEN,
            0 if builder.runs_models else worker_count(network.encoder.device),
            builder.batch,
        )
        unparsed, own_thresholds = 0, model.thresholds
        for found, document in zip(find(batches), documents, strict=True):
            unparsed += found.unparsed
            yield self._tagged(document, found.entities, own_thresholds)
        warn_of_unparsed(unparsed)

    def graphs(self, texts: Texts) -> Iterator[SpanGraphData]:
        """Lazily, the first pass over each text as a PyG graph, on the CPU, for a model of your own to revise.

        The nodes are the candidates and every other span that could be decoded. They have ``logits``
        ``[num_nodes, num_labels]`` and ``x`` ``[num_nodes, channels]``, and ``y`` if people have labelled the document.
        The columns of ``logits`` and ``y`` are the model's own ``labels``.

        Example::

            [graph] = tagger.graphs("Ada left York.")
        """
        builder, (network, decoder) = self._builder, self._first_pass()
        rules = EdgeRules.of(self.settings)
        rules = rules if rules.graph in ("same", "nested") else rules._replace(graph="sparse")
        documents, to_score = tee(_documents(texts))
        sections = (builder.sections(d if is_by_people(d) else bare(d), self.settings.section_words) for d in to_score)
        scored = first_passes(network, sections, min(decoder.lowest_logit, PLAUSIBLE_LOGIT))
        for document, parts in zip(documents, scored, strict=True):
            graph = whole_graph(
                parts or [blank_pass(builder.compact(document), len(builder.labels), network.encoder.channels)], rules
            )
            graph.text_checksum = _checksum(document)
            if is_by_people(document):
                graph.y = node_targets(graph, document, len(builder.labels))
            yield graph

    def decode(self, document: str | Document, graph: SpanGraphData, logits: Tensor) -> Document:
        """The entities that ``[num_nodes, num_labels]`` logits give, for one of the ``graphs`` and its text.

        They are scaled and cut off as the first pass is, so ``graph.logits`` gives what ``refine=none`` does.

        Example::

            document = tagger.decode("Ada left York.", graph, graph.logits + my_correction(graph))
        """
        [document], (_, decoder) = _documents(document), self._first_pass()
        if not torch.equal(graph.text_checksum.cpu(), _checksum(document)):
            raise SgtgeoError("graph: it is not of this text. Give each document with its own graph, and not a Batch.")
        if logits.shape != (shape := (graph.num_nodes, len(decoder.thresholds))):
            raise SgtgeoError(
                f"logits: the shape is {list(logits.shape)}, and this graph's nodes and types need {list(shape)}."
            )
        if logits.isnan().any():
            raise SgtgeoError("logits: some are NaN, and would be taken for no entity. Check the model that gave them.")
        logits = logits.detach().cpu()
        rows, labels = (logits >= decoder.lowest_logit).nonzero().unbind(1)
        _, entities = decoder(graph.span_words.cpu()[rows], labels, logits[rows, labels], graph.word_offsets.cpu())
        return self._tagged(document, entities, decoder.thresholds)

    def _first_pass(self) -> tuple[SpanModel, Decoder]:
        model = self._model.unrefined()
        return model.network.refined_by(model.refine), Decoder(model.label_space, model.calibration, model.thresholds)

    def _tagged(self, document: Document, found: list[Entity], thresholds: Mapping[str, float]) -> Document:
        entities = self._names.beside(found, document, min(thresholds.values())) if self._names else found
        tagged = number_groups(replace(document, entities=entities, meta=copy(document.meta), label_source="model"))
        return self._names.link(tagged) if self._names and self._names.link else tagged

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
        if "date" not in self._model.training and self._model.is_token_classifier:
            name = self._model.settings.encoder
            raise SgtgeoError(f"{name}: a token classifier can't be saved as an sgtgeo model. Load it by that name.")
        saving.save(self._model, Path(folder).expanduser())


def _checksum(document: Document) -> Tensor:
    return torch.tensor([crc32(document.text.encode(errors="surrogatepass"))])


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
