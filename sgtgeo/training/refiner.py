"""The fifth stage of a training: fitting the stacked refiner to the scorer's held-out mistakes."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sgtgeo.graph.first_pass import Floats
from sgtgeo.model.loader import by_token_count
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners.corrector import Corrector
from sgtgeo.model.refiners.proposals import ProposalGraph
from sgtgeo.model.refiners.stacked import StackedRefiner
from sgtgeo.model.trained import TrainedModel
from sgtgeo.training.calibration import fold_of
from sgtgeo.training.engine.learner import rate_share
from sgtgeo.training.engine.processes import Process, on_main_process
from sgtgeo.training.held_out import HeldOut

logger = logging.getLogger(__name__)

# A few hundred mistakes are soon learnt by heart, so both parts are held close to where they start.
_RIDGE, _NEWTON_STEPS = 50.0, 10
# The slope on the logits, which comes first among the features, and the bias are nearly free.
_FREE_RIDGE = 0.5
_PROPOSALS_A_STEP, _EPOCHS, _MOST_STEPS = 1000, 8, 150
_LEARNING_RATE, _WARMUP, _WEIGHT_DECAY, _CORRECTION_PENALTY = 3e-3, 0.1, 0.1, 0.03


class _Batch(NamedTuple):
    """``folds`` is -1 for a proposal whose type the labels say nothing of."""

    graph: ProposalGraph
    targets: Tensor
    folds: Tensor


def fit_refiner(scorer: TrainedModel, held_out: HeldOut, process: Process) -> tuple[TrainedModel, Floats | None]:
    """The model with its graph, and that graph's cross-validated logits for the proposals, if it is to have one."""
    settings = scorer.settings
    if scorer.network.refiner.is_learnt or settings.graph == "none":
        return scorer, None
    if not held_out.documents:
        logger.warning("no graph is trained, since the teacher finds too few entities to hold some out")
        refine = None if settings.refine == "graph" else settings.refine
        return replace(scorer, settings=settings.without_edges().model_copy(update={"refine": refine})), None

    def fitted() -> tuple[dict[str, Tensor], Floats]:
        graphs = [refiner.graph_of(section.proposals) for section in held_out.sections]
        logits = cross_fit(refiner.correctors, graphs, held_out, settings.seed)
        refiner.is_refined[held_out.gold.unscored] = False
        return refiner.state_dict(), np.where(
            held_out.gold.speaks_of(held_out.mentions), logits, held_out.logits(voted=True)
        )

    torch.manual_seed(settings.seed)
    refiner = StackedRefiner(settings, len(scorer.label_space.labels))
    weights, logits = on_main_process(process, fitted)
    refiner.load_state_dict(weights)
    return replace(scorer, network=SpanModel(scorer.network.scorer, refiner.to(process.device)).eval()), logits


def cross_fit(members: Iterable[Corrector], graphs: Sequence[ProposalGraph], held_out: HeldOut, seed: int) -> Floats:
    """Each member learns from all the folds but its own, and gives that fold's part of the ``[num_proposals]`` logits.

    Args:
        graphs: One for each of ``held_out.sections``.
    """
    mentions, gold = held_out.mentions, held_out.gold
    logits = np.zeros(len(mentions), dtype=np.float32)
    if not graphs:
        return logits
    joined = [
        ProposalGraph.join(part) for part in by_token_count(((g, len(g.logits)) for g in graphs), _PROPOSALS_A_STEP)
    ]
    sizes, folds = [len(graph.logits) for graph in joined], fold_of(mentions)
    columns = (
        torch.from_numpy(gold.has(mentions)).float(),
        torch.from_numpy(np.where(gold.speaks_of(mentions), folds, -1)),
    )
    batches = list(map(_Batch, joined, *(column.split(sizes) for column in columns)))
    for fold, member in enumerate(members):
        torch.manual_seed(seed + fold)
        learnt = [
            (batch, rows)
            for batch in batches
            if len(rows := ((batch.folds >= 0) & (batch.folds != fold)).nonzero().flatten())
        ]
        if learnt:
            _fit_linear(member, learnt)
            _fit_layers(member.train(), learnt)
        with torch.no_grad():
            logits[folds == fold] = torch.cat([member.eval()(graph) for graph in joined]).numpy()[folds == fold]
    return logits


@torch.no_grad()
def _fit_linear(member: Corrector, learnt: Sequence[tuple[_Batch, Tensor]]) -> None:
    """Ridge logistic regression by Newton's method, whose steps are halved until the loss falls."""
    parts = ((batch.graph.features[rows], batch.graph.logits[rows], batch.targets[rows]) for batch, rows in learnt)
    features, offsets, targets = (torch.cat(column).double() for column in zip(*parts, strict=True))
    features = functional.pad(features, (0, 1), value=1.0)
    ridge = torch.full_like(features[0], _RIDGE).index_fill_(0, torch.tensor([0, -1]), _FREE_RIDGE)

    def loss(weights: Tensor) -> Tensor:
        fit = functional.binary_cross_entropy_with_logits(offsets + features @ weights, targets, reduction="sum")
        return fit + (ridge * weights.square()).sum() / 2

    weights = torch.zeros_like(ridge)
    for _ in range(_NEWTON_STEPS):
        chances, before = (offsets + features @ weights).sigmoid(), loss(weights)
        hessian = (features.T * (chances * (1 - chances))) @ features + ridge.diag()
        step = torch.linalg.solve(hessian, features.T @ (chances - targets) + ridge * weights)
        weights = next((new for halving in range(20) if loss(new := weights - step / 2**halving) < before), weights)
        if before - loss(weights) < 0.01:
            break
    member.linear.weight.copy_(weights[None, :-1])
    member.linear.bias.copy_(weights[-1:])


def _fit_layers(member: Corrector, learnt: Sequence[tuple[_Batch, Tensor]]) -> None:
    """They learn what the linear model leaves, in a few steps."""
    weights = [weight for name, weight in member.named_parameters() if not name.startswith("linear.")]
    optimizer = torch.optim.AdamW(weights, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    steps = min(_EPOCHS * len(learnt), _MOST_STEPS)
    order = chain.from_iterable(torch.randperm(count).tolist() for count in repeat(len(learnt)))
    for step, (batch, rows) in enumerate(learnt[index] for index in islice(order, steps)):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * rate_share(step, steps, _WARMUP)
        start, correction = (
            member.linear_logits(batch.graph).detach()[rows],
            member.layers_correction(batch.graph).index_select(0, rows),
        )
        loss = functional.binary_cross_entropy_with_logits(start + correction, batch.targets[rows], reduction="sum")
        ((loss + _CORRECTION_PENALTY * correction.square().sum()) / _PROPOSALS_A_STEP).backward()
        optimizer.step()
        optimizer.zero_grad()
