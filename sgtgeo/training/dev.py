"""Dev data: holding it out, and scoring a model on it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import SpanGraphData
from sgtgeo.metrics import Report, score
from sgtgeo.model.inference import BATCH_TOKENS, by_token_count, find_entities
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings

_THRESHOLDS = [step / 20 for step in range(2, 19)]
_USUAL_THRESHOLD = 0.5
# F1 is often flat across thresholds, and then its highest point is noise that does not hold on other data.
_MIN_F1_GAIN = 0.005


@dataclass(frozen=True)
class Example:
    """A document, or a part of one with only that part's entities, and its graphs."""

    document: Document
    graphs: list[SpanGraphData]

    @property
    def has_gold(self) -> bool:
        """Whether any of its entities can be trained on."""
        return any(len(graph.gold_label) for graph in self.graphs)


def hold_out(examples: Sequence[Example], settings: Settings) -> tuple[list[Example], list[Example]]:
    """Split into training and dev, with entities in both. Too few documents are split by section."""
    if sum(example.has_gold for example in examples) * settings.holdout < 1:
        examples = [part for example in examples if example.graphs for part in _parts(example)]
    order = random.Random(settings.seed).sample(range(len(examples)), len(examples))
    labelled = [index for index in order if examples[index].has_gold]
    blank = [index for index in order if not examples[index].has_gold]
    if len(labelled) < 2:
        raise SgtgeoError(
            "training data: only one document has entities, so none can be held out. Add more, or pass --dev."
        )
    count = min(max(round(len(labelled) * settings.holdout), 1), len(labelled) - 1)
    held = {*labelled[:count], *blank[: round(len(blank) * settings.holdout)]}
    return [e for index, e in enumerate(examples) if index not in held], [examples[index] for index in sorted(held)]


def _parts(example: Example) -> list[Example]:
    """One for each section. An entity goes to the section that it starts in, or else the one before it."""
    document = example.document
    cuts = [int(graph.word_offsets[0, 0]) for graph in example.graphs[1:]]
    owners = np.searchsorted(cuts, [entity.start for entity in document.entities], side="right").tolist()
    entities: list[list[Entity]] = [[] for _ in example.graphs]
    for entity, owner in zip(document.entities, owners, strict=True):
        entities[owner].append(entity)
    return [Example(Document(document.text, own), [graph]) for own, graph in zip(entities, example.graphs, strict=True)]


def score_dev(
    model: SpanModel, scheme: Scheme, examples: Sequence[Example], settings: Settings, accelerator: Accelerator
) -> tuple[Report, float]:
    """The scores and their threshold: ``settings.threshold``, or else a fitted one. Each process tags a share."""
    lowest = settings.threshold or min(_THRESHOLDS)
    work = (((i, graph), len(graph.token_ids)) for i, example in enumerate(examples) for graph in example.graphs)
    tagged: list[tuple[int, list[Entity]]] = []
    for batch in list(by_token_count(work, BATCH_TOKENS))[accelerator.process_index :: accelerator.num_processes]:
        owners, graphs = zip(*batch, strict=True)
        results = find_entities(model, scheme, graphs, threshold=lowest, precision=settings.precision)
        tagged += zip(owners, results, strict=True)
    found: list[list[Entity]] = [[] for _ in examples]
    for owner, entities in gather_object(tagged):
        found[owner] += entities

    gold = [example.document for example in examples]
    best = settings.threshold or fit_threshold(gold, found)
    predicted = (
        replace(document, entities=[e for e in entities if (e.score or 0.0) >= best])
        for document, entities in zip(gold, found, strict=True)
    )
    return score(gold, predicted), best


def fit_threshold(gold: Sequence[Document], found: Sequence[Sequence[Entity]]) -> float:
    """The threshold with the best F1, if that is clearly better than the usual one's.

    Decoding goes down the scores, so a higher threshold only cuts ``found``, its result at the lowest, short.
    """
    scored = [
        (entity.score, entity.key in keys)
        for entities, keys in zip(found, ({e.key for e in document.entities} for document in gold), strict=True)
        for entity in entities
    ]
    scores, correct = np.array(scored, dtype=float).reshape(-1, 2).T
    num_gold = sum(len(document.entities) for document in gold)
    f1 = {t: 2 * correct[scores >= t].sum() / (num_gold + (scores >= t).sum()) for t in _THRESHOLDS}
    best = max(_THRESHOLDS, key=lambda t: (f1[t], -abs(t - _USUAL_THRESHOLD)))
    return best if f1[best] - f1[_USUAL_THRESHOLD] >= _MIN_F1_GAIN else _USUAL_THRESHOLD
