"""How long something takes, and for what share of that time the GPU is busy."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import torch

from experiments.gpu.task import Result

logger = logging.getLogger("sgtgeo")

_SECONDS_BETWEEN_SAMPLES = 0.1


@contextmanager
def watched(device: torch.device) -> Iterator[Result]:
    """Afterwards the result has ``seconds``, ``peak_gib`` on the GPU, and ``busy``.

    ``busy`` is the driver's figure for the share of time in which any kernel ran. It is ``None`` on a CPU, and without
    the package nvidia-ml-py.
    """
    result: Result = {}
    samples: list[int] = []
    stop, on_gpu = threading.Event(), device.type == "cuda"

    def sample() -> None:
        try:
            while not stop.wait(_SECONDS_BETWEEN_SAMPLES):
                samples.append(torch.cuda.utilization(device))
        # NVML's errors have no type that exists without its package.
        except Exception as error:
            logger.warning("the GPU's load can't be read: %s", error)

    if on_gpu:
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
        threading.Thread(target=sample, daemon=True).start()
    started = time.perf_counter()
    try:
        yield result
        if on_gpu:
            torch.cuda.synchronize(device)
    finally:
        stop.set()
    result["seconds"] = round(time.perf_counter() - started, 3)
    result["busy"] = round(fmean(samples) / 100, 2) if samples else None
    result["peak_gib"] = round(torch.cuda.max_memory_allocated(device) / 2**30, 2) if on_gpu else None
