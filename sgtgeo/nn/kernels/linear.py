"""The projections of the fused CPU path.

torch sends float32 matrix products to MKL, which runs at less than half speed on AMD processors with AVX-512;
there the projections would be most of the layer. oneDNN reaches full speed, but generates code for each new
number of nodes, which costs more than a small graph's product. Everywhere else torch does the work.
"""

from functools import cache
from typing import Any

import torch
from llvmlite import binding
from torch import Tensor
from torch.nn import functional

from sgtgeo.nn.kernels.launch import allocate, compile_kernel, launch
from sgtgeo.nn.kernels.simd import rows, take_ticket

_BEATS_TORCH = binding.get_host_cpu_name().startswith("znver") and (torch.backends.cpu.get_cpu_capability() == "AVX512")
# Six rows of 64 columns take 24 of the 32 vector registers.
_COLUMNS = 64
_ROWS_IN_SHARE = 48
_DEPTH_IN_CACHE = 128
_DEPTH_IN_SHARE = 2048


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """``functional.linear`` for a two-dimensional ``x``."""
    plain = x.dtype == weight.dtype == torch.float32 and x.is_cpu and weight.is_cpu
    if _BEATS_TORCH and plain and not torch.is_autocast_enabled("cpu"):
        return matmul(x, weight.t(), bias)
    return functional.linear(x, weight, bias)


@cache
def _matmul_kernel() -> Any:
    def multiply(arguments: Any) -> None:
        height, depth, width = arguments[2], arguments[4], arguments[6]
        row_step, depth_step, slabs = arguments[8], arguments[10], arguments[12]
        # These are flat, so that a "row" may start at any element.
        left, right = rows(arguments, 7, 1, "float32"), rows(arguments, 8, _COLUMNS, "float32")
        bias, out = rows(arguments, 9, _COLUMNS, "float32"), rows(arguments, 10, _COLUMNS, "float32")
        blocks = (height + _ROWS_IN_SHARE - 1) // _ROWS_IN_SHARE
        while True:
            ticket = take_ticket(arguments)
            if ticket >= slabs * blocks:
                break
            slab, top = ticket // blocks, ticket % blocks * _ROWS_IN_SHARE
            start, stop = slab * _DEPTH_IN_SHARE, min((slab + 1) * _DEPTH_IN_SHARE, depth)
            last = min(top + _ROWS_IN_SHARE, height) - 1
            for first in range(start, stop, _DEPTH_IN_CACHE):
                for column in range(0, width, _COLUMNS):
                    at = slab * height * width + column
                    for a in range(top, last + 1, 6):
                        # A tile that hangs over the end computes the last row several times.
                        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                        e, f = min(a + 4, last), min(a + 5, last)
                        if first == start:
                            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = bias[column] * (slab == 0)
                        else:
                            sum_a, sum_b, sum_c = (
                                out[at + a * width],
                                out[at + b * width],
                                out[at + c * width],
                            )
                            sum_d, sum_e, sum_f = (
                                out[at + d * width],
                                out[at + e * width],
                                out[at + f * width],
                            )
                        for inner in range(first, min(first + _DEPTH_IN_CACHE, stop)):
                            factors, offset = right[inner * width + column], inner * depth_step
                            sum_a += left[a * row_step + offset] * factors
                            sum_b += left[b * row_step + offset] * factors
                            sum_c += left[c * row_step + offset] * factors
                            sum_d += left[d * row_step + offset] * factors
                            sum_e += left[e * row_step + offset] * factors
                            sum_f += left[f * row_step + offset] * factors
                        out[at + a * width], out[at + b * width], out[at + c * width] = sum_a, sum_b, sum_c
                        out[at + d * width], out[at + e * width], out[at + f * width] = sum_d, sum_e, sum_f

    return compile_kernel(multiply)


@torch.library.custom_op("sgtgeo::matmul", mutates_args=())
def matmul(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    """``left @ right + bias`` in float32. A long sum is cut into slabs, so that all threads have work."""
    (height, depth), width = left.shape, right.size(1)
    bias = right.new_zeros(width) if bias is None else bias
    fits = depth == right.size(0) and bias.shape == (width,)
    fits &= all(part.dtype == torch.float32 and part.is_cpu for part in (left, right, bias))
    if not fits or width % _COLUMNS or 0 in (height, depth, width):
        return torch.addmm(bias, left, right)
    slabs = -(-depth // _DEPTH_IN_SHARE)
    out = allocate(left, (height, width) if slabs == 1 else (slabs, height, width))
    flat = left.as_strided((1,), (1,)), right.contiguous().view(-1), bias.contiguous(), out.view(-1)
    sizes = height, depth, width, *left.stride(), slabs
    launch(_matmul_kernel(), 0, *sizes, *flat, parallel=height > _ROWS_IN_SHARE or slabs > 1)
    return out if slabs == 1 else out.sum(dim=0)


@matmul.register_fake
def _(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return left.new_empty(left.size(0), right.size(1))


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.has_bias = inputs[2] is not None


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    left, right = ctx.saved_tensors
    grad_bias = grad.sum(dim=0) if ctx.has_bias else None
    grad_right = matmul(grad.t(), left, None).t() if ctx.needs_input_grad[1] else None
    return matmul(grad, right.t(), None) if ctx.needs_input_grad[0] else None, grad_right, grad_bias


matmul.register_autograd(_differentiate, setup_context=_save)
