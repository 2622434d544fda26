"""A model with its optimiser: one step of training, on one process or several."""

from collections.abc import Mapping, Sequence

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from torch import Tensor
from torch_geometric.data import Batch

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.encoder.precision import autocast
from sgtgeo.model.loss import span_loss
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings
from sgtgeo.training.processes import averaging_gradients
from sgtgeo.training.schedule import make_optimizer, rate_share

_MAX_GRADIENT_NORM = 1.0


class Learner:
    """Trains ``model``, which is already on the device, over ``steps`` steps.

    A step depends only on its number, its batches and ``tensors()``, so that a resumed run repeats it exactly.
    """

    def __init__(
        self, model: SpanModel, settings: Settings, steps: int, process: PartialState, labelled_share: float = 1.0
    ) -> None:
        model.encoder.transformer.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        self._settings, self._steps, self._process = settings, steps, process
        self._weights: dict[str, Tensor] = {name: w for name, w in model.named_parameters() if w.requires_grad}
        self._score_features = model.score_features
        if model.score_features is not None:
            self._weights |= model.score_features.named_buffers("score_features")
        self._separate_weights = model.separate_weights()
        self._labelled_share = labelled_share
        self._best: dict[str, Tensor] = {}
        self._optimizer = make_optimizer(model, settings)
        self._peaks = [group["lr"] for group in self._optimizer.param_groups]
        self._model = averaging_gradients(process, model)

    def step(self, number: int, batches: Sequence[Sequence[SpanGraphData]]) -> float:
        """Learn from ``batches`` as from one, and return the loss a sentence. Process ``i`` computes the ``i``-th."""
        process, settings = self._process, self._settings
        index = process.process_index
        torch.manual_seed(settings.seed + 7919 * (1 + number * process.num_processes + index))
        # A process that is left without a batch must still take part in the exchange of gradients.
        is_idle = index >= len(batches)
        batch = Batch.from_data_list(list(batches[0][:1] if is_idle else batches[index])).to(process.device)
        sentences = sum(len(graph.sentence_start) for graphs in batches for graph in graphs)
        with autocast(settings.precision, process.device):
            scores = self._model(batch)
            loss = span_loss(scores, batch, self._labelled_share) * (0.0 if is_idle else 1 / sentences)
        # The processes' gradients are averaged.
        (loss * process.num_processes).backward()
        for weights in self._separate_weights:
            torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
        for group, peak in zip(self._optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * rate_share(number, self._steps, settings.warmup)
        self._optimizer.step()
        self._optimizer.zero_grad()
        if self._score_features is not None:
            found = scores.first_pass.detach().relu() * (not is_idle)
            self._score_features.track(*reduce(torch.stack([found.sum(), found.sign().sum()]), "sum").tolist())
        return reduce(loss.detach(), "sum").item()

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
