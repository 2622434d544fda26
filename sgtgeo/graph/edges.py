"""The paper's edges: nested and identical."""

from typing import NamedTuple

import numpy as np

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.arrays import distinct, expand_ranges
from sgtgeo.graph.candidates import Nodes
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Ints

NESTED, IDENTICAL, SELF, OTHER = 0, 1, 2, 3


class EdgeRules(NamedTuple):
    """The settings of these names."""

    graph: str
    twins: str
    max_twins: int | None
    max_edges: int

    @classmethod
    def of(cls, settings: Settings) -> "EdgeRules":
        return cls(settings.graph, settings.twins, settings.max_twins, settings.max_edges)


def build_edges(nodes: Nodes, rules: EdgeRules) -> tuple[Ints, Ints]:
    """``edge_index`` ``[2, E]``, symmetric and sorted by target and then source, and ``edge_type`` ``[E]``.

    ``sparse`` has all three types, ``same`` no nested edges and ``nested`` no identical ones. ``full`` and ``none``
    list nothing.

    Raises:
        SgtgeoError: There would be more than about ``max_edges``. It is raised before they are allocated.
    """
    if rules.graph in ("full", "none") or not len(nodes):
        return np.empty((2, 0), dtype=np.int64), np.empty(0, dtype=np.int64)
    kinds = ((IDENTICAL, identical_pairs, "same"), (NESTED, nested_pairs, "nested"))
    pairs = {kind: find(nodes, rules) for kind, find, variant in kinds if rules.graph in ("sparse", variant)}
    blocks = {kind: np.concatenate([pair, pair[::-1]], axis=1) for kind, pair in pairs.items()}
    blocks[SELF] = np.tile(np.arange(len(nodes)), (2, 1))
    edge_index = np.concatenate(list(blocks.values()), axis=1)
    edge_type = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    order = np.argsort(edge_index[1] * len(nodes) + edge_index[0])
    return edge_index.take(order, axis=1), edge_type[order]


def all_pairs(num_nodes: int, max_edges: int) -> Ints:
    """The ``edge_index`` that ``full`` stands for, ``[2, num_nodes ** 2]``, in the order of ``build_edges``."""
    refuse_over(num_nodes**2, max_edges, "Set graph=sparse")
    return np.indices((num_nodes, num_nodes), dtype=np.int64).reshape(2, -1)[[1, 0]]


def nested_pairs(nodes: Nodes, rules: EdgeRules) -> Ints:
    """``[2, P]``: each span with each span inside it."""
    # In the nodes' order, the spans inside one follow it, mixed only with those that cross its end.
    following = np.arange(1, len(nodes) + 1)
    stops = np.searchsorted(nodes.first, nodes.last, side="right")
    refuse_over(int((stops - following).sum()), rules.max_edges, "Lower section_words or candidate_words")
    outer, inner = expand_ranges(following, stops)
    return np.array([outer, inner]).compress(nodes.last[inner] <= nodes.last[outer], axis=1)


def identical_pairs(nodes: Nodes, rules: EdgeRules) -> Ints:
    """``[2, P]``. Exact twins stand in different sentences; loose ones need only not overlap."""
    occasion = np.arange(len(nodes)) if rules.twins == "loose" else nodes.sentence
    pairs = _twin_pairs(nodes, occasion, rules.max_twins, rules.max_edges)
    return pairs.compress(nodes.last[pairs[0]] < nodes.first[pairs[1]], axis=1)


def _twin_pairs(nodes: Nodes, occasion: Ints, max_twins: int | None, max_edges: int) -> Ints:
    """``[2, P]``: each pair with one phrase and two occasions once, the earlier first.

    With a cap, those where one is among the other's nearest.
    """
    order = np.argsort(nodes.phrase, kind="stable")
    phrase = nodes.phrase[order]
    place = phrase * (occasion[-1] + 1) + occasion[order]
    earlier_start, later_stop = np.searchsorted(phrase, phrase), np.searchsorted(phrase, phrase, side="right")
    earlier_stop, later_start = np.searchsorted(place, place), np.searchsorted(place, place, side="right")
    if max_twins is None:
        refuse_over(2 * int((later_stop - later_start).sum()), max_edges, "Set max_twins=8")
        return order[np.stack(expand_ranges(later_start, later_stop))]

    starts = np.append(np.maximum(earlier_start, earlier_stop - max_twins), later_start)
    stops = np.append(earlier_stop, np.minimum(later_stop, later_start + max_twins))
    refuse_over(int((stops - starts).sum()), max_edges, "Lower max_twins")
    mention, twin = expand_ranges(starts, stops)
    mention, twin = order[mention % len(nodes)], order[twin]
    # Each mention's twins are in order already, so the earlier wins a tie.
    distance = np.abs(nodes.first[mention] - nodes.first[twin])
    ranked = np.argsort(mention * (nodes.first[-1] + 1) + distance, kind="stable")
    mention, twin = mention[ranked], twin[ranked]
    nearest = np.arange(len(mention)) - np.searchsorted(mention, mention) < max_twins
    low, high = np.minimum(mention, twin)[nearest], np.maximum(mention, twin)[nearest]
    return np.stack(np.divmod(distinct(low * len(nodes) + high), len(nodes)))


def refuse_over(count: int, max_edges: int, way_out: str) -> None:
    if count > max_edges:
        raise SgtgeoError(
            f"the graph would have about {count:,} edges, over max_edges={max_edges:,}. {way_out}, or raise max_edges."
        )
