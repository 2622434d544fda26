"""Where a model runs."""

import torch

from sgtgeo.errors import SgtgeoError, first_line


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """``name`` if it can be used. By default CUDA where there is one, else the CPU."""
    if not name:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    # A build without CUDA fails an assertion.
    except (RuntimeError, AssertionError) as error:
        raise SgtgeoError(f"device {name!r} can't be used: {first_line(error)}. Leave it out, or give 'cpu'.") from None
