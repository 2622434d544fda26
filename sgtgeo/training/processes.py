"""The processes that ``accelerate launch`` or ``torchrun`` started, or the only one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, DistributedType
from accelerate.utils import gather_object

from sgtgeo.errors import SgtgeoError

_SUPPORTED = (DistributedType.NO, DistributedType.MULTI_CPU, DistributedType.MULTI_GPU)


@contextmanager
def joined() -> Iterator[Accelerator]:
    """This process's accelerator. Meanwhile only the main process logs, since all would say the same."""
    accelerator = Accelerator(
        # Left alone, Accelerate would also pick devices that nothing here has been written for, such as MPS.
        cpu=not torch.cuda.is_available(),
        mixed_precision="no",
        # An encoder's pooler is never used, and a batch may leave parts of the graph layers unused.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )
    if accelerator.distributed_type not in _SUPPORTED:
        raise SgtgeoError(
            f"training under {accelerator.distributed_type.value} is not supported. "
            "Launch it with plain data parallelism: torchrun, or accelerate launch --multi_gpu."
        )
    logger = logging.getLogger("sgtgeo")
    level = logger.level
    if not accelerator.is_main_process:
        logger.setLevel(logging.ERROR)
    try:
        yield accelerator
    finally:
        logger.setLevel(level)


def on_main_process(accelerator: Accelerator, work: Callable[[], None]) -> None:
    """The others wait for ``work``, and all raise the ``SgtgeoError`` that it raises."""
    failures = []
    if accelerator.is_main_process:
        try:
            work()
        except SgtgeoError as error:
            if accelerator.num_processes == 1:
                raise
            failures.append(str(error))
    for failure in gather_object(failures):
        raise SgtgeoError(failure)
