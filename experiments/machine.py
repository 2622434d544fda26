"""What a time or a size was measured on."""

import os
import platform
import resource
import sys

import torch
from llvmlite.binding import get_host_cpu_name

from sgtgeo.device import choose_device


def confine_to(device: str | None) -> torch.device:
    """Hide every other GPU, so that the default device of sgtgeo and of the peers is ``device``.

    It must be called before this process uses CUDA. ``None`` is the first GPU if there is one.
    """
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return choose_device(device)
    index = int((device or "").partition(":")[2] or 0)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = str(index) if visible is None else "".join(visible.split(",")[index:][:1])
    return choose_device(device and "cuda")


def describe(device: torch.device | None = None) -> str:
    """By default the device that training takes."""
    device = choose_device(device)
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    processor = f"{platform.machine()} {get_host_cpu_name()}"
    return f"{processor}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def peak_gib() -> float:
    """The most memory held so far: the GPU's if one was used, else that of this process or its largest child."""
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() / 2**30
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (2**30 if sys.platform == "darwin" else 2**20)
