"""What a run learns from and is scored on."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import ToSpanGraph
from sgtgeo.graph.transform import warn_of_unparsed
from sgtgeo.metrics.repeats import text_key
from sgtgeo.model.reach import warn_of_misses
from sgtgeo.model.scheme import Scheme, infer_scheme
from sgtgeo.training.examples import Example, PackedGraph
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)

# Below this, one entity is over a point of recall.
_FEW_DEV_ENTITIES = 100


@dataclass(frozen=True)
class TrainingData:
    """``dev`` may be empty."""

    examples: list[Example]
    dev: list[Example]
    scheme: Scheme

    @property
    def graphs(self) -> list[PackedGraph]:
        return [graph for example in self.examples for graph in example.graphs]


def prepare(
    texts: Texts, dev: Texts | None, builder: ToSpanGraph, *, labelled_share: float, holds_out: bool
) -> TrainingData:
    """Build the graphs.

    Args:
        labelled_share: The chance that an entity of ``texts`` has its label.
        holds_out: A part of ``texts`` becomes the dev data.
    """
    settings = builder.settings
    examples = _examples(texts, builder, settings.train_section_words, labelled_share)
    if not any(example.has_gold for example in examples):
        raise SgtgeoError("training data: no entity is whole words of one sentence. `sgtgeo inspect` gives the causes.")
    corpora, dev_examples = {texts.name: examples}, []
    if dev is not None:
        dev_examples = corpora[dev.name] = _examples(dev, builder, settings.section_words, 1.0)
    warn_of_unparsed(sum(graph.unparsed for example in examples + dev_examples for graph in example.graphs))
    if holds_out:
        examples, dev_examples = hold_out(examples, settings.holdout, settings.seed)
        logger.info("no dev data, so %d of %d texts are held out", len(dev_examples), len(examples + dev_examples))
    if 0 < (count := sum(example.entities for example in dev_examples)) < _FEW_DEV_ENTITIES:
        logger.warning(
            "dev data: only %d entities, so the dev scores, and the epoch, calibration and threshold that they choose, "
            "are unreliable. %s",
            *(count, "Give a larger --dev, or raise holdout" if holds_out else "Give a larger --dev"),
        )
    graphs = (graph for example in examples for graph in example.open_graphs())
    scheme = infer_scheme(graphs, texts.labels, max_width=settings.max_width, decoding=settings.decoding)
    for name, corpus in corpora.items():
        opened = ((example.document(), list(example.open_graphs())) for example in corpus)
        warn_of_misses(name, opened, scheme)
    return TrainingData(examples, dev_examples, scheme)


def _examples(texts: Texts, builder: ToSpanGraph, section_words: int | None, labelled_share: float) -> list[Example]:
    return [
        Example(
            document,
            (PackedGraph(graph, labelled_share) for graph in builder.sections(document, section_words)),
            text_key(document.text),
        )
        for document in texts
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
