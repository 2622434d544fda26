"""A graph of ONNX operators, written in the wire format of ``onnx.proto``.

The package onnx would do this too, but it takes five times as long to import as the session takes to build.
"""

import struct
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

_IR_VERSION, _OPSETS = 9, {"": 18, "com.microsoft": 1}
_ELEMENT_TYPES = {"float32": 1, "int8": 3, "int32": 6, "int64": 7}

Value = str | NDArray[Any]
"""The name of an input or of an operator's result, or a constant. ``""`` leaves an optional input out."""


class OnnxGraph:
    """``inputs`` has the numpy type of each, by name. Their shapes are open."""

    def __init__(self, **inputs: str) -> None:
        self._names = map("value{}".format, count())
        self._fields = [_field(2, "graph"), *(_field(11, _declared(*item)) for item in inputs.items())]

    def __call__(self, operator: str, *inputs: Value, **attributes: float) -> str:
        """Adds one, such as ``Gather`` or ``com.microsoft.Gelu``, and returns the name of its result."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, results: int, operator: str, *inputs: Value, **attributes: float) -> list[str]:
        domain, _, kind = operator.rpartition(".")
        outputs = [next(self._names) for _ in range(results)]
        node = [_field(4, kind), _field(7, domain), *_each(1, map(self._named, inputs)), *_each(2, outputs)]
        for name, value in attributes.items():
            typed = (
                _field(20, 2) + _field(3, value) if isinstance(value, int) else _field(20, 1) + _field(2, float(value))
            )
            node.append(_field(5, _field(1, name) + typed))
        self._fields.append(_field(1, b"".join(node)))
        return outputs

    def model(self, output: str) -> bytes:
        """As a file ``.onnx`` holds it. ``output`` is of float32."""
        graph = b"".join([*self._fields, _field(12, _declared(output, "float32"))])
        opsets = (_field(1, domain) + _field(2, version) for domain, version in _OPSETS.items())
        return b"".join([_field(1, _IR_VERSION), *_each(8, opsets), _field(7, graph)])

    def _named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name, data = next(self._names), np.asarray(value, value.dtype.newbyteorder("<")).tobytes()
        tensor = [*_each(1, value.shape), _field(2, _ELEMENT_TYPES[value.dtype.name]), _field(8, name), _field(9, data)]
        self._fields.append(_field(5, b"".join(tensor)))
        return name


def _declared(name: str, element_type: str) -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, _ELEMENT_TYPES[element_type])))


def _each(number: int, values: Iterable[int | str | bytes]) -> list[bytes]:
    return [_field(number, value) for value in values]


def _field(number: int, value: float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
