"""A scorer's real mistakes, on dev data and out of fold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import gather_object

from sgtgeo.document import Document, bare
from sgtgeo.graph import SpanGraphData, ToSpanGraph
from sgtgeo.graph.first_pass import Floats
from sgtgeo.model.decoding import select
from sgtgeo.model.first_passes import first_passes, scored_nodes
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.refiners.proposals import PLAUSIBLE_LOGIT, Proposals, propose
from sgtgeo.model.refiners.vote import vote
from sgtgeo.model.trained import TrainedModel
from sgtgeo.text.segmentation import Ints
from sgtgeo.training.calibration import GoldMentions
from sgtgeo.training.engine.processes import Process
from sgtgeo.training.texts import Texts


class Section(NamedTuple):
    """The proposals for a section of the document of that number. ``offsets`` is each one's range of characters."""

    document: int
    proposals: Proposals
    offsets: Ints

    @classmethod
    def of(cls, document: int, proposals: Proposals, word_offsets: Ints) -> Section:
        nodes, node, _ = proposals
        return cls(
            document,
            proposals,
            np.stack([word_offsets[nodes.first[node], 0], word_offsets[nodes.last[node], 1]], axis=1),
        )


@dataclass(frozen=True)
class HeldOut:
    """Gold documents that a scorer has not learnt from, and its proposals for them. Arrays run over all sections."""

    documents: Texts
    gold: GoldMentions
    sections: Sequence[Section]
    label_space: LabelSpace

    @cached_property
    def mentions(self) -> Ints:
        """``[num_proposals, 4]``, as in ``GoldMentions``."""
        rows = [
            np.column_stack([np.full(len(offsets), number), offsets, p.label]) for number, p, offsets in self.sections
        ]
        return np.concatenate([np.empty((0, 4), dtype=np.int64), *rows])

    def logits(self, *, voted: bool = False) -> Floats:
        """The first pass, or what ``refine=vote`` makes of it."""
        own = (_voted(section.proposals) if voted else section.proposals.logits for section in self.sections)
        return np.concatenate([np.empty(0, dtype=np.float32), *own])

    def decode(self, logits: Floats) -> Ints:
        """The places of the proposals that decoding keeps at the lowest threshold."""
        ranked = np.argsort(-logits, kind="stable")[: (logits > PLAUSIBLE_LOGIT).sum()]
        labels = [self.label_space.labels[label] for label in self.mentions[ranked, 3].tolist()]
        return ranked[select(self._words[ranked].tolist(), labels, self.label_space)]

    @cached_property
    def _words(self) -> Ints:
        """``[num_proposals, 2]`` first and last words, counted on through the sections."""
        spans, start = [np.empty((0, 2), dtype=np.int64)], 0
        for nodes, node, _ in (section.proposals for section in self.sections):
            spans.append(start + np.stack([nodes.first[node], nodes.last[node]], axis=1))
            start += len(nodes.words.form)
        return np.concatenate(spans)


def _voted(proposals: Proposals) -> Floats:
    nodes, node, label = proposals
    twins = torch.from_numpy(np.unique(nodes.phrase[node] * nodes.logits.shape[1] + label, return_inverse=True)[1])
    voted = vote(torch.from_numpy(proposals.logits)[:, None], twins, len(twins)).flatten().numpy()
    return np.where(nodes.is_candidate[node], voted, proposals.logits)


def scored(
    scorer: TrainedModel, texts: list[Document], first: int, builder: ToSpanGraph, process: Process
) -> list[Section]:
    """The documents are numbered from ``first``. The processes share the work, and each gets all of it."""
    own = list(enumerate(texts, first))[process.index :: process.count]
    graphs = first_passes(scorer.network, (builder.sections(bare(d), scorer.settings.section_words) for _, d in own))
    sections = [
        section for (number, _), parts in zip(own, graphs, strict=True) for section in sections_of(number, parts)
    ]
    return sorted(gather_object(sections), key=lambda section: section.document)


def sections_of(document: int, graphs: Iterable[SpanGraphData]) -> Iterator[Section]:
    for graph in graphs:
        proposals = propose(scored_nodes(graph))
        if len(proposals.node):
            nodes = proposals.nodes.with_nearest(graph.x.numpy()[proposals.nodes.rows])
            yield Section.of(document, proposals._replace(nodes=nodes), graph.word_offsets.numpy())
