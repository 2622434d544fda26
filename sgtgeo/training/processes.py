"""The processes that ``accelerate launch`` or ``torchrun`` started, or the only one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from accelerate import DistributedType, PartialState
from accelerate.utils import gather_object, parse_flag_from_env
from torch.nn.parallel import DistributedDataParallel

from sgtgeo.device import DeviceName, choose_device
from sgtgeo.errors import SgtgeoError

_SUPPORTED = (DistributedType.NO, DistributedType.MULTI_CPU, DistributedType.MULTI_GPU)
_SHARDED = (DistributedType.DEEPSPEED, DistributedType.FSDP, DistributedType.MEGATRON_LM)


@contextmanager
def joined(device: DeviceName = None) -> Iterator[PartialState]:
    """This process among the others. Meanwhile only the main one logs, since all would say the same."""
    # Not an Accelerator: the first one fixes the precision of every later one in the program, the user's included.
    # Left alone, Accelerate would also pick devices that nothing here has been written for, such as MPS.
    process = PartialState(cpu=choose_device(device).type == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU"))
    asked = [kind for kind in _SHARDED if parse_flag_from_env(f"ACCELERATE_USE_{kind.value}")]
    for kind in (*asked, process.distributed_type):
        if kind not in _SUPPORTED:
            raise SgtgeoError(
                f"training under {kind.value} is not supported. "
                "Launch it with plain data parallelism: torchrun, or accelerate launch --multi_gpu."
            )
    logger = logging.getLogger("sgtgeo")
    level = logger.level
    if not process.is_main_process:
        logger.setLevel(logging.ERROR)
    try:
        yield process
    finally:
        logger.setLevel(level)


def averaging_gradients(process: PartialState, model: torch.nn.Module) -> torch.nn.Module:
    """``model``, with its gradients averaged over the processes in every backward pass."""
    if process.num_processes == 1:
        return model
    devices = [process.device] if process.device.type == "cuda" else None
    # An encoder's pooler is never used, and a batch may leave parts of the graph layers unused.
    return DistributedDataParallel(model, devices, find_unused_parameters=True, broadcast_buffers=False)


def on_main_process(process: PartialState, work: Callable[[], None]) -> None:
    """The others wait for ``work``, and all raise the ``SgtgeoError`` that it raises."""
    failures = []
    if process.is_main_process:
        try:
            work()
        except SgtgeoError as error:
            if process.num_processes == 1:
                raise
            failures.append(str(error))
    for failure in gather_object(failures):
        raise SgtgeoError(failure)
