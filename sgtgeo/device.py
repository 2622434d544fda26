"""Where a model runs."""

import torch

from sgtgeo.errors import SgtgeoError, first_line

DeviceName = str | torch.device | None


def choose_device(name: DeviceName = None) -> torch.device:
    """``name`` if it is the CPU or a CUDA device that can be used. By default CUDA where there is one, else the CPU."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        if torch.device(name).type not in ("cpu", "cuda"):
            raise RuntimeError("sgtgeo runs on 'cpu', 'cuda' or 'cuda:N'")
        return torch.empty(0, device=name).device
    # A build without CUDA fails an assertion.
    except (RuntimeError, AssertionError) as error:
        raise SgtgeoError(f"device {name!r} can't be used: {first_line(error)}. Leave it out, or give 'cpu'.") from None
