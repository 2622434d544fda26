"""Greedy decoding."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sgtgeo.document import Entity
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.label_space import LabelSpace

# A device compares logits in float32, and the host has the last word, in float64.
_LOGIT_MARGIN = 1e-3


@dataclass(frozen=True)
class Decoder:
    """Keeps the spans whose calibrated probability reaches their type's threshold, unless a better one clashes."""

    label_space: LabelSpace
    calibration: Calibration
    thresholds: Mapping[str, float]

    @property
    def lowest_logit(self) -> float:
        """No lower one can give an entity."""
        return self.calibration.logit(min(self.thresholds.values())) - _LOGIT_MARGIN

    def __call__(
        self, spans: Tensor, labels: Tensor, logits: Tensor, word_offsets: Tensor
    ) -> tuple[Tensor, list[Entity]]:
        """On the host: the places of those that are kept, and their entities, with no ``text`` yet.

        Args:
            spans: ``[n, 2]`` first and last words. A span may come once for each type.
            labels: ``[n]``, like ``logits``.
        """
        space, scores = self.label_space, self.calibration(logits)
        thresholds = torch.tensor([self.thresholds[label] for label in space.labels], dtype=torch.float64)
        # Of two that score the same, the earlier and then the longer wins, in whatever order they come.
        ranked = torch.from_numpy(np.lexsort((-spans[:, 1].numpy(), spans[:, 0].numpy(), -scores.numpy())))
        ranked = ranked[scores[ranked] >= thresholds[labels[ranked]]]
        kept = ranked[select(spans[ranked].tolist(), [space.labels[label] for label in labels[ranked].tolist()], space)]
        rows = zip(
            characters(spans[kept], word_offsets).tolist(), labels[kept].tolist(), scores[kept].tolist(), strict=True
        )
        return kept, [Entity(start, end, space.labels[label], score=score) for (start, end), label, score in rows]


def characters(spans: Tensor, word_offsets: Tensor) -> Tensor:
    """``[n, 2]`` character ranges from ``[n, 2]`` first and last words."""
    return torch.stack([word_offsets[spans[:, 0], 0], word_offsets[spans[:, 1], 1]], dim=1)


def unclashing(ranked: Sequence[Entity], label_space: LabelSpace) -> list[Entity]:
    """The entities that clash with none kept before them."""
    spans = [(entity.start, entity.end - 1) for entity in ranked]
    return [ranked[index] for index in select(spans, [entity.label for entity in ranked], label_space)]


def select(ranked: Sequence[tuple[int, int]], labels: Sequence[str], space: LabelSpace) -> list[int]:
    """Indices of the proposals that clash with none chosen before them in their layer.

    A type that is in no layer clashes in all.

    Args:
        ranked: First and last word of each proposal, the most probable first. A span may come once for each type.
    """
    choose = partial(_select_spans, nested=space.nested, multi_label=space.multi_label)
    if not space.layers:
        return list(choose(ranked))
    layered, dropped = {label for layer in space.layers for label in layer}, set[int]()
    for layer in space.layers:
        foreign = layered.difference(layer)
        own = [index for index, label in enumerate(labels) if label not in foreign]
        dropped |= set(own) - {own[place] for place in choose(ranked[index] for index in own)}
    return [index for index in range(len(ranked)) if index not in dropped]


def _select_spans(ranked: Iterable[tuple[int, int]], *, nested: bool, multi_label: bool) -> Iterator[int]:
    """Where entities are ``nested``, only crossing spans clash; otherwise any that overlap do."""
    chosen: set[tuple[int, int]] = set()
    covered: set[int] = set()
    last_from: dict[int, int] = {}
    first_to: dict[int, int] = {}
    for index, (first, last) in enumerate(ranked):
        if (first, last) in chosen:
            clashes = not multi_label
        elif nested:
            clashes = any(
                last_from.get(word + 1, last) > last or first_to.get(word, first) < first for word in range(first, last)
            )
        else:
            clashes = not covered.isdisjoint(range(first, last + 1))
        if not clashes:
            chosen.add((first, last))
            covered.update(range(first, last + 1))
            last_from[first] = max(last, last_from.get(first, last))
            first_to[last] = min(first, first_to.get(last, first))
            yield index
