"""Which number formats the hardware is fast in."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native there. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return False


def prefers_int8(device: torch.device) -> bool:
    """Whether it is a CPU on which int8 is taken to be the fastest. With AMX, bfloat16 may be as fast."""
    return device.type == "cpu" and not torch.cpu.get_capabilities().get("amx_bf16")
