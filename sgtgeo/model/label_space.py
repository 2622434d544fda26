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

Layers = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class LabelSpace:
    """The entity types, the widest span scored, and which overlaps decoding allows.

    Attributes:
        nested: One entity may lie inside another.
        multi_label: One span may have several types.
        layers: Groups of types that were never labelled together, if there are several. Nothing says that they exclude
            each other, so the mentions of one group may overlap those of another in any way.
    """

    labels: tuple[str, ...]
    max_width: int
    nested: bool
    multi_label: bool
    layers: Layers = ()

    def joined(self, other: LabelSpace) -> LabelSpace:
        """With these types and layers, and all that either allows."""
        return LabelSpace(
            self.labels,
            max(self.max_width, other.max_width),
            self.nested or other.nested,
            self.multi_label or other.multi_label,
            self.layers,
        )


def layers_of(labelled_together: Iterable[Iterable[str]]) -> Layers:
    """From the types that each corpus or model has. Two that share a type make one layer."""
    merged: list[set[str]] = []
    for types in map(set, labelled_together):
        merged = [*filter(types.isdisjoint, merged), types.union(*(other for other in merged if other & types))]
    layers = sorted(tuple(sorted(own)) for own in merged if own)
    return tuple(layers) if len(layers) > 1 else ()


def entity_types(documents: Iterable[Document]) -> tuple[str, ...]:
    return tuple(sorted({entity.label for document in documents for entity in document.entities}))


def infer_label_space(
    graphs: Iterable[SpanGraphData], labels: Sequence[str], *, max_width: int | None, decoding: str, layers: Layers = ()
) -> LabelSpace:
    """Read it off the graphs' gold entities; ``max_width`` and ``decoding`` overrule it."""
    widths: list[int] = []
    inner = retyped = 0
    for graph, layer in ((graph, layer) for graph in graphs for layer in layers or (labels,)):
        gold = zip(graph.gold_words.tolist(), graph.gold_label.tolist(), strict=True)
        spans = Counter((first, last) for (first, last), label in gold if labels[label] in layer)
        reach = -1
        for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
            inner += last <= reach
            reach = max(reach, last)
            widths.append(last - first + 1)
        retyped += spans.total() - len(spans)
    common = _CONVENTION_SHARE * len(widths)
    width = max(int(np.quantile(widths or [1], _BAND_QUANTILE, method="higher")), _MIN_WIDTH)
    nested = inner > common if decoding == "auto" else decoding == "nested"
    return LabelSpace(tuple(labels), max_width or width, nested, multi_label=retyped > common, layers=layers)
