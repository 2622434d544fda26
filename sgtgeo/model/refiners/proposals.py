"""The graph that the stacked refiner reads. Its nodes are *proposals*: plausible pairs of a span and a type."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sgtgeo.graph.arrays import expand_ranges
from sgtgeo.graph.first_pass import Floats, ScoredNodes
from sgtgeo.graph.positions import edge_offsets
from sgtgeo.graph.subwords import NUM_SHAPES
from sgtgeo.model.refiners.vote import voted
from sgtgeo.text.segmentation import Ints

# Stored models depend on all of these.
PLAUSIBLE_LOGIT = -6.0
LOWEST_SCORE = 1 / (1 + math.exp(-PLAUSIBLE_LOGIT))
# A scorer that is unsure of everything would else make a proposal of every span and type.
_TYPES_A_PHRASE, _OTHER_SPANS_A_WORD = 4, 4
_LOGIT_LIMIT, _LOGIT_SCALE = 10.0, 4.0
_WIDTHS = 4
OWN_FEATURES = 5 + NUM_SHAPES + _WIDTHS
_SUMMARIES = 5


class Proposals(NamedTuple):
    """``node`` and ``label`` are ``[num_proposals]``, sorted by node. Each of ``nodes`` has at least one."""

    nodes: ScoredNodes
    node: Ints
    label: Ints

    @property
    def logits(self) -> Floats:
        return self.nodes.logits[self.node, self.label]


class ProposalGraph(NamedTuple):
    """Proposals as tensors.

    Attributes:
        logits: ``[num_proposals]``, where a refiner starts: the first pass, after the vote along any identical edges.
        features: ``[num_proposals, num_features]``, the first ``OWN_FEATURES`` of which need no other span.
        edge_index: ``[2, num_edges]``, sorted by target.
        edge_type: ``[num_edges]``: twice the number of the edge's kind, plus 1 if the two types differ. Kind 0 joins
            the proposals of one span, so type 0 is a proposal's edge to itself.
        edge_attr: ``[num_edges, 3]`` sentence, start and end offsets (Eq. 9).
    """

    logits: Tensor
    features: Tensor
    edge_index: Tensor
    edge_type: Tensor
    edge_attr: Tensor

    @classmethod
    def join(cls, graphs: Sequence[ProposalGraph]) -> ProposalGraph:
        starts = np.cumsum([0, *(len(graph.logits) for graph in graphs)]).tolist()
        edge_index = torch.cat([graph.edge_index + start for graph, start in zip(graphs, starts, strict=False)], dim=1)
        logits, features, _, edge_type, edge_attr = zip(*graphs, strict=True)
        return cls(torch.cat(logits), torch.cat(features), edge_index, torch.cat(edge_type), torch.cat(edge_attr))


def propose(nodes: ScoredNodes) -> Proposals:
    """A span gets a proposal for each type that it, or one of its twins, might have."""
    rows, labels = np.nonzero(nodes.logits > PLAUSIBLE_LOGIT)
    ranked = np.argsort(-nodes.logits[rows, labels], kind="stable")
    num_labels = nodes.logits.shape[1]
    keys = (nodes.phrase[rows] * num_labels + labels)[ranked]
    phrases, labels = np.divmod(keys[np.sort(np.unique(keys, return_index=True)[1])], num_labels)
    is_kept = _rank_in_group(phrases) < _TYPES_A_PHRASE
    phrases, labels = np.divmod(np.sort((phrases * num_labels + labels)[is_kept]), num_labels)

    others = np.flatnonzero(~nodes.is_candidate)
    others = others[np.argsort(-nodes.logits[others].max(axis=1), kind="stable")]
    start, stop = phrases.searchsorted(nodes.phrase), phrases.searchsorted(nodes.phrase, "right")
    stop[others[_rank_in_group(nodes.first[others]) >= _OTHER_SPANS_A_WORD]] = 0
    kept = np.flatnonzero(stop > start)
    node, place = expand_ranges(start[kept], stop[kept])
    return Proposals(nodes.take(kept), node, labels[place])


def _rank_in_group(groups: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return ranks


def num_features(kinds: Sequence[str]) -> int:
    return OWN_FEATURES + _SUMMARIES * (2 * len(kinds) + 1 + ("identical" in kinds))


def proposal_graph(proposals: Proposals, edges: Mapping[str, Ints]) -> ProposalGraph:
    """``edges`` has, for each kind by name, ``[2, num_edges]`` sources and targets among ``proposals.nodes``.

    Nothing that another span tells reaches a proposal but along those.
    """
    nodes, node, _ = proposals
    first_pass = proposals.logits
    source, target, edge_type = _lifted(proposals, list(edges.values()))
    logits, twins = first_pass, None
    if "identical" in edges:
        is_twin = edge_type == 2 + 2 * list(edges).index("identical")
        twins, with_itself = (source[is_twin], target[is_twin]), is_twin | (edge_type == 0)
        counts, highest = np.bincount(target[with_itself], minlength=len(node)), first_pass.copy()
        np.maximum.at(highest, target[is_twin], first_pass[source[is_twin]])
        logits = voted(
            first_pass, highest, np.bincount(target[with_itself], first_pass[source[with_itself]], len(node)) / counts
        )
    logits, first_pass = (values.clip(-_LOGIT_LIMIT, _LOGIT_LIMIT) for values in (logits, first_pass))

    is_other = edge_type > 0
    features = [
        np.stack(
            [
                logits / _LOGIT_SCALE,
                2 * _sigmoid(logits),
                first_pass / _LOGIT_SCALE,
                2 * _sigmoid(first_pass),
                nodes.is_candidate[node],
            ],
            axis=1,
        ),
        np.eye(NUM_SHAPES)[nodes.words.shape[nodes.first[node]]],
        np.eye(_WIDTHS)[(nodes.last - nodes.first).clip(max=_WIDTHS - 1)[node]],
        _summaries(logits, source[is_other], target[is_other], edge_type[is_other] - 1, 2 * len(edges) + 1),
        *([_summaries(first_pass, *twins, np.zeros_like(twins[0]), 1)] if twins else []),
    ]
    edge_index = np.array([source, target])
    return ProposalGraph(
        torch.from_numpy(logits.astype(np.float32)),
        torch.from_numpy(np.concatenate(features, axis=1, dtype=np.float32)),
        torch.from_numpy(edge_index),
        torch.from_numpy(edge_type),
        edge_offsets(nodes, nodes.words.sentence_start, node[edge_index]),
    )


def _lifted(proposals: Proposals, edges: list[Ints]) -> tuple[Ints, Ints, Ints]:
    """The sources, targets and types of the edges between proposals.

    Along an edge between two spans, a proposal hears from the one of its type, and from the best if that is another.
    """
    nodes, node, label = proposals
    starts = node.searchsorted(np.arange(len(nodes) + 1))
    target, source = expand_ranges(starts[node], starts[node + 1])
    blocks = [(source, target, np.zeros_like(source))]

    spans = np.concatenate([np.empty((2, 0), dtype=np.int64), *edges], axis=1)
    kind = np.repeat(np.arange(1, len(edges) + 1), [pairs.shape[1] for pairs in edges])
    edge, target = expand_ranges(starts[spans[1]], starts[spans[1] + 1])
    keys, wanted = node * nodes.logits.shape[1] + label, spans[0, edge] * nodes.logits.shape[1] + label[target]
    alike = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    best = np.lexsort((-proposals.logits, node))[starts[:-1]][spans[0, edge]]
    for source, is_there in ((alike, keys[alike] == wanted), (best, label[best] != label[target])):
        blocks.append((source[is_there], target[is_there], kind[edge[is_there]]))
    source, target, kind = map(np.concatenate, zip(*blocks, strict=True))
    order = np.argsort(target, kind="stable")
    source, target = source[order], target[order]
    return source, target, 2 * kind[order] + (label[source] != label[target])


def _summaries(logits: Floats, source: Ints, target: Ints, edge_type: Ints, num_types: int) -> Floats:
    """``[num_proposals, _SUMMARIES * num_types]``: what the neighbours along each type of edge say, or zeros."""
    cells, size, heard = target * num_types + edge_type, len(logits) * num_types, logits[source]
    counts, highest = np.bincount(cells, minlength=size), np.full(size, -_LOGIT_LIMIT, dtype=logits.dtype)
    np.maximum.at(highest, cells, heard)
    own, mass = logits.repeat(num_types), np.bincount(cells, _sigmoid(heard), size)
    mean = np.bincount(cells, heard, size) / counts.clip(min=1)
    columns = [
        (highest - own) / _LOGIT_SCALE,
        (mean - own) / _LOGIT_SCALE,
        2 * _sigmoid(highest),
        np.log1p(mass),
        np.ones(size),
    ]
    return (np.stack(columns, axis=1) * (counts > 0)[:, None]).reshape(len(logits), _SUMMARIES * num_types)


def _sigmoid(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-logits))
