"""Two taggers on one set of documents."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sgtgeo.corpus.labelled import is_gold
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.metrics.bootstrap import Difference, mean_f1, paired_bootstraps
from sgtgeo.metrics.pairing import paired

logger = logging.getLogger(__name__)

_FEW_DOCUMENTS = 20


@dataclass(frozen=True, kw_only=True)
class Gap:
    """Two F1 scores, and the first minus the second with its 95% interval, as fractions."""

    f1: float
    other_f1: float
    difference: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Comparison(Gap):
    """The gap over all mentions, and for each type."""

    documents: int
    by_type: dict[str, Gap]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def compare(gold: Iterable[Document], predicted: Iterable[Document], other: Iterable[Document]) -> Comparison:
    """How much better ``predicted`` is than ``other``, by a paired bootstrap over the labelled gold documents.

    The interval says how the gap might differ on other documents of the kind. It leaves out the luck of training.

    Args:
        predicted: The same texts as ``gold``, in the same order. So is ``other``.

    Raises:
        SgtgeoError: The texts differ, or under two documents are labelled.

    Example:
        >>> from sgtgeo import Entity
        >>> gold = [Document("Ada left.", [Entity(0, 3, "PERSON")])] * 20
        >>> comparison = compare(gold, gold, [Document("Ada left.", [])] * 20)
        >>> comparison.difference, comparison.low, comparison.high
        (1.0, 1.0, 1.0)
    """
    gold = list(gold)
    sides = [[pair for pair in paired(gold, guesses) if is_gold(pair[0])] for guesses in (predicted, other)]
    check_size(len(sides[0]))
    if len(sides[0]) < _FEW_DOCUMENTS:
        logger.warning("only %d documents are compared, so the interval is rough and may be too narrow.", len(sides[0]))
    labels = sorted({entity.label for side in sides for pair in side for each in pair for entity in each.entities})
    group = {label: place for place, label in enumerate(labels, 1)}
    counts = np.zeros((2, 1, len(labels) + 1, len(sides[0]), 3), dtype=np.int64)
    for (table,), side in zip(counts, sides, strict=True):
        for place, (truth, guess) in enumerate(side):
            wanted, found = ({entity.key for entity in document.entities} for document in (truth, guess))
            for column, keys in enumerate((wanted, found, wanted & found)):
                for _, _, label, _ in keys:
                    table[group[label], place, column] += 1
        table[0] = table.sum(axis=0)
    f1, other_f1 = (mean_f1(table.sum(axis=2)).tolist() for table in counts)
    overall, *by_type = map(_gap, f1, other_f1, paired_bootstraps(*counts))
    return Comparison(**vars(overall), documents=len(sides[0]), by_type=dict(zip(labels, by_type, strict=True)))


def check_size(documents: int) -> None:
    if documents < 2:
        raise SgtgeoError(
            f"a comparison resamples documents, so it needs two or more that are labelled, not {documents}. "
            "Split the text into documents, or score each tagger by itself."
        )


def _gap(f1: float, other_f1: float, difference: Difference) -> Gap:
    return Gap(f1=f1, other_f1=other_f1, difference=difference.value, low=difference.low, high=difference.high)
