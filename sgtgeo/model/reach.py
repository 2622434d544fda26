"""Which gold entities a model can never find, however well it is trained."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from sgtgeo.document import Document
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.gold import Miss, Words, place_entities
from sgtgeo.model.decoding import select_spans
from sgtgeo.model.scheme import Scheme

logger = logging.getLogger(__name__)


@dataclass
class Reach:
    """Counts of gold entities: all, those that are graph nodes, and those out of reach by their first cause."""

    entities: int = 0
    nodes: int = 0
    misses: Counter[Miss] = field(default_factory=Counter)


def measure_reach(examples: Iterable[tuple[Document, Sequence[SpanGraphData]]], scheme: Scheme) -> Reach:
    """Count over documents, each with the graphs of all its sections."""
    reach = Reach()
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
            reach.entities += 1
            reach.nodes += is_node
            if miss or not words:
                reach.misses[miss or Miss.PADDED] += 1
            elif entity.label not in scheme.labels:
                reach.misses[Miss.UNKNOWN_TYPE] += 1
            elif words[1] - words[0] >= scheme.max_width and not is_node:
                reach.misses[Miss.TOO_WIDE] += 1
            else:
                scored.append(words)
        # Earliest end first keeps the most spans that do not overlap.
        scored.sort(key=lambda words: words[1])
        decoded = list(select_spans(scored, nested=scheme.nested, multi_label=scheme.multi_label))
        reach.misses += Counter({Miss.OVERLAPS: len(scored) - len(decoded)})
    return reach


def _words(graphs: Sequence[SpanGraphData]) -> Words:
    offsets, sentence, earlier = [np.empty((0, 2), dtype=np.int64)], [np.empty(0, dtype=np.int64)], 0
    for graph in graphs:
        offsets.append(graph.word_offsets.numpy())
        sentence.append(graph.word_sentence.numpy() + earlier)
        earlier += len(graph.sentence_start)
    starts, ends = np.concatenate(offsets).T
    return Words(starts, ends, np.concatenate(sentence))


def warn_of_misses(name: str, examples: Iterable[tuple[Document, Sequence[SpanGraphData]]], scheme: Scheme) -> None:
    reach = measure_reach(examples, scheme)
    if reach.misses:
        causes = "; ".join(f"{miss}: {count}" for miss, count in reach.misses.most_common())
        logger.warning(
            "%s: %d of %d entities can never be found (%s)",
            name,
            reach.misses.total(),
            reach.entities,
            causes,
        )
