"""Dropout that spends 16 random bits on an element, where torch spends 64."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def cheap_dropout(x: Tensor, p: float) -> Tensor:
    """On a CPU, drawing the numbers is most of the cost. ``p`` is rounded to a multiple of 2^-16."""
    dropped = round(p * 2**16)
    if not (x.is_cpu and 0 < dropped < 2**16) or torch.compiler.is_compiling():
        return functional.dropout(x, p)
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64, device=x.device).random_(-(2**63), None)
    kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - 2**15
    return x * kept.view(torch.uint8).to(x.dtype) * (2**16 / (2**16 - dropped))


class CheapDropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return cheap_dropout(x, self.p) if self.training else x
