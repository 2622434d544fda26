"""The rules for the epochs, the batch and the learning rates."""

import math
from typing import NamedTuple

import torch

from sgtgeo.settings import Settings
from sgtgeo.training.engine.batches import shuffled_batches

_CPU_BATCH_TOKENS = 768
# Small corpora need many passes and large ones few, so the default is a number of steps.
_STEPS = 2300
_MIN_EPOCHS, _MAX_EPOCHS = 3, 40
# Longer training learns which entities lack their labels.
_STEPS_ON_PARTIAL_LABELS = 1300
_LEARNING_RATE = 2e-3
# The rate that suits 6 layers of 384 channels. It gives 5e-5 for a base model and 2e-5 for a large one.
_RATE_TIMES_SIZE = 2e-4 * 6 * 384
# With its many thin layers, ModernBERT would get so low a rate that few labels hardly move it.
_FAMILY_FACTORS = {"modernbert": 3.5}
_MAX_ENCODER_RATE = 1e-3
# The encoder moves less, so that it keeps what it knows of an earlier model's types beyond the new texts.
_RATE_SHARE_TO_KEEP = 0.25

# With few labels: passes over the labelled text or a copy of it, in batches so small that the steps are enough.
_SMALL_PASSES, _SMALL_MOST_PASSES = 20, 100
_SMALL_FEWEST_TOKENS, _SMALL_MOST_TOKENS = 60_000, 1_200_000
_SMALL_STEPS, _SMALLEST_BATCH = 400, 192
_BARE_PASSES, _BARE_MOST_TOKENS = 6, 300_000
_TAUGHT_TOKENS, _TAUGHT_MOST_EPOCHS = 450_000, 4
# Slow passes are half as many, and a higher rate makes up for some of that.
_SMALL_RATE_SHARE, _SLOW_RATE_SHARE = 0.4, 0.6

# A GPU takes as long for a small batch as for a large one. So it gets the largest that leaves this many steps,
_GPU_STEPS, _GPU_STEPS_IN_EPOCH = 600, 32
# with more epochs, and with rates that grow as the square root of the batch, up to a limit.
_GPU_EPOCHS_FACTOR = 1.25
_MAX_RATE_FACTOR = 2.0
# A token of a base encoder takes under a fifth of this for the backward pass.
_GPU_BYTES_A_TOKEN = 4 << 20


class Schedule(NamedTuple):
    """The settings of these names."""

    batch_tokens: int
    epochs: int
    learning_rate: float
    encoder_learning_rate: float


class Sizes(NamedTuple):
    """What a schedule depends on.

    Attributes:
        graphs: The tokens of each graph of an epoch, the copies included.
        labelled: The tokens of the labelled text, without its copies.
        bare: Those of the bare text, with its copies.
        is_mostly_partial: Most of the text may have entities that lack their labels.
        encoder: Its layers times its channels.
        family: Its ``model_type``.
        largest_batch: From ``largest_batch``.
        keeps_types: The run goes on from a model with types that the data does not mark.
        is_slow: A pass is slow for the device, as a base encoder's is on a CPU.
        is_much_taught: As in ``Corpus``.
    """

    graphs: list[int]
    labelled: int
    bare: int
    is_mostly_partial: bool
    encoder: int
    largest_batch: int
    processes: int = 1
    keeps_types: bool = False
    is_slow: bool = False
    is_much_taught: bool = False
    family: str = ""


def largest_batch(device: torch.device) -> int:
    """The most tokens that a step is given unasked."""
    if device.type != "cuda":
        return _CPU_BATCH_TOKENS
    return min(torch.cuda.get_device_properties(device).total_memory // _GPU_BYTES_A_TOKEN, 16384)


def choose_schedule(settings: Settings, sizes: Sizes) -> Schedule:
    """The settings' own values, and for those left open what suits the data and the device."""
    batch, epochs, factor = (_with_few_labels if settings.small_data else _with_many_labels)(settings, sizes)
    encoder_rate = min(
        factor * _FAMILY_FACTORS.get(sizes.family, 1) * _RATE_TIMES_SIZE / sizes.encoder, _MAX_ENCODER_RATE
    )
    return Schedule(
        settings.batch_tokens or batch,
        settings.epochs or epochs,
        settings.learning_rate or factor * _LEARNING_RATE,
        settings.encoder_learning_rate or _rate_share(settings, sizes) * encoder_rate,
    )


def _rate_share(settings: Settings, sizes: Sizes) -> float:
    if sizes.keeps_types:
        return _RATE_SHARE_TO_KEEP
    if sizes.is_much_taught or not settings.small_data:
        return 1.0
    return _SLOW_RATE_SHARE if sizes.is_slow else _SMALL_RATE_SHARE


def passes_over_few_labels(tokens: int, is_slow: bool = False) -> int:
    """How often labelled text of this size, or a copy of it, is read. Slow passes are half as many."""
    wanted = min(max(_SMALL_PASSES // (2 if is_slow else 1) * tokens, _SMALL_FEWEST_TOKENS), _SMALL_MOST_TOKENS)
    return min(max(round(wanted / max(tokens, 1)), _MIN_EPOCHS), _SMALL_MOST_PASSES)


def epochs_over_taught_text(tokens: int, folds: int) -> int:
    """For a student of much bare text. Each fold reads all of that too, so they share the work."""
    return min(max(round(_TAUGHT_TOKENS / tokens / (1 + folds)), 1), _TAUGHT_MOST_EPOCHS)


def _with_few_labels(settings: Settings, sizes: Sizes) -> tuple[int, int, float]:
    """The batch, the epochs, and the factor by which the rates grow."""
    tokens = sum(sizes.graphs)
    wanted = passes_over_few_labels(sizes.labelled, sizes.is_slow) * sizes.labelled + min(
        _BARE_PASSES * sizes.bare, _BARE_MOST_TOKENS
    )
    epochs = settings.epochs or max(round(wanted / tokens), 1)
    in_step = min(max(epochs * tokens // _SMALL_STEPS, _SMALLEST_BATCH), _CPU_BATCH_TOKENS)
    return max(in_step // sizes.processes, 1), epochs, 1.0


def _with_many_labels(settings: Settings, sizes: Sizes) -> tuple[int, int, float]:
    batch, most = settings.batch_tokens or _CPU_BATCH_TOKENS, sizes.largest_batch
    steps, fewest = (_STEPS_ON_PARTIAL_LABELS, 1) if sizes.is_mostly_partial else (_STEPS, _MIN_EPOCHS)
    batches = len(next(shuffled_batches(sizes.graphs, batch, settings.seed)))
    epochs = min(max(round(steps / batches), fewest), _MAX_EPOCHS)
    longer = settings.epochs or min(round(epochs * _GPU_EPOCHS_FACTOR), _MAX_EPOCHS)
    in_step = sum(sizes.graphs) / max(_GPU_STEPS / longer, _GPU_STEPS_IN_EPOCH)
    if settings.batch_tokens or min(most, in_step) <= batch:
        return batch, epochs, 1.0
    factor = min(math.sqrt(min(in_step, most * sizes.processes) / batch), _MAX_RATE_FACTOR)
    return min(max(int(in_step / sizes.processes), batch), most), longer, factor
