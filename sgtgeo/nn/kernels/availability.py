"""Whether the Triton kernels can run."""

import logging
from functools import cache
from importlib.util import find_spec

import torch

from sgtgeo.nn.kernels.ops import attend

logger = logging.getLogger(__name__)


@torch.compiler.assume_constant_result
def triton_runs(device_index: int) -> bool:
    """Triton may be installed and still lack a C compiler, Python's headers or support for this CUDA device."""
    return _launches(torch.device("cuda", device_index))


@cache
def _launches(device: torch.device) -> bool:
    if find_spec("triton") is None:
        return False
    ptr, links = torch.arange(2, device=device), torch.zeros(1, 2, dtype=torch.long, device=device)
    try:
        attend(torch.zeros(1, 3, 1, 8, device=device), None, None, None, ptr, links, None, None, True)
    # The compilers that Triton calls share no narrower type.
    except Exception as error:
        logger.warning("Triton can't run on %s, so the slower scatter back end takes over: %r", device, error)
        return False
    return True
