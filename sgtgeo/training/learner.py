"""A model with its optimiser: one step of training, on one process or several."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sgtgeo.model.loss import Gold, word_loss, word_targets
from sgtgeo.model.network import Inputs, SpanModel, collate
from sgtgeo.model.tensor_buffer import TensorBuffer
from sgtgeo.training.examples import PackedGraph
from sgtgeo.training.masking import mask
from sgtgeo.training.processes import Process, averaging_gradients
from sgtgeo.training.schedule import rate_share

_MAX_GRADIENT_NORM = 1.0


class Lesson(NamedTuple):
    """One process's part of a step.

    Attributes:
        words: From ``word_targets``, if the words have a loss of their own.
        weight: 1 over the whole step's sentences, or 0 if the part is a stand-in.
    """

    inputs: Inputs
    gold: Gold
    words: Tensor | None
    weight: float


class Learner:
    """Trains ``model``, which is already on the device, over ``steps`` steps.

    A step depends only on its number, its batches and ``tensors()``, so that a resumed run repeats it exactly.

    Args:
        optimizer: At its peak rates.
        mask_id: The token that stands in for some of the subwords, if any is to.
        word_labels: The number of types, if the words are to have a loss of their own.
    """

    def __init__(
        self,
        model: SpanModel,
        optimizer: torch.optim.Optimizer,
        process: Process,
        *,
        steps: int,
        warmup: float,
        seed: int,
        mask_id: int | None = None,
        word_labels: int | None = None,
    ) -> None:
        self._model, self._optimizer, self._process = model, optimizer, process
        self._steps, self._warmup, self._seed = steps, warmup, seed
        self._mask_id, self._word_labels = mask_id, word_labels
        self._weights: dict[str, Tensor] = {name: w for name, w in model.named_parameters() if w.requires_grad}
        self._weights |= model.refiner.named_buffers("refiner")
        self._groups = model.refiner.weight_groups(model.scorer)
        self._best: dict[str, Tensor] = {}
        self._peaks = [group["lr"] for group in optimizer.param_groups]
        self._forward = averaging_gradients(process, model)

    def prepare(self, number: int, batches: Sequence[Sequence[PackedGraph]]) -> TensorBuffer[Lesson]:
        """The host's work for a step that learns from ``batches`` as from one. Process ``i`` takes the ``i``-th."""
        # A process that is left without a batch must still take part in the exchange of gradients.
        is_idle = self._process.index >= len(batches)
        batch = collate([graph.open() for graph in (batches[0][:1] if is_idle else batches[self._process.index])])
        if self._mask_id is not None:
            mask(batch, self._mask_id, self._seed_of(number))
        inputs = self._model.prepare(batch)
        sentences = sum(graph.sentences for graphs in batches for graph in graphs)
        words = word_targets(batch, self._word_labels) if self._word_labels else None
        return TensorBuffer(Lesson(inputs, Gold.among(inputs.spans, batch), words, 0.0 if is_idle else 1 / sentences))

    def step(self, number: int, prepared: TensorBuffer[Lesson]) -> Tensor:
        """Returns the loss a sentence. It stays on the device, since reading it would wait for the step to end."""
        process, refiner = self._process, self._model.refiner
        torch.manual_seed(self._seed_of(number))
        inputs, gold, words, weight = prepared.open(process.device)
        scores = self._forward(inputs)
        loss = refiner.loss(scores, gold)
        if words is not None and scores.word_logits is not None:
            loss = loss + word_loss(scores.word_logits, words)
        loss = loss * weight
        # The processes' gradients are averaged.
        (loss * process.count).backward()
        for weights in self._groups:
            torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
        for group, peak in zip(self._optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * rate_share(number, self._steps, self._warmup)
        self._optimizer.step()
        self._optimizer.zero_grad()
        refiner.after_step(scores, lambda values: process.total(values * (weight > 0)))
        return process.total(loss.detach())

    def _seed_of(self, number: int) -> int:
        return self._seed + 7919 * (1 + number * self._process.count + self._process.index)

    def keep_as_best(self) -> None:
        self._best = {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}

    def return_to_best(self) -> None:
        """Without an earlier ``keep_as_best`` the weights stay as they are."""
        for name, value in self._best.items():
            self._weights[name].detach().copy_(value)

    def tensors(self) -> dict[str, Tensor]:
        """The trained weights, the best ones and the optimiser's state, as ``KIND/WEIGHT``."""
        tensors = {f"best/{name}": value for name, value in self._best.items()}
        for name, weight in self._weights.items():
            state = {"weight": weight.detach(), **self._optimizer.state.get(weight, {})}
            tensors |= {f"{kind}/{name}": value for kind, value in state.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """The reverse of ``tensors``."""
        for name, weight in self._weights.items():
            weight.detach().copy_(tensors[f"weight/{name}"])
        for key, value in tensors.items():
            kind, _, name = key.partition("/")
            if kind == "best":
                self._best[name] = value
            elif kind != "weight":
                self._optimizer.state[self._weights[name]][kind] = value.to(self._weights[name].device)
