"""What is trained when, and how fast."""

import random
from collections.abc import Sequence

import torch

from sgtgeo.model.inference import by_token_count
from sgtgeo.model.network import SpanModel
from sgtgeo.settings import Settings

# Small corpora need many passes and large ones few, so the default is a number of steps.
_STEPS = 2300
_MIN_EPOCHS, _MAX_EPOCHS = 3, 40
# Longer training learns which entities lack their labels.
_STEPS_ON_PARTIAL_LABELS = 1300
# The rate that suits 6 layers of 384 channels. It gives 5e-5 for a base model and 2e-5 for a large one.
_RATE_TIMES_SIZE = 2e-4 * 6 * 384
_MAX_ENCODER_RATE = 1e-3


def plan_epochs(token_counts: Sequence[int], settings: Settings, partial_labels: bool = False) -> list[list[list[int]]]:
    """For each epoch, its shuffled batches of graph indices."""
    generator = random.Random(settings.seed)

    def epoch() -> list[list[int]]:
        order = generator.sample(range(len(token_counts)), len(token_counts))
        return list(by_token_count(((index, token_counts[index]) for index in order), settings.batch_tokens))

    first = epoch()
    steps, fewest = (_STEPS_ON_PARTIAL_LABELS, 1) if partial_labels else (_STEPS, _MIN_EPOCHS)
    count = settings.epochs or min(max(round(steps / len(first)), fewest), _MAX_EPOCHS)
    return [first, *(epoch() for _ in range(count - 1))]


def rate_share(step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate at ``step``, counted from 0: a linear rise and then a linear fall."""
    rising = round(warmup * steps)
    return step / rising if step < rising else (steps - step) / (steps - rising)


def make_optimizer(model: SpanModel, settings: Settings) -> torch.optim.AdamW:
    """Adam at its peak rates, one for pretrained weights and one for new ones."""
    transformer = model.encoder.transformer
    size = transformer.config.num_hidden_layers * transformer.config.hidden_size
    encoder_rate = settings.encoder_learning_rate or min(_RATE_TIMES_SIZE / size, _MAX_ENCODER_RATE)
    pretrained = set(transformer.parameters())
    groups = [
        {
            "params": [
                weight
                for weight in model.parameters()
                if weight.requires_grad and (weight in pretrained) == is_pretrained and (weight.dim() > 1) == decays
            ],
            "lr": encoder_rate if is_pretrained else settings.learning_rate,
            "weight_decay": settings.weight_decay if decays else 0.0,
        }
        for is_pretrained in (True, False)
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)
