"""Documents with their graphs, as training holds them: compressed, and opened only while they are used."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.training.engine.batches import PackedGraph
from sgtgeo.training.texts import is_likely, pack, unpack

_LABELLED_TO_BARE = 0.15


class Example:
    """A document and the graphs of its sections.

    Args:
        shares: As in ``Targets``, like ``weight``.
    """

    __slots__ = ("_document", "entities", "graphs", "key")

    def __init__(
        self,
        document: Document,
        builder: ToSpanGraph,
        words: int | None,
        shares: Mapping[str, float],
        weight: float = 1.0,
    ) -> None:
        self._document, self.entities, self.key = (
            pack(replace(document, meta={})),
            sum(map(is_likely, document.entities)),
            text_key(document.text),
        )
        by_label = [shares.get(label, 0.0) for label in builder.labels]
        soft = {(e.start, e.end, e.label): e.score for e in document.entities if e.score is not None}
        self.graphs = [
            PackedGraph(graph, by_label, weight, _targets(graph, soft, builder.labels))
            for graph in builder.sections(document, words)
        ]

    @property
    def tokens(self) -> int:
        return sum(graph.tokens for graph in self.graphs)

    def document(self) -> Document:
        return unpack(self._document)

    def open_graphs(self) -> Iterator[SpanGraphData]:
        return (graph.open() for graph in self.graphs)


def _targets(
    graph: SpanGraphData, soft: Mapping[tuple[int, int, str], float], labels: tuple[str, ...]
) -> list[float] | None:
    if not soft:
        return None
    offsets, rows = graph.word_offsets.tolist(), zip(graph.gold_words.tolist(), graph.gold_label.tolist(), strict=True)
    return [soft.get((offsets[first][0], offsets[last][1], labels[label]), 1.0) for (first, last), label in rows]


def graphs_of(examples: Iterable[Example]) -> list[PackedGraph]:
    return [graph for example in examples for graph in example.graphs]


def repeats_beside(labelled_tokens: int, bare_tokens: int) -> int:
    """How often an epoch has people's labels, so that they keep their weight beside bare text."""
    return max(math.ceil(_LABELLED_TO_BARE * bare_tokens / max(labelled_tokens, 1)), 1)
