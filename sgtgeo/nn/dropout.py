"""Dropout that spends 16 random bits on an element, where torch spends 64."""

import torch
from torch import Tensor, nn


class CheapDropout(nn.Dropout):
    """On a CPU, drawing the numbers is most of the cost. ``p`` is rounded to a multiple of 2^-16."""

    def forward(self, x: Tensor) -> Tensor:
        dropped = round(self.p * 2**16)
        if not (self.training and x.is_cpu and 0 < dropped < 2**16) or torch.compiler.is_compiling():
            return super().forward(x)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64, device=x.device).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - 2**15
        return x * kept.view(torch.uint8).to(x.dtype) * (2**16 / (2**16 - dropped))
