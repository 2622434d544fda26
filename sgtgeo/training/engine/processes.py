"""The processes that ``accelerate launch`` or ``torchrun`` started, or the only one."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from accelerate import DistributedType, PartialState
from accelerate.utils import gather_object, parse_flag_from_env
from torch.nn.parallel import DistributedDataParallel

from sgtgeo.device import DeviceName, choose_device
from sgtgeo.errors import SgtgeoError

Result = TypeVar("Result")

_SUPPORTED = (DistributedType.NO, DistributedType.MULTI_CPU, DistributedType.MULTI_GPU)
_SHARDED = (DistributedType.DEEPSPEED, DistributedType.FSDP, DistributedType.MEGATRON_LM)


@dataclass(frozen=True)
class Process:
    """This one, as number ``index`` of ``count``. The first is the main one."""

    device: torch.device
    index: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def total(self, values: torch.Tensor) -> torch.Tensor:
        """The sum over all processes, left on the device."""
        if self.count > 1:
            values = values.clone()
            torch.distributed.all_reduce(values)
        return values


@contextmanager
def joined(name: DeviceName = None) -> Iterator[Process]:
    """This process among the others, on the device ``name``. Only the main one logs, since all would say the same."""
    device = choose_device(name or ("cpu" if parse_flag_from_env("ACCELERATE_USE_CPU") else None))
    # Not an Accelerator: the first one fixes the precision of every later one in the program, the user's included.
    # This state is shared too, so it is told of a CPU only where it must be: to reach other processes, or to keep
    # it off devices that nothing here has been written for, such as MPS.
    is_launched = int(os.environ.get("WORLD_SIZE", 1)) > 1
    state = PartialState(cpu=device.type == "cpu" and (is_launched or not torch.cuda.is_available()))
    asked = [kind for kind in _SHARDED if parse_flag_from_env(f"ACCELERATE_USE_{kind.value}")]
    for kind in (*asked, state.distributed_type):
        if kind not in _SUPPORTED:
            raise SgtgeoError(
                f"training under {kind.value} is not supported. "
                "Launch it with plain data parallelism: torchrun, or accelerate launch --multi_gpu."
            )
    if state.num_processes > 1:
        if name and torch.device(name).index is not None:
            raise SgtgeoError(f"device {name!r} would be shared by all processes. Give 'cuda', or leave it out.")
        device = state.device
    logger = logging.getLogger("sgtgeo")
    level = logger.level
    if not state.is_main_process:
        logger.setLevel(logging.ERROR)
    try:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            yield Process(device, state.process_index, state.num_processes)
    finally:
        logger.setLevel(level)


def averaging_gradients(process: Process, model: torch.nn.Module) -> torch.nn.Module:
    """``model``, with its gradients averaged over the processes in every backward pass."""
    if process.count == 1:
        return model
    devices = [process.device] if process.device.type == "cuda" else None
    # An encoder's pooler is never used, and a batch may leave parts of the graph layers unused.
    return DistributedDataParallel(model, devices, find_unused_parameters=True, broadcast_buffers=False)


def on_main_process(process: Process, work: Callable[[], Result]) -> Result:
    """The others wait for ``work``. All get its result, or raise the ``SgtgeoError`` that it raises."""
    if process.count == 1:
        return work()
    outcomes: list[tuple[Any, str | None]] = []
    if process.is_main:
        try:
            outcomes.append((work(), None))
        except SgtgeoError as error:
            outcomes.append((None, str(error)))
    [(result, failure)] = gather_object(outcomes)
    if failure is not None:
        raise SgtgeoError(failure)
    return result
