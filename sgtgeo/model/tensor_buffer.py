"""Many tensors as one, so that they pass between processes, or between the host and a device, in a single copy."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from accelerate.utils import find_device, recursively_apply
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
    """``content`` is tuples and lists with at least one tensor, all on one device. Other values stay as they are.

    Nothing is copied until it has to move.
    """

    def __init__(self, content: Content) -> None:
        self._content = content
        self._bytes: Tensor | None = None

    def __getstate__(self) -> tuple[Any, Any]:
        data = self._pack()
        # As a tensor it would pass through /dev/shm, of which a container may have too little.
        return self._content, data.numpy()

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        self._content, self._bytes = state[0], torch.from_numpy(state[1])

    def open(self, device: torch.device) -> Content:
        """The content on ``device``, with no gradients. The host waits only for what comes from a device."""
        if self._bytes is None and find_device(self._content) == device:
            return recursively_apply(Tensor.detach, self._content)
        data = self._pack()
        if data.is_cpu and device.type == "cuda":
            data = data.pin_memory()
        data = data.to(device, non_blocking=data.is_cpu)
        return recursively_apply(
            lambda place: data[place.start : place.stop].view(place.dtype).view(place.shape),
            self._content,
            test_type=lambda value: isinstance(value, _Place),
        )

    def _pack(self) -> Tensor:
        """All the bytes. From then on, the content has each tensor's place among them where it had the tensor."""
        parts: list[Tensor] = []
        size = 0

        def put(tensor: Tensor) -> _Place:
            nonlocal size
            parts.append(tensor.new_empty(tensor.numel()).copy_(tensor.flatten()).view(torch.uint8))
            place = _Place(size, size + len(parts[-1]), tensor.dtype, tensor.shape)
            parts.append(parts[-1].new_zeros(-place.stop % _ALIGNMENT))
            size = place.stop + len(parts[-1])
            return place

        if self._bytes is None:
            self._content = recursively_apply(put, self._content)
            self._bytes = torch.cat(parts)
        return self._bytes
