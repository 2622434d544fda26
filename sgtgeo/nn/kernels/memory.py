"""Memory for the kernels' results."""

import ctypes
import mmap
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

_HUGE_PAGE = 2 << 20


@cache
def _madvise() -> Any:
    advise = ctypes.CDLL(None).madvise
    advise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    return advise


def allocate(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """``like.new_empty``, on huge pages where Linux gives them on request, as numpy does.

    Touching fresh memory page by page takes longer than the kernels that fill it.
    """
    tensor = like.new_empty(shape, dtype=dtype)
    if type(tensor) is Tensor and tensor.is_cpu and tensor.nbytes >= _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        skipped = -tensor.data_ptr() % mmap.PAGESIZE
        _madvise()(tensor.data_ptr() + skipped, tensor.nbytes - skipped, mmap.MADV_HUGEPAGE)
    return tensor
