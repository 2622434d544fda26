"""The third stage of a training: the labellers' targets, as graphs."""

from __future__ import annotations

import logging
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.tagger_subwords import TaggerSubwords
from sgtgeo.graph.transform import TreePaths, warn_of_unparsed
from sgtgeo.model.coverage import warn_of_misses
from sgtgeo.model.label_space import LabelSpace, Layers, infer_label_space, layers_of
from sgtgeo.settings import check_thresholds
from sgtgeo.tagger import Tagger
from sgtgeo.training.corpus import FEW_DEV_ENTITIES, Corpus
from sgtgeo.training.engine.batches import PackedGraph
from sgtgeo.training.engine.processes import Process, on_main_process
from sgtgeo.training.examples import Example, graphs_of, repeats_beside
from sgtgeo.training.fine_tuning import Initial
from sgtgeo.training.labellers import LABELLERS, Targets
from sgtgeo.training.labellers.teacher import taught
from sgtgeo.training.model_plan import Plan
from sgtgeo.training.splits import split_dev, split_taught

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    """One labeller's targets, and an example for each of their documents."""

    targets: Targets
    examples: list[Example]


@dataclass(frozen=True)
class TrainingData:
    """What a scorer learns from and is scored on.

    Attributes:
        corpus: Without the text that is held out, which is its ``dev``.
        builder: It makes the graphs, and has the plan's settings.
        dev: It may be empty.
        types_of_head: Those that stay with the head of the token classifier of ``--init``.
    """

    corpus: Corpus
    builder: ToSpanGraph
    label_space: LabelSpace
    sources: list[Source]
    dev: list[Example]
    types_of_head: Container[str] = ()

    @property
    def examples(self) -> list[Example]:
        """Those of the training files, without copies or added bare text."""
        return [example for targets, own in self.sources if not targets.is_bare_text for example in own]

    @property
    def unscored(self) -> set[str]:
        """The types of which the held-out labels say nothing, so that no score can count them."""
        marked = set() if self.corpus.is_dev_taught else self.corpus.marked_types
        return set(self.label_space.labels) - marked - self.corpus.dev.types

    def epoch(self) -> list[PackedGraph]:
        """All that one epoch reads: the examples, their augmented copies, and any labelled bare text."""
        labelled, bare = list[PackedGraph](), list[PackedGraph]()
        for targets, examples in self.sources:
            copies = targets.augment([example.document() for example in examples]) if targets.augment else ()
            (bare if targets.is_bare_text else labelled).extend(
                graphs_of([*examples, *_examples(copies, targets, self.builder)])
            )
        return labelled * repeats_beside(*(sum(graph.tokens for graph in part) for part in (labelled, bare))) + bare

    def without(self, keys: Container[bytes]) -> TrainingData:
        """For a fold: without the texts of those ``text_key``, and without dev data."""
        sources = [Source(targets, [e for e in examples if e.key not in keys]) for targets, examples in self.sources]
        return replace(self, sources=sources, dev=[])


def label(
    corpus: Corpus, plan: Plan, initial: Initial | None, teacher: Tagger | None, trees: TreePaths, process: Process
) -> TrainingData:
    """Hold out dev data, run each labeller and the teacher, and build the graphs."""
    settings = plan.settings
    corpus = split_dev(corpus, settings)
    labelled = [targets for labeller in LABELLERS if (targets := labeller(corpus, settings))]
    kept = initial.model.label_space if initial and settings.keep_types else None
    layers = () if settings.decoding == "flat" else _layers(labelled, kept, teacher.label_space if teacher else None)
    # A model's output differs a little between devices, and all processes must have the same.
    if teacher:
        # In a self-training under --init, the earlier model knows its own types better than the first model does.
        types = corpus.marked_types | corpus.pseudo.types if plan.teacher else teacher.labels
        labelled.append(on_main_process(process, lambda: taught(teacher, corpus, types, settings)))
        if not (labelled[-1].shares or plan.teacher):
            raise SgtgeoError(
                "--teacher: it finds no entity in the bare text. Check the model and the text's language."
            )
    if corpus.holds_out_taught_text:
        learnt, held = split_taught(labelled[-1].documents, settings)
        labelled[-1] = replace(labelled[-1], documents=learnt)
        corpus = replace(corpus, dev=held, is_dev_taught=bool(held))
    keeps_head = isinstance(plan.subwords, TaggerSubwords) and not settings.freeze_scorer
    of_head = initial.types_left_to_head(labelled, settings) if initial and keeps_head else ()
    if initial:
        labelled = on_main_process(process, lambda: initial.keeping_types(labelled, corpus, settings, layers))
    labels = initial.labels(labelled, settings) if initial else sorted({label for t in labelled for label in t.shares})
    check_thresholds(settings.thresholds, labels)
    # Only a graph on span vectors is trained together with the scorer.
    of_graphs = settings if settings.node_features == "vectors" else settings.without_edges()
    builder = ToSpanGraph(plan.subwords, settings=of_graphs, labels=labels, trees=trees, device=process.device)
    sources = [Source(targets, _examples(targets.documents, targets, builder)) for targets in labelled]
    dev = [Example(document, builder, settings.section_words, {}) for document in corpus.dev]
    examples = [example for targets, own in sources if not targets.is_bare_text for example in own]
    if not any(graph.gold for graph in graphs_of(examples)):
        raise SgtgeoError("training data: no entity is whole words of one sentence. `sgtgeo inspect` gives the causes.")
    spaces = (
        infer_label_space(
            map(PackedGraph.open, graphs_of(own)),
            labels,
            max_width=settings.max_width,
            decoding=settings.decoding,
            layers=layers,
        )
        for _, own in sources
    )
    label_space = reduce(LabelSpace.joined, spaces)
    if initial:
        label_space = initial.widened(label_space, settings, keeps_head)
    data = TrainingData(corpus, builder, label_space, sources, dev, of_head)
    if lost := sorted({*(teacher.labels if teacher else ()), *corpus.pseudo.types} - set(labels)):
        logger.warning("types that the model will not know, for lack of sure mentions: %s", ", ".join(lost))
    _warn(data, has_folds=bool(settings.folds or settings.freeze_scorer))
    return data


def _layers(labelled: list[Targets], *models: LabelSpace | None) -> Layers:
    """The labellers' types are all the user's own, so they count as labelled together."""
    own = {label for targets in labelled for label in targets.shares}
    return layers_of([own, *(layer for model in models if model for layer in model.layers or (model.labels,))])


def _examples(documents: Iterable[Document], targets: Targets, builder: ToSpanGraph) -> list[Example]:
    words = builder.settings.train_section_words
    return [Example(document, builder, words, targets.shares, targets.weight) for document in documents]


def _warn(data: TrainingData, has_folds: bool) -> None:
    corpus = data.corpus
    for one, other in combinations(data.label_space.labels, 2):
        if one.casefold().strip(".") == other.casefold().strip("."):
            logger.warning("%r and %r are learnt as two types. --rename-type joins them", one, other)
    if corpus.is_dev_taught:
        logger.info(
            "%d texts with the teacher's labels are held out. Scores on them show only agreement with it",
            len(corpus.dev),
        )
    elif corpus.is_dev_held_out:
        logger.info("no dev data, so %d of %d texts are held out", len(corpus.dev), len(corpus.dev) + len(corpus.gold))
    warn_of_unparsed(sum(graph.unparsed for graph in graphs_of(data.examples + data.dev)))
    for name, examples in (("training data", data.examples), ("dev data", data.dev)):
        warn_of_misses(name, ((e.document(), list(e.open_graphs())) for e in examples), data.label_space)
    if 0 < corpus.dev.entities < FEW_DEV_ENTITIES and not (has_folds or corpus.is_dev_taught):
        logger.warning(
            "dev data: only %d entities, so the dev scores, and the epoch, calibration and threshold that they choose, "
            "are unreliable. Give a larger --dev, or set folds=3",
            corpus.dev.entities,
        )
