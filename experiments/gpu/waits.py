"""Counts the calls that wait for a GPU, by torch's own warning for them."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from experiments.gpu.task import Result

_WARNING = "called a synchronizing CUDA operation"


@dataclass
class Waits:
    """``step_ends`` has the length of ``caught`` after each step of the scorer's optimiser."""

    caught: list[warnings.WarningMessage]
    step_ends: list[int] = field(default_factory=list)

    def in_all(self) -> Result:
        places = self._places(0, len(self.caught))
        return {"count": places.total(), "places": dict(places.most_common())}

    def in_steps(self) -> Result:
        """The median step, and how many steps had each count. A step that follows the scoring of dev has its waits."""
        steps = sorted((self._places(start, stop) for start, stop in pairwise(self.step_ends)), key=Counter.total)
        median = steps[len(steps) // 2]
        return {"count": median.total(), "places": dict(median), "steps": dict(Counter(map(Counter.total, steps)))}

    def _places(self, start: int, stop: int) -> Counter[str]:
        return Counter(
            f"{'/'.join(Path(warning.filename).parts[-2:])}:{warning.lineno}"
            for warning in self.caught[start:stop]
            if _WARNING in str(warning.message)
        )


@contextmanager
def counting_waits(device: torch.device) -> Iterator[Waits]:
    """A CPU never waits. torch reports copies and reads of values, but not an explicit wait for an event."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        waits, optimizers = Waits(caught), list[torch.optim.Optimizer]()

        def end_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
            # The scorer's comes first. Those of the refiner and of the calibration run on the host.
            if not optimizers:
                optimizers.append(optimizer)
            if optimizer is optimizers[0]:
                waits.step_ends.append(len(caught))

        with register_optimizer_step_post_hook(end_step):
            if device.type == "cuda":
                torch.cuda.set_sync_debug_mode("warn")
            try:
                yield waits
            finally:
                if device.type == "cuda":
                    torch.cuda.set_sync_debug_mode("default")
