"""What the training data says about entities."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sgtgeo.document import Document
from sgtgeo.graph import SpanGraphData

# Rarer overlaps are more often slips than a convention, and allowing them costs precision.
_CONVENTION_SHARE = 0.005
# The band takes in this share of the entities, so that one stray paragraph-long mention does not set it.
_BAND_QUANTILE = 0.999
_MIN_WIDTH = 8


@dataclass(frozen=True)
class LabelSpace:
    """The entity types, the widest span scored, and which overlaps decoding allows.

    Attributes:
        nested: One entity may lie inside another.
        multi_label: One span may have several types.
    """

    labels: tuple[str, ...]
    max_width: int
    nested: bool
    multi_label: bool

    def joined(self, other: LabelSpace) -> LabelSpace:
        """With these types, and all that either allows."""
        return LabelSpace(
            self.labels,
            max(self.max_width, other.max_width),
            self.nested or other.nested,
            self.multi_label or other.multi_label,
        )


def entity_types(documents: Iterable[Document]) -> tuple[str, ...]:
    return tuple(sorted({entity.label for document in documents for entity in document.entities}))


def infer_label_space(
    graphs: Iterable[SpanGraphData], labels: Sequence[str], *, max_width: int | None, decoding: str
) -> LabelSpace:
    """Read it off the graphs' gold entities; ``max_width`` and ``decoding`` overrule it."""
    widths: list[int] = []
    inner = retyped = 0
    for graph in graphs:
        spans = Counter((first, last) for first, last in graph.gold_words.tolist())
        reach = -1
        for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
            inner += last <= reach
            reach = max(reach, last)
            widths.append(last - first + 1)
        retyped += spans.total() - len(spans)
    common = _CONVENTION_SHARE * len(widths)
    width = max(int(np.quantile(widths or [1], _BAND_QUANTILE, method="higher")), _MIN_WIDTH)
    nested = inner > common if decoding == "auto" else decoding == "nested"
    return LabelSpace(tuple(labels), max_width or width, nested, multi_label=retyped > common)
