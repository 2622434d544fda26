"""What a run learns from and is scored on."""

import logging
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.transform import warn_of_unparsed
from sgtgeo.model.coverage import warn_of_misses
from sgtgeo.model.label_space import LabelSpace, infer_label_space
from sgtgeo.settings import Settings
from sgtgeo.text import segment
from sgtgeo.training.examples import Example, PackedGraph
from sgtgeo.training.renaming import swapped_copies
from sgtgeo.training.schedule import small_passes
from sgtgeo.training.supervision import Supervision

logger = logging.getLogger(__name__)

# Below this, one entity is over a point of recall.
_FEW_DEV_ENTITIES = 100
_USUAL_HOLDOUT = 0.1
# Under small_data.
_MOST_COPIES = 19
_SECTIONS, _SHORTEST_SECTION, _SHORTEST_WITH_CONTEXT = 15, 100, 250
_LABELLED_TO_BARE = 0.15


@dataclass(frozen=True)
class TrainingData:
    """``dev`` may be empty.

    Attributes:
        examples: The training files' own.
        added: What is learnt beside them: copies, and bare text with guesses or matches.
        bare_tokens: Those of the bare text in ``added``.
        unscored: Types that the dev data has no true labels for.
    """

    examples: list[Example]
    added: list[Example]
    dev: list[Example]
    label_space: LabelSpace
    unscored: frozenset[str] = frozenset()
    bare_tokens: int = 0

    @property
    def graphs(self) -> list[PackedGraph]:
        """Those of one epoch."""
        return [graph for example in (*self.examples, *self.added) for graph in example.graphs]


def prepare(given: Supervision, builder: ToSpanGraph) -> TrainingData:
    """Build the graphs, and hold some out if there is no dev data and the labels allow it."""
    settings, (texts, shares) = builder.settings, given.main
    section_words = settings.train_section_words
    # A document is at least one step, and a few of them would make too few steps.
    if settings.small_data and settings.epochs is None and settings.batch_tokens is None:
        shortest = _SHORTEST_SECTION if settings.context == "none" else _SHORTEST_WITH_CONTEXT
        short = max(sum(segment(document, settings).num_words for document in texts) // _SECTIONS, shortest)
        section_words = min(section_words or short, short)
    examples = _examples(texts, builder, section_words, shares)
    if not any(example.has_gold for example in examples):
        raise SgtgeoError("training data: no entity is whole words of one sentence. `sgtgeo inspect` gives the causes.")
    corpora, dev = {texts.name: examples}, []
    if given.dev is not None:
        dev = corpora[given.dev.name] = _examples(given.dev, builder, settings.section_words, shares)
    warn_of_unparsed(sum(graph.unparsed for example in examples + dev for graph in example.graphs))
    if holds_out := _share_held_out(given, settings):
        examples, dev = hold_out(examples, holds_out, settings.seed)
        logger.info("no dev data, so %d of %d texts are held out", len(dev), len(examples + dev))
    if 0 < (count := sum(example.entities for example in dev)) < _FEW_DEV_ENTITIES:
        logger.warning(
            "dev data: only %d entities, so the dev scores, and the epoch, calibration and threshold that they choose, "
            "are unreliable. %s",
            *(count, "Give a larger --dev, or raise holdout" if holds_out else "Give a larger --dev"),
        )
    graphs = (graph for example in examples for graph in example.open_graphs())
    label_space = infer_label_space(graphs, builder.labels, max_width=settings.max_width, decoding=settings.decoding)
    for name, corpus in corpora.items():
        opened = ((example.document(), list(example.open_graphs())) for example in corpus)
        warn_of_misses(name, opened, label_space)

    added = []
    if settings.small_data and settings.epochs is None and settings.candidates == "runs":
        # A copy of a part of a text would have the other parts too, without their entities.
        whole = [example.document() for example in examples if example.text_key == example.document_key]
        copies = min(small_passes(sum(example.tokens for example in examples)) - 1, _MOST_COPIES)
        added = _examples(swapped_copies(whole, copies, settings.seed), builder, section_words, shares)
    unmarked = given.kept_types.union(set(given.labels) - set(shares))
    data = TrainingData(examples, added, dev, label_space, unmarked.difference(given.dev.labels if given.dev else ()))
    if given.matches:
        matches, shares = given.matches
        data = _with_bare_text(data, _examples(matches, builder, settings.train_section_words, shares))
    return data


def with_guesses(data: TrainingData, guessed: Sequence[Document], builder: ToSpanGraph) -> TrainingData:
    """Also with those documents, and with a copy of each in which the guessed names have changed places."""
    settings = builder.settings
    documents = chain(guessed, swapped_copies(guessed, int(settings.candidates == "runs"), settings.seed))
    # A type that the first model never finds is not known to be absent.
    shares = {entity.label: 1.0 for document in guessed for entity in document.entities}
    return _with_bare_text(data, _examples(documents, builder, settings.train_section_words, shares))


def _with_bare_text(data: TrainingData, bare: list[Example]) -> TrainingData:
    """People's labels are repeated, so that they keep their weight."""
    labelled, tokens = data.examples + data.added, sum(example.tokens for example in bare)
    times = math.ceil(_LABELLED_TO_BARE * tokens / sum(example.tokens for example in labelled))
    return replace(data, added=data.added + labelled * (times - 1) + bare, bare_tokens=tokens)


def _share_held_out(given: Supervision, settings: Settings) -> float:
    if given.dev is not None or given.kind != "full":
        return 0.0
    if settings.holdout is None and settings.small_data:
        logger.info(
            "the labels are few, so all are trained on and there are no dev scores. `sgtgeo evaluate` gives some"
        )
        return 0.0
    return _USUAL_HOLDOUT if settings.holdout is None else settings.holdout


def _examples(
    documents: Iterable[Document], builder: ToSpanGraph, section_words: int | None, shares: Mapping[str, float]
) -> list[Example]:
    by_label = tuple(shares.get(label, 0.0) for label in builder.labels)
    return [
        Example(
            document,
            (PackedGraph(graph, by_label) for graph in builder.sections(document, section_words)),
            text_key(document.text),
        )
        for document in documents
    ]


def hold_out(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Split into training and dev, with entities in both and no text in both. Too few texts are split by section."""
    texts = list({example.text_key: example for example in examples}.values())
    if sum(example.has_gold for example in texts) * share < 1:
        examples = texts = [part for example in texts if example.graphs for part in _parts(example)]
    order = random.Random(seed).sample(texts, len(texts))
    labelled = [example for example in order if example.has_gold]
    blank = [example for example in order if not example.has_gold]
    if len(labelled) < 2:
        raise SgtgeoError(
            "training data: only one text has entities, so none can be held out. Add more, or pass --dev."
        )
    count = min(max(round(len(labelled) * share), 1), len(labelled) - 1)
    held = {example.text_key for example in (*labelled[:count], *blank[: round(len(blank) * share)])}
    return [e for e in examples if e.text_key not in held], [e for e in examples if e.text_key in held]


def _parts(example: Example) -> list[Example]:
    """One for each section. An entity goes to the section that it starts in, or else the one before it."""
    document = example.document()
    cuts = [int(graph.word_offsets[0, 0]) for graph in example.open_graphs()][1:]
    owners = np.searchsorted(cuts, [entity.start for entity in document.entities], side="right").tolist()
    entities: list[list[Entity]] = [[] for _ in example.graphs]
    for entity, owner in zip(document.entities, owners, strict=True):
        entities[owner].append(entity)
    return [
        Example(Document(document.text, own), [graph], example.text_key + b"%d" % number)
        for number, (own, graph) in enumerate(zip(entities, example.graphs, strict=True))
    ]
