"""Mixed precision where the hardware has it."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native there. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return False
