"""The training loop."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from accelerate import Accelerator
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from torch_geometric.loader import DataLoader

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import SpanGraphData
from sgtgeo.metrics import Report
from sgtgeo.model.loss import span_loss
from sgtgeo.model.network import SpanModel
from sgtgeo.model.precision import autocast
from sgtgeo.model.scheme import Scheme
from sgtgeo.settings import Settings
from sgtgeo.training.dev import Example, score_dev
from sgtgeo.training.schedule import make_optimizer, plan_epochs

logger = logging.getLogger(__name__)

_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Fit:
    """The best epoch, counted from 1, with its dev scores and threshold, and a row for every epoch."""

    epoch: int
    report: Report
    threshold: float
    history: list[dict[str, Any]]


def fit(
    model: SpanModel,
    scheme: Scheme,
    graphs: Sequence[SpanGraphData],
    dev: Sequence[Example],
    settings: Settings,
    accelerator: Accelerator,
) -> Fit:
    """Train ``model``, already on the device, and leave it in evaluation mode at its best dev epoch."""
    epochs = plan_epochs([len(graph.token_ids) for graph in graphs], settings)
    steps = sum(map(len, epochs))
    model.encoder.transformer.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
    optimizer, scheduler = make_optimizer(model, settings, steps)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    history: list[dict[str, Any]] = []
    best: Fit | None = None

    with _progress_bar() as bar:
        task = bar.add_task("", total=steps)
        for epoch, batches in enumerate(epochs, start=1):
            total_loss = 0.0
            with _training_mode(model):
                for step, batch in enumerate(DataLoader(graphs, batch_sampler=batches), start=1):
                    batch = batch.to(accelerator.device)
                    with autocast(settings.precision, accelerator.device):
                        loss = span_loss(model(batch), batch)
                    total_loss += loss.item()
                    if not math.isfinite(total_loss):
                        raise SgtgeoError(
                            f"epoch {epoch}, step {step}: the loss is not finite. "
                            "Lower learning_rate and encoder_learning_rate."
                        )
                    accelerator.backward(loss)
                    accelerator.clip_grad_norm_(trained, _MAX_GRADIENT_NORM)
                    optimizer.step()
                    scheduler.step()
                    optimizer.zero_grad()
                    bar.update(
                        task,
                        advance=1,
                        description=f"epoch {epoch}/{len(epochs)}  loss {total_loss / step:.3f}",
                    )

            report, threshold = score_dev(model, scheme, dev, settings)
            scores = {"precision": report.precision, "recall": report.recall, "f1": report.f1}
            history.append({"loss": total_loss / len(batches), "threshold": threshold, **scores})
            if best is None or report.f1 >= best.report.f1:
                best = Fit(epoch, report, threshold, history)
                best_weights = [weight.detach().to("cpu", copy=True) for weight in trained]
            minutes_left = (bar.tasks[0].elapsed or 0) / 60 * (steps / bar.tasks[0].completed - 1)
            logger.info(
                "epoch %d/%d  loss %.3f  dev P %.2f R %.2f F1 %.2f at threshold %.2f  %.1f min left",
                *(
                    epoch,
                    len(epochs),
                    history[-1]["loss"],
                    *(100 * s for s in scores.values()),
                    threshold,
                    minutes_left,
                ),
            )

    assert best is not None
    for weight, value in zip(trained, best_weights, strict=True):
        weight.detach().copy_(value)
    return best


@contextmanager
def _training_mode(model: SpanModel) -> Iterator[None]:
    """On a CPU, plain attention trains faster than PyTorch's fused one, which is the faster to tag with."""
    transformer = model.encoder.transformer
    implementation = transformer.config._attn_implementation
    if transformer.device.type == "cpu" and implementation == "sdpa":
        transformer.set_attn_implementation("eager")
    model.train()
    yield
    model.eval()
    if transformer.config._attn_implementation != implementation:
        transformer.set_attn_implementation(implementation)


def _progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=300,
        disable=not console.is_terminal,
    )
