"""Which gold entities a model can never find, however well it is trained."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from sgtgeo.document import Document
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.gold import Miss, Words, place_entities
from sgtgeo.model.decoding import select
from sgtgeo.model.label_space import LabelSpace

logger = logging.getLogger(__name__)


@dataclass
class Coverage:
    """Counts of gold entities: all, those that are graph nodes, and those out of reach by their first cause."""

    entities: int = 0
    nodes: int = 0
    misses: Counter[Miss] = field(default_factory=Counter)


def measure_coverage(examples: Iterable[tuple[Document, Sequence[SpanGraphData]]], label_space: LabelSpace) -> Coverage:
    """Count over documents, each with the graphs of all its sections."""
    coverage = Coverage()
    for document, graphs in examples:
        nodes = {
            (start, end)
            for graph in graphs
            for start, end in zip(
                graph.word_offsets[graph.span_words[:, 0], 0].tolist(),
                graph.word_offsets[graph.span_words[:, 1], 1].tolist(),
                strict=True,
            )
        }
        scored = []
        for entity, words, miss in place_entities(document.entities, _words(graphs)):
            is_node = (entity.start, entity.end) in nodes and not entity.fragments
            coverage.entities += 1
            coverage.nodes += is_node
            if miss or not words:
                coverage.misses[miss or Miss.PADDED] += 1
            elif entity.label not in label_space.labels:
                coverage.misses[Miss.UNKNOWN_TYPE] += 1
            elif words[1] - words[0] >= label_space.max_width and not is_node:
                coverage.misses[Miss.TOO_WIDE] += 1
            else:
                scored.append((words, entity.label))
        # Earliest end first keeps the most spans that do not overlap.
        scored.sort(key=lambda pair: pair[0][1])
        decoded = select([words for words, _ in scored], [label for _, label in scored], label_space)
        coverage.misses += Counter({Miss.OVERLAPS: len(scored) - len(decoded)})
    return coverage


def _words(graphs: Sequence[SpanGraphData]) -> Words:
    offsets, passage, earlier = [np.empty((0, 2), dtype=np.int64)], [np.empty(0, dtype=np.int64)], 0
    for graph in graphs:
        offsets.append(graph.word_offsets.numpy())
        passage.append(graph.word_passages().numpy() + earlier)
        earlier += len(graph.sentence_start)
    starts, ends = np.concatenate(offsets).T
    return Words(starts, ends, np.concatenate(passage))


def warn_of_misses(
    name: str, examples: Iterable[tuple[Document, Sequence[SpanGraphData]]], label_space: LabelSpace
) -> None:
    coverage = measure_coverage(examples, label_space)
    if coverage.misses:
        causes = "; ".join(f"{miss}: {count}" for miss, count in coverage.misses.most_common())
        logger.warning(
            "%s: %d of %d entities can never be found (%s)",
            name,
            coverage.misses.total(),
            coverage.entities,
            causes,
        )
