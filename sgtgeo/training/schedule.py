"""What is trained when, and how fast."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from sgtgeo.model.loader import by_token_count
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings
from sgtgeo.training.examples import PackedGraph

# The settings that follow the device and the data where they are left open.
PACED = ("batch_tokens", "epochs", "learning_rate", "encoder_learning_rate")

_CPU_BATCH_TOKENS = 768
# Small corpora need many passes and large ones few, so the default is a number of steps.
_STEPS = 2300
_MIN_EPOCHS, _MAX_EPOCHS = 3, 40
# Longer training learns which entities lack their labels.
_STEPS_ON_PARTIAL_LABELS = 1300
_LEARNING_RATE = 2e-3
# The rate that suits 6 layers of 384 channels. It gives 5e-5 for a base model and 2e-5 for a large one.
_RATE_TIMES_SIZE = 2e-4 * 6 * 384
_MAX_ENCODER_RATE = 1e-3
# The encoder moves less, so that it keeps what it knows of an earlier model's types beyond the new texts.
_RATE_SHARE_TO_KEEP = 0.25

# Under small_data: passes over the labelled text or a copy of it, in batches so small that the steps are enough.
_SMALL_PASSES, _SMALL_MOST_PASSES = 20, 100
_SMALL_FEWEST_TOKENS, _SMALL_MOST_TOKENS = 60_000, 1_200_000
_SMALL_STEPS, _SMALLEST_BATCH = 400, 192
_BARE_PASSES, _BARE_MOST_TOKENS = 6, 300_000
_SMALL_RATE_SHARE = 0.4

# A GPU takes as long for a small batch as for a large one. So it gets the largest that leaves this many steps,
_GPU_STEPS, _GPU_STEPS_IN_EPOCH = 600, 32
# with more epochs, and with rates that grow as the square root of the batch, up to a limit.
_GPU_EPOCHS_FACTOR = 1.25
_MAX_RATE_FACTOR = 2.0
# A token of a base encoder takes under a fifth of this for the backward pass.
_GPU_BYTES_A_TOKEN = 4 << 20


class Pace(NamedTuple):
    """A value for each of ``PACED``."""

    batch_tokens: int
    epochs: int
    learning_rate: float
    encoder_learning_rate: float


def largest_batch(device: torch.device) -> int:
    """The most tokens that a step is given unasked."""
    if device.type != "cuda":
        return _CPU_BATCH_TOKENS
    return min(torch.cuda.get_device_properties(device).total_memory // _GPU_BYTES_A_TOKEN, 16384)


def is_mostly_partial(graphs: Sequence[PackedGraph]) -> bool:
    """Whether most of the text may have entities that lack their labels."""
    return sum(graph.tokens if graph.is_partial else -graph.tokens for graph in graphs) > 0


def choose_pace(
    settings: Settings,
    graphs: Sequence[PackedGraph],
    *,
    encoder_size: int,
    most_tokens: int,
    processes: int,
    own_tokens: int = 0,
    bare_tokens: int = 0,
    keeps_types: bool = False,
) -> Pace:
    """The settings' own values, and for those left open what suits the data and the device.

    Args:
        encoder_size: Its layers times its channels.
        most_tokens: From ``largest_batch``.
        own_tokens: Under ``small_data``, those of the labelled text without its copies.
        bare_tokens: Likewise, those of the bare text with its copies.
        keeps_types: It goes on from a model with types that the data does not mark.
    """
    if settings.small_data:
        (batch, epochs), factor = _of_small_data(settings, graphs, own_tokens, bare_tokens, processes), 1.0
    else:
        batch, epochs, factor = _of_large_data(settings, graphs, most_tokens, processes)
    share = _RATE_SHARE_TO_KEEP if keeps_types else _SMALL_RATE_SHARE if settings.small_data else 1.0
    encoder_rate = min(factor * _RATE_TIMES_SIZE / encoder_size, _MAX_ENCODER_RATE)
    return Pace(
        settings.batch_tokens or batch,
        settings.epochs or epochs,
        settings.learning_rate or factor * _LEARNING_RATE,
        settings.encoder_learning_rate or share * encoder_rate,
    )


def small_passes(tokens: int) -> int:
    """How often labelled text of this size, or a copy of it, is read under ``small_data``."""
    wanted = min(max(_SMALL_PASSES * tokens, _SMALL_FEWEST_TOKENS), _SMALL_MOST_TOKENS)
    return min(max(round(wanted / tokens), _MIN_EPOCHS), _SMALL_MOST_PASSES)


def _of_small_data(
    settings: Settings, graphs: Sequence[PackedGraph], own_tokens: int, bare_tokens: int, processes: int
) -> tuple[int, int]:
    """The batch and the epochs."""
    tokens = sum(graph.tokens for graph in graphs)
    wanted = small_passes(own_tokens) * own_tokens + min(_BARE_PASSES * bare_tokens, _BARE_MOST_TOKENS)
    epochs = settings.epochs or max(round(wanted / tokens), 1)
    in_step = min(max(epochs * tokens // _SMALL_STEPS, _SMALLEST_BATCH), _CPU_BATCH_TOKENS)
    return max(in_step // processes, 1), epochs


def _of_large_data(
    settings: Settings, graphs: Sequence[PackedGraph], most_tokens: int, processes: int
) -> tuple[int, int, float]:
    """The batch, the epochs, and the factor by which the rates grow."""
    tokens, batch = [graph.tokens for graph in graphs], settings.batch_tokens or _CPU_BATCH_TOKENS
    steps, fewest = (_STEPS_ON_PARTIAL_LABELS, 1) if is_mostly_partial(graphs) else (_STEPS, _MIN_EPOCHS)
    batches = len(next(shuffled_batches(tokens, batch, settings.seed)))
    epochs = min(max(round(steps / batches), fewest), _MAX_EPOCHS)
    longer = settings.epochs or min(round(epochs * _GPU_EPOCHS_FACTOR), _MAX_EPOCHS)
    in_step = sum(tokens) / max(_GPU_STEPS / longer, _GPU_STEPS_IN_EPOCH)
    if settings.batch_tokens or min(most_tokens, in_step) <= batch:
        return batch, epochs, 1.0
    factor = min(math.sqrt(min(in_step, most_tokens * processes) / batch), _MAX_RATE_FACTOR)
    return min(max(int(in_step / processes), batch), most_tokens), longer, factor


def shuffled_batches(token_counts: Sequence[int], batch_tokens: int, seed: int) -> Iterator[list[list[int]]]:
    """For one epoch after another, its batches of graph indices."""
    generator = random.Random(seed)
    while True:
        order = generator.sample(range(len(token_counts)), len(token_counts))
        yield list(by_token_count(((index, token_counts[index]) for index in order), batch_tokens))


def rate_share(step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate at ``step``, counted from 0: a linear rise and then a linear fall."""
    rising = round(warmup * steps)
    return step / rising if step < rising else (steps - step) / (steps - rising)


def make_optimizer(model: SpanModel, pace: Pace, weight_decay: float) -> torch.optim.AdamW:
    """Adam at its peak rates, one for pretrained weights and one for new ones."""
    pretrained = set(model.encoder.pretrained_weights())
    groups = [
        {
            "params": [
                weight
                for weight in model.parameters()
                if weight.requires_grad and (weight in pretrained) == is_pretrained and (weight.dim() > 1) == decays
            ],
            "lr": pace.encoder_learning_rate if is_pretrained else pace.learning_rate,
            "weight_decay": weight_decay if decays else 0.0,
        }
        for is_pretrained in (True, False)
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)
