"""Trains one variant on held-out first passes, and scores it on those of the test set."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from experiments.variants.arms import Arm
from sgtgeo.graph.first_pass import Floats
from sgtgeo.model.loader import by_token_count
from sgtgeo.model.refiners.corrector import Corrector
from sgtgeo.model.refiners.proposals import ProposalGraph
from sgtgeo.model.refiners.stacked import MEMBERS
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Ints
from sgtgeo.training.held_out import HeldOut
from sgtgeo.training.refiner import cross_fit
from sgtgeo.training.selection import fit_logits

_PROPOSALS_AT_ONCE = 4000


class Result(NamedTuple):
    """Of one variant.

    Attributes:
        held_out: ``[seeds]`` F1 by cross-validation on what it was trained on. Choose by this.
        counts: ``[seeds, documents, 3]`` gold, predicted and correct mentions of the test set.
        seconds: Of CPU time, for one seed.
        mebibytes: What a pass over 1,000 proposals keeps for the backward pass.
    """

    held_out: np.ndarray
    counts: Ints
    seconds: float = 0.0
    mebibytes: float = 0.0
    edges_a_proposal: float = 0.0


def fixed(train: HeldOut, test: HeldOut, settings: Settings, *, voted: bool) -> Result:
    f1, counts = _scored(train, train.logits(voted=voted), test, test.logits(voted=voted), settings)
    return Result(np.array([f1]), counts[None])


def trained(arm: Arm, train: HeldOut, test: HeldOut, settings: Settings, seeds: Sequence[int]) -> Result:
    started = time.process_time()
    graphs = [arm.graph(section, settings) for section in train.sections]
    sized = ((graph, len(graph.logits)) for graph in (arm.graph(section, settings) for section in test.sections))
    tests = [ProposalGraph.join(part) for part in by_token_count(sized, _PROPOSALS_AT_ONCE)]
    results = []
    for seed in seeds:
        torch.manual_seed(seed)
        members = [arm.member(settings) for _ in range(MEMBERS)]
        logits = cross_fit(members, graphs, train, seed)
        with torch.no_grad():
            means = (torch.stack([member(graph) for member in members]).mean(dim=0) for graph in tests)
            results.append(_scored(train, logits, test, torch.cat([torch.empty(0), *means]).numpy(), settings))
    seconds, (f1, counts) = (time.process_time() - started) / len(seeds), zip(*results, strict=True)
    edges = sum(graph.edge_index.size(1) for graph in tests) / max(len(test.mentions), 1)
    return Result(np.array(f1), np.stack(counts), seconds, _kept_mebibytes(members[0], tests[0]) if tests else 0, edges)


def _scored(train: HeldOut, held_out: Floats, test: HeldOut, logits: Floats, settings: Settings) -> tuple[float, Ints]:
    """Every variant gets its calibration and its threshold in the same way, from ``train``."""
    fit, kept = fit_logits(train, held_out, settings)[1], test.decode(logits)
    mentions = test.mentions[kept[fit.calibration.of_logits(logits[kept]) >= fit.threshold]]
    columns = (test.gold.rows, mentions, mentions[test.gold.has(mentions)])
    return fit.counts.f1, np.stack([np.bincount(rows[:, 0], minlength=len(test.documents)) for rows in columns], axis=1)


def _kept_mebibytes(member: Corrector, graph: ProposalGraph) -> float:
    kept: dict[int, int] = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        member(graph)
    return sum(kept.values()) / 2**20 * 1000 / len(graph.logits)
