"""Dev data: holding it out, and scoring a model on it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from accelerate import PartialState
from accelerate.utils import gather_object
from numpy.typing import NDArray

from sgtgeo.document import Document, Entity
from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import SpanGraphData
from sgtgeo.metrics import Report, score
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.inference import BATCH_TOKENS, by_token_count, find_entities
from sgtgeo.model.network import SpanModel
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Flags

_THRESHOLDS = [step / 20 for step in range(2, 19)]
USUAL_THRESHOLD = 0.5
_LOWEST_SCORE = 0.02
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


class DevScores(NamedTuple):
    """``report`` is what a tagger with this calibration and threshold scores."""

    report: Report
    calibration: Calibration
    threshold: float


def score_dev(
    model: SpanModel, scheme: Scheme, examples: Sequence[Example], settings: Settings, process: PartialState
) -> DevScores:
    """Fit what ``settings`` leave open, and score. Each process tags a share."""
    work = (((i, graph), len(graph.token_ids)) for i, example in enumerate(examples) for graph in example.graphs)
    batches = list(by_token_count(work, BATCH_TOKENS))[process.process_index :: process.num_processes]
    gold = [example.document for example in examples]

    def tag(calibration: Calibration, threshold: float) -> list[list[Entity]]:
        tagged: list[tuple[int, list[Entity]]] = []
        for batch in batches:
            owners, graphs = zip(*batch, strict=True)
            results = find_entities(
                model, scheme, graphs, calibration=calibration, threshold=threshold, precision=settings.precision
            )
            tagged += zip(owners, results, strict=True)
        found: list[list[Entity]] = [[] for _ in examples]
        for owner, entities in gather_object(tagged):
            found[owner] += entities
        return found

    # Decoding goes down the scores, so a higher threshold only cuts the result at the lowest short.
    found = tag(Calibration(), _LOWEST_SCORE)
    scores, correct = _outcomes(gold, found)
    calibration = Calibration.fit(scores, correct) if settings.calibration else Calibration()
    scores = calibration.rescale(scores)
    threshold = settings.threshold or fit_threshold(scores, correct, sum(len(truth.entities) for truth in gold))
    if threshold < calibration.rescale(np.array([_LOWEST_SCORE]))[0]:
        found = tag(calibration, threshold)
    else:
        is_kept = iter(scores >= threshold)
        found = [[entity for entity in entities if next(is_kept)] for entities in found]
    predicted = (replace(document, entities=entities) for document, entities in zip(gold, found, strict=True))
    return DevScores(score(gold, predicted), calibration, threshold)


def _outcomes(gold: Sequence[Document], found: Sequence[Sequence[Entity]]) -> tuple[NDArray[np.float64], Flags]:
    """Each found entity's score, and whether it is right."""
    keys = [{entity.key for entity in document.entities} for document in gold]
    scores = [entity.score for entities in found for entity in entities]
    correct = [entity.key in own for entities, own in zip(found, keys, strict=True) for entity in entities]
    return np.array(scores, dtype=np.float64), np.array(correct, dtype=bool)


def fit_threshold(scores: NDArray[np.float64], correct: Flags, num_gold: int) -> float:
    """The threshold with the best F1 on entities with these scores, if that is clearly better than the usual one's."""
    f1 = {t: 2 * correct[scores >= t].sum() / (num_gold + (scores >= t).sum()) for t in _THRESHOLDS}
    best = max(_THRESHOLDS, key=lambda t: (f1[t], -abs(t - USUAL_THRESHOLD)))
    return best if f1[best] - f1[USUAL_THRESHOLD] >= _MIN_F1_GAIN else USUAL_THRESHOLD
