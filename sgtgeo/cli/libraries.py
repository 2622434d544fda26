"""Other libraries: whether they are there, their threads and memory, and what they print."""

import atexit
import ctypes
import gc
import logging
import math
import os
import platform
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from sgtgeo.cli.terminal import MessageHandler
from sgtgeo.errors import SgtgeoError

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# By mallopt's number for each: the size from which a block is mapped alone, and how much free heap is kept.
_MALLOC_THRESHOLDS = {"MMAP": (-3, 32 << 20), "TRIM": (-1, 256 << 20)}


def share_cores() -> None:
    """Keep torch's threads from fighting each other and other programs. It works only before torch is imported."""
    if "torch" in sys.modules:
        return
    # By default a thread spins for milliseconds while it waits for another, which may need that very core.
    if not os.environ.keys() & {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}:
        os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT="1000")
    # torch counts the machine's cores, whatever share of them a container may use. No limit reads "max".
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        if (cores := math.ceil(quota / period)) < len(os.sched_getaffinity(0)):
            os.environ.setdefault("OMP_NUM_THREADS", str(cores))


def collect_seldom() -> None:
    """Spare the garbage collector's many searches through all that torch imports, and one of those on exit."""
    if "torch" not in sys.modules:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        # Not gc.freeze, which would spare them all: Triton's bindings then print a report of leaks.
        atexit.register(gc.disable)


def keep_freed_memory() -> None:
    """glibc hands each batch's tensors back to the kernel, and getting them again costs up to a tenth of the time."""
    if platform.libc_ver()[0] == "glibc":
        for name, option in _MALLOC_THRESHOLDS.items():
            if f"MALLOC_{name}_THRESHOLD_" not in os.environ:
                ctypes.CDLL(None).mallopt(*option)


def require(extra: str, purpose: str, *modules: str) -> None:
    """Refuse in one line if a module of an extra is not installed."""
    for module in modules:
        if find_spec(module) is None:
            raise SgtgeoError(f"{purpose} needs {module}. Install sgtgeo with its extra {extra}.")


def set_up_process() -> None:
    """Make a process that loads a model, such as a worker, use memory and print as the command does."""
    collect_seldom()
    keep_freed_memory()
    logger = logging.getLogger("sgtgeo")
    if not logger.handlers:
        logger.addHandler(MessageHandler())
    quiet_libraries()


def quiet_libraries() -> None:
    """Keep transformers' reports on unused weights out of the output, and its bars out of log files."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers_logging.disable_progress_bar()
