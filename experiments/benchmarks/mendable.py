"""Sorts the mistakes of a model's first pass, and gives the F1 that a perfect graph would reach over each kind of edge.

python -m experiments.benchmarks.mendable MODEL DEV [--refine none|vote|graph]

A perfect graph mends every mistake at a node whose neighbour holds the right answer, and makes no new one.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import sgtgeo
from sgtgeo import Document
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.graph import SpanGraphData
from sgtgeo.metrics.outcomes import outcomes
from sgtgeo.text.spelling import folded

EDGES = ("identical", "nested", "same last word", "next in a list")


class Node(NamedTuple):
    first: int
    last: int
    phrase: int
    last_word: str


class Mistake(NamedTuple):
    """A gold entity that was not found, or a found one that is not gold. ``edges`` are those that could mend it."""

    kind: str
    is_gold: bool
    has_twins: bool
    edges: set[str]


def mistakes(gold: Document, found: Document, graph: SpanGraphData) -> Iterator[Mistake]:
    offsets, nodes = graph.word_offsets.tolist(), {}
    for (first, last), phrase in zip(graph.span_words.tolist(), graph.span_phrase.tolist(), strict=True):
        last_word = folded(gold.text[slice(*offsets[last])])
        nodes[offsets[first][0], offsets[last][1]] = Node(first, last, phrase, last_word)
    truth, guess = (
        {(nodes[e.start, e.end], e.label) for e in side.entities if (e.start, e.end) in nodes} for side in (gold, found)
    )
    for side, kinds in zip((gold, found), outcomes(gold.entities, found.entities), strict=True):
        for entity, kind in zip(side.entities, kinds, strict=True):
            if kind == "correct":
                continue
            if (node := nodes.get((entity.start, entity.end))) is None:
                yield Mistake(kind, side is gold, False, set())
                continue
            twins = [other for other in nodes.values() if other.phrase == node.phrase and other != node]
            yield Mistake(kind, side is gold, bool(twins), set(_edges(node, entity.label, twins, truth, guess)))


def _edges(
    node: Node, label: str, twins: list[Node], truth: set[tuple[Node, str]], guess: set[tuple[Node, str]]
) -> Iterator[str]:
    is_gold = (node, label) in truth
    if any(((twin, label) in truth) == ((twin, label) in guess) == is_gold for twin in twins):
        yield "identical"
    for other, other_label in guess - truth if is_gold else truth - guess:
        if other_label == label and (node.first - other.first) * (node.last - other.last) <= 0:
            yield "nested"
    for other, other_label in truth & guess:
        # A neighbour of the right type speaks for a missed entity, and against another type on the same span.
        if (node, other_label) in truth and (other_label == label) == is_gold:
            gap = max(node.first - other.last, other.first - node.last)
            if gap > 0 and other.last_word == node.last_word and other not in twins:
                yield "same last word"
            if gap == 2:
                yield "next in a list"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("dev")
    parser.add_argument("--refine", default="none")
    options = parser.parse_args()
    quiet_libraries()
    tagger = sgtgeo.Tagger.from_pretrained(options.model, settings={"refine": options.refine})
    gold = list(sgtgeo.read(options.dev))
    found = tagger.predict(gold)
    report = sgtgeo.score(gold, found)
    made = [m for pair in zip(gold, found, strict=True) for m in mistakes(*pair, tagger._builder.compact(pair[0]))]

    # A mistake of type or boundary has a gold side and a found one, and counts once.
    counts = Counter((m.kind, m.has_twins) for m in made if m.is_gold or m.kind == "spurious")
    print("| Mistake | With twins | Without |\n|---|--:|--:|")
    for kind in ("boundary", "type", "missed", "spurious"):
        print(f"| {kind} | {counts[kind, True]} | {counts[kind, False]} |")
    print(f"\n| Edges | F1 over {100 * report.f1:.1f} |\n|---|--:|")
    for name, edges in ({edge: {edge} for edge in EDGES} | {"all": set(EDGES)}).items():
        mended = Counter(mistake.is_gold for mistake in made if mistake.edges & edges)
        f1 = 2 * (report.correct + mended[True]) / (report.gold + report.predicted + mended[True] - mended[False])
        print(f"| {name} | {100 * (f1 - report.f1):+.1f} |")


if __name__ == "__main__":
    main()
