"""Compiles CPU kernels and runs them on torch's own threads.

A pool of numba's would compete with torch's, whose threads spin for a while after each matrix product, and
numba's OpenMP layer ends any forked process that uses it.
"""

import ctypes
import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from pickle import UnpicklingError
from typing import Any

import numba
import torch
from numba.core.caching import FunctionCache
from torch import Tensor

_SIGNATURE = numba.void(numba.types.CPointer(numba.int64))


def compile_kernel(function: Callable[[Any], None], *constants: object) -> Any:
    """``function`` as machine code for the ``constants`` it closes over, cached on disk if possible."""
    # numba names cache files after the function, and does not notice a change in another module.
    vectors = hashlib.sha256(files(__package__).joinpath("simd.py").read_bytes()).hexdigest()[:8]
    function.__qualname__ = "_".join(map(str, (function.__name__, *constants, vectors)))
    compile_cached = numba.cfunc(_SIGNATURE, cache=True, error_model="numpy")
    try:
        try:
            return compile_cached(function)
        # A crash or a full disk can leave a cache file cut short, which numba would try to read for ever.
        except (EOFError, UnpicklingError):
            FunctionCache(function).flush()
            return compile_cached(function)
    except (RuntimeError, OSError):
        return numba.cfunc(_SIGNATURE, error_model="numpy")(function)


@cache
def _openmp_parallel() -> Any:
    """The entry point of the OpenMP runtime that torch is linked to, if it has one."""
    try:
        parallel = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (AttributeError, OSError):
        return None
    parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    parallel.restype = None
    return parallel


def launch(kernel: Any, *arguments: Tensor | int, parallel: bool) -> None:
    """Calls ``kernel`` once on each of torch's threads, or only on this one.

    The kernel gets two int64 for each argument: a tensor's address and the bytes between its rows, or a
    number and 0. All threads see the same memory, so a number can count the work that has been handed out.
    """
    words: list[int] = []
    for argument in arguments:
        if isinstance(argument, Tensor):
            words += argument.data_ptr(), argument.stride(0) * argument.element_size()
        else:
            words += argument, 0
    block = (ctypes.c_int64 * len(words))(*words)
    threads = torch.get_num_threads() if parallel else 1
    if threads == 1:
        kernel.ctypes(block)
    elif run_team := _openmp_parallel():
        run_team(kernel.address, block, threads, 0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(kernel.ctypes, [block] * threads))
