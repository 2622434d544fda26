"""A model with its optimiser: one step of training, on one process or several."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sgtgeo.model.loss import Gold, WordTargets, span_loss, word_loss
from sgtgeo.model.network import Inputs, SpanModel, collate
from sgtgeo.model.tensor_buffer import TensorBuffer
from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import PackedGraph
from sgtgeo.training.engine.masking import mask
from sgtgeo.training.engine.processes import Process, averaging_gradients

_MAX_GRADIENT_NORM = 1.0


class Minibatch(NamedTuple):
    """One process's part of a step. ``scale`` is 1 over the whole step's sentences, or 0 if the part is a stand-in."""

    inputs: Inputs
    gold: Gold
    words: WordTargets | None
    scale: float


class Learner:
    """Trains ``model``, which is already on the device, over ``steps`` steps.

    A step depends only on its number, its batches and ``tensors()``, so that a resumed run repeats it exactly.

    Args:
        settings: Those of a plan, in which none is open.
        mask_id: The token that stands in for a masked subword, if the encoder has one.
    """

    def __init__(
        self, model: SpanModel, settings: Settings, process: Process, *, steps: int, mask_id: int | None
    ) -> None:
        self._model, self._settings, self._process = model, settings, process
        self._steps, self._mask_id = steps, mask_id
        model.encoder.freeze_embeddings(settings.freeze_embeddings)
        self._weights: dict[str, Tensor] = {name: w for name, w in model.named_parameters() if w.requires_grad}
        self._best: dict[str, Tensor] = {}
        self._optimizer = _optimizer(model, settings)
        self._peaks = [group["lr"] for group in self._optimizer.param_groups]
        self._forward = averaging_gradients(process, model)

    def prepare(self, number: int, batches: Sequence[Sequence[PackedGraph]]) -> TensorBuffer[Minibatch]:
        """The host's work for a step that learns from ``batches`` as from one. Process ``i`` takes the ``i``-th."""
        # A process that is left without a batch must still take part in the exchange of gradients.
        is_idle = self._process.index >= len(batches)
        batch = collate([graph.open() for graph in (batches[0][:1] if is_idle else batches[self._process.index])])
        if self._settings.subword_masking and self._mask_id is not None:
            mask(batch, self._mask_id, self._settings.subword_masking, self._seed_of(number))
        inputs = self._model.prepare(batch)
        scale = 0.0 if is_idle else 1 / sum(graph.sentences for graphs in batches for graph in graphs)
        words = WordTargets.of(batch) if self._settings.word_loss else None
        return TensorBuffer(Minibatch(inputs, Gold.among(inputs.spans, batch), words, scale))

    def step(self, number: int, prepared: TensorBuffer[Minibatch]) -> Tensor:
        """Returns the loss a sentence. It stays on the device, since reading it would wait for the step to end."""
        torch.manual_seed(self._seed_of(number))
        inputs, gold, words, scale = prepared.open(self._process.device)
        scores = self._forward(inputs)
        loss = span_loss(scores.logits, gold)
        if words is not None and scores.word_logits is not None:
            loss = loss + word_loss(scores.word_logits, words)
        loss = loss * scale
        # The processes' gradients are averaged.
        (loss * self._process.count).backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), _MAX_GRADIENT_NORM)
        for group, peak in zip(self._optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * rate_share(number, self._steps, self._settings.warmup)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return self._process.total(loss.detach())

    def _seed_of(self, number: int) -> int:
        return self._settings.seed + 7919 * (1 + number * self._process.count + self._process.index)

    def keep_as_best(self) -> None:
        self._best = {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}

    def finish(self) -> None:
        """Go back to the weights that were kept as the best, if any, and forget all else."""
        for name, value in self._best.items():
            self._weights[name].detach().copy_(value)
        self._best = {}
        self._optimizer.state.clear()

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


def rate_share(step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate at ``step``, counted from 0: a linear rise and then a linear fall."""
    rising = round(warmup * steps)
    return step / rising if step < rising else (steps - step) / (steps - rising)


def _optimizer(model: SpanModel, settings: Settings) -> torch.optim.AdamW:
    """Adam at its peak rates, one for pretrained weights and one for new ones."""
    pretrained = set(model.encoder.pretrained_weights())
    groups = [
        {
            "params": [
                weight
                for weight in model.parameters()
                if weight.requires_grad and (weight in pretrained) == is_pretrained and (weight.dim() > 1) == decays
            ],
            "lr": settings.encoder_learning_rate if is_pretrained else settings.learning_rate,
            "weight_decay": settings.weight_decay if decays else 0.0,
        }
        for is_pretrained in (True, False)
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)
