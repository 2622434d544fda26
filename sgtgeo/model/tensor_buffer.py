"""Many tensors as one, so that they pass between processes, or between the host and a device, in a single copy."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from accelerate.utils import recursively_apply
from torch import Tensor

Content = TypeVar("Content")

HOST = torch.device("cpu")
_ALIGNMENT = 16


@dataclass(frozen=True)
class _Place:
    start: int
    stop: int
    dtype: torch.dtype
    shape: torch.Size


class TensorBuffer(Generic[Content]):
    """``content`` is tuples and lists with at least one tensor, all on one device. Other values stay as they are."""

    def __init__(self, content: Content) -> None:
        parts: list[Tensor] = []
        size = 0

        def put(tensor: Tensor) -> _Place:
            nonlocal size
            parts.append(tensor.new_empty(tensor.numel()).copy_(tensor.flatten()).view(torch.uint8))
            place = _Place(size, size + len(parts[-1]), tensor.dtype, tensor.shape)
            parts.append(parts[-1].new_zeros(-place.stop % _ALIGNMENT))
            size = place.stop + len(parts[-1])
            return place

        self._places = recursively_apply(put, content)
        self._bytes = torch.cat(parts)

    def __getstate__(self) -> tuple[Any, Any]:
        # As a tensor it would pass through /dev/shm, of which a container may have too little.
        return self._places, self._bytes.numpy()

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        self._places, self._bytes = state[0], torch.from_numpy(state[1])

    def open(self, device: torch.device) -> Content:
        """The content on ``device``. The host waits only for what comes from a device."""
        data = self._bytes
        if data.is_cpu and device.type == "cuda":
            data = data.pin_memory()
        data = data.to(device, non_blocking=data.is_cpu)
        return recursively_apply(
            lambda place: data[place.start : place.stop].view(place.dtype).view(place.shape),
            self._places,
            test_type=lambda value: isinstance(value, _Place),
        )
