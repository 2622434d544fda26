"""The fifth stage of a training: the scorer's real mistakes, on dev data and out of fold."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import gather_object

from sgtgeo.corpus.repeats import text_key
from sgtgeo.document import Document, bare
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.first_pass import Floats
from sgtgeo.model.decoding import select
from sgtgeo.model.first_passes import first_passes, scored_nodes
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.refiners.proposals import PLAUSIBLE_LOGIT, Proposals, propose
from sgtgeo.model.refiners.vote import vote
from sgtgeo.model.trained import TrainedModel
from sgtgeo.text.segmentation import Ints
from sgtgeo.training.calibration import GoldMentions
from sgtgeo.training.data import TrainingData
from sgtgeo.training.scorer import Run, fit_scorer
from sgtgeo.training.splits import folds_of
from sgtgeo.training.texts import Texts

logger = logging.getLogger(__name__)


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


def fit_scorers(data: TrainingData, run: Run) -> tuple[TrainedModel, HeldOut]:
    """Each fold is scored by a scorer that learns from the other folds. The model's own comes last, and scores dev.

    With few labels it starts from the mean of their weights, so that it has the good of their training too.
    """
    corpus, settings = data.corpus, run.plan.settings
    dev = list(chain(corpus.dev, corpus.gold if settings.freeze_scorer else ()))
    documents, sections, mean = Texts(dev), list[Section](), dict[str, torch.Tensor]()
    folds = folds_of(corpus, settings.folds or 0, settings.seed)
    for number, keys in enumerate(folds, 1):
        logger.info(
            "fold %d of %d: a scorer that has not seen those texts, so that its mistakes show", number, len(folds)
        )
        scorer = fit_scorer(data.without(keys), run, f".fold-{number}")
        texts = [d for d in corpus.gold if text_key(d.text) in keys]
        sections += _scored(scorer, texts, len(documents), data, run)
        for document in texts:
            documents.append(document)
        # Twice the training would take a model twice as far from the one of --init.
        if settings.small_data and not run.initial:
            for name, weight in scorer.network.state_dict().items():
                mean[name] = mean.get(name, weight).lerp(weight, 1 / number)
        del scorer
    if folds:
        logger.info("now the model's own scorer, on all the texts")
    scorer = fit_scorer(data, run, start=mean)
    labels = data.label_space.labels
    # The dev data, which comes first, may mark types that the training files do not.
    unscored = [data.unscored] * len(data.dev) + [set(labels) - corpus.marked_types] * (len(documents) - len(data.dev))
    sections = _scored(scorer, dev, 0, data, run) + sections
    return scorer, HeldOut(documents, GoldMentions(documents, labels, unscored), sections, data.label_space)


def _scored(scorer: TrainedModel, texts: list[Document], first: int, data: TrainingData, run: Run) -> list[Section]:
    """The documents are numbered from ``first``. The processes share the work, and each gets all of it."""
    own = list(enumerate(texts, first))[run.process.index :: run.process.count]
    graphs = first_passes(
        scorer.network, (data.builder.sections(bare(d), scorer.settings.section_words) for _, d in own)
    )
    scored = [section for (number, _), parts in zip(own, graphs, strict=True) for section in sections_of(number, parts)]
    return sorted(gather_object(scored), key=lambda section: section.document)


def sections_of(document: int, graphs: Iterable[SpanGraphData]) -> Iterator[Section]:
    for graph in graphs:
        proposals = propose(scored_nodes(graph))
        if len(proposals.node):
            nodes = proposals.nodes.with_nearest(graph.x.numpy()[proposals.nodes.rows])
            yield Section.of(document, proposals._replace(nodes=nodes), graph.word_offsets.numpy())
