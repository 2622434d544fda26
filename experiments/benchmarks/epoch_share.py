"""The graph layers' share of one training epoch on a CPU, forward and backward, without the dev scoring.

python experiments/benchmarks/epoch_share.py CORPUS_FILE
"""

import argparse
import time
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook

import sgtgeo
from sgtgeo.nn import SpanGraphTransformer

# The first steps load or compile kernels.
WARM_UP_STEPS = 5


class Clock:
    """Adds up the time between a tensor's entering the stack and its leaving it, in either direction."""

    def __init__(self) -> None:
        self.step_ends: list[float] = []
        self.in_graph = 0.0
        self._entered = 0.0

    def enter(self, *_: Any) -> None:
        self._entered = time.perf_counter()

    def leave(self, *_: Any) -> None:
        if len(self.step_ends) >= WARM_UP_STEPS:
            self.in_graph += time.perf_counter() - self._entered

    def before_forward(self, module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if isinstance(module, SpanGraphTransformer) and module.training:
            inputs[0].register_hook(self.leave)
            self.enter()

    def after_forward(self, module: nn.Module, _: Any, output: Tensor) -> None:
        if isinstance(module, SpanGraphTransformer) and module.training:
            self.leave()
            output.register_hook(self.enter)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    clock = Clock()
    register_module_forward_pre_hook(clock.before_forward)
    register_module_forward_hook(clock.after_forward)
    register_optimizer_step_post_hook(lambda *_: clock.step_ends.append(time.perf_counter()))
    documents = list(sgtgeo.read(arguments.corpus))
    sgtgeo.train(documents, dev=documents[:5], encoder=arguments.encoder, settings={"epochs": 1})
    total = clock.step_ends[-1] - clock.step_ends[WARM_UP_STEPS - 1]
    steps = len(clock.step_ends) - WARM_UP_STEPS
    print(f"graph layers: {clock.in_graph:.2f} s of {total:.2f} s in {steps} steps, {clock.in_graph / total:.1%}")


if __name__ == "__main__":
    main()
