"""Fixed-width vectors for numba, so that a node's features stay in registers while its edges go by.

numba's own vectoriser works loop by loop, and a loop over one head's 32 channels is too short to pay. LLVM
maps a vector of any width onto whatever the processor has.

Arithmetic broadcasts as heads do over channels: each lane of the narrower operand is repeated.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

_INT16, _INT32, _INT64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_STORED = {"bfloat16": _INT16, "float32": ir.FloatType(), "float64": ir.DoubleType()}
_BYTES = {"bfloat16": 2, "float32": 4, "float64": 8}
_CACHE_LINE = 64

# Callers do not pass an intrinsic's first argument, which numba's annotations do not say.
intrinsic: Any = extending.intrinsic


class Vector(types.Type):
    """``width`` floats, of 64 bits if ``double`` and else of 32."""

    def __init__(self, width: int, double: bool) -> None:
        self.width, self.double = width, double
        self.llvm = ir.VectorType(ir.DoubleType() if double else ir.FloatType(), width)
        super().__init__(f"Vector({width}, {double})")


class Rows(types.Type):
    """A matrix in memory; ``rows[i]`` reads or writes a whole row as a ``Vector``."""

    def __init__(self, width: int, dtype: str) -> None:
        self.dtype = dtype
        self.vector = Vector(width, dtype == "float64")
        super().__init__(f"Rows({width}, {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


@register_model(Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, matrix: Rows) -> None:
        super().__init__(manager, matrix, ir.ArrayType(_INT64, 2))


def _constant(vector: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(vector, [value] * vector.count)


def _pick(builder: ir.IRBuilder, vector: Any, lanes: Iterable[int]) -> Any:
    mask = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(mask)), mask))


def _broadcast(context: Any, builder: ir.IRBuilder, value: Any, kind: Any, result: Vector) -> Any:
    width = getattr(kind, "width", 1)
    if not isinstance(kind, Vector):
        scalar = context.cast(builder, value, kind, types.float64 if result.double else types.float32)
        value = builder.insert_element(Vector(1, result.double).llvm(None), scalar, _INT32(0))
    return _pick(builder, value, (lane * width // result.width for lane in range(result.width)))


def _lanewise(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(typing: Any, left: Vector, right: Any) -> Any:
        result = max((kind for kind in (left, right) if isinstance(kind, Vector)), key=lambda v: v.width)

        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_broadcast(context, builder, *pair, result) for pair in pairs))

        return result(left, right), generate

    return apply


def _define_operator(symbols: list[Any], instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None

    for symbol in symbols:
        overload(symbol)(_unannotated(choose))


def _unannotated(function: Any) -> Any:
    # numba wants an overload to have the signature of its implementation, and a lambda has no annotations.
    function.__annotations__ = {}
    return function


_define_operator([operator.add, operator.iadd], "fadd")
_define_operator([operator.sub], "fsub")
_define_operator([operator.mul], "fmul")
_define_operator([operator.truediv], "fdiv")
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


@intrinsic(prefer_literal=True)
def rows(typing: Any, arguments: Any, position: Any, width: Any, dtype: Any) -> Any:
    """The matrix passed at ``position`` of a kernel's arguments; ``width`` and ``dtype`` are constants."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        pairs = builder.bitcast(values[0], ir.ArrayType(_INT64, 2).as_pointer())
        return builder.load(builder.gep(pairs, [values[1]]))

    return Rows(width.literal_value, dtype.literal_value)(arguments, types.int64, width, dtype), generate


@intrinsic
def integers(typing: Any, arguments: Any, position: Any) -> Any:
    """The contiguous int64 tensor passed at ``position`` of a kernel's arguments."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        address = builder.load(builder.gep(values[0], [builder.mul(values[1], _INT64(2))]))
        return builder.inttoptr(address, _INT64.as_pointer())

    return types.CPointer(types.int64)(arguments, types.int64), generate


@intrinsic
def take_ticket(typing: Any, counter: Any) -> Any:
    """Adds one to ``counter[0]`` atomically, and returns what it held."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], _INT64(1), "monotonic")

    return types.int64(counter), generate


def _row_pointer(builder: ir.IRBuilder, kind: Rows, matrix: Any, row: Any) -> Any:
    address = builder.add(builder.extract_value(matrix, 0), builder.mul(row, builder.extract_value(matrix, 1)))
    return builder.inttoptr(address, ir.VectorType(_STORED[kind.dtype], kind.vector.width).as_pointer())


@intrinsic
def _load(typing: Any, matrix: Rows, row: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        vector = builder.load(_row_pointer(builder, matrix, *values), align=_BYTES[matrix.dtype])
        if matrix.dtype != "bfloat16":
            return vector
        bits = ir.VectorType(_INT32, matrix.vector.width)
        return builder.bitcast(builder.shl(builder.zext(vector, bits), _constant(bits, 16)), matrix.vector.llvm)

    return matrix.vector(matrix, types.int64), generate


def _round_to_bfloat16(builder: ir.IRBuilder, vector: Any) -> Any:
    kind = ir.VectorType(_INT32, vector.type.count)
    bits, sixteen = builder.bitcast(vector, kind), _constant(kind, 16)
    odd = builder.and_(builder.lshr(bits, sixteen), _constant(kind, 1))
    nearest_even = builder.lshr(builder.add(builder.add(bits, odd), _constant(kind, 0x7FFF)), sixteen)
    is_nan = builder.fcmp_unordered("uno", vector, vector)
    rounded = builder.select(is_nan, _constant(kind, 0x7FC0), nearest_even)
    return builder.trunc(rounded, ir.VectorType(_INT16, kind.count))


@intrinsic
def _store(typing: Any, matrix: Rows, row: Any, value: Vector) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        vector = _round_to_bfloat16(builder, values[2]) if matrix.dtype == "bfloat16" else values[2]
        builder.store(vector, _row_pointer(builder, matrix, *values[:2]), align=_BYTES[matrix.dtype])

    return types.void(matrix, types.int64, matrix.vector), generate


@overload(operator.getitem)
@_unannotated
def _get_row(matrix: Any, row: Any) -> Any:
    return (lambda matrix, row: _load(matrix, row)) if isinstance(matrix, Rows) else None


@overload(operator.setitem)
@_unannotated
def _set_row(matrix: Any, row: Any, value: Any) -> Any:
    return (lambda matrix, row, value: _store(matrix, row, value)) if isinstance(matrix, Rows) else None


@intrinsic
def prefetch(typing: Any, matrix: Rows, row: Any) -> Any:
    """Starts to bring a row into the cache."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        start = builder.bitcast(_row_pointer(builder, matrix, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [start.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, matrix.vector.width * _BYTES[matrix.dtype], _CACHE_LINE):
            builder.call(function, [builder.gep(start, [_INT64(offset)]), _INT32(0), _INT32(3), _INT32(1)])

    return types.void(matrix, types.int64), generate


@intrinsic
def filled(typing: Any, matrix: Rows, value: Any) -> Any:
    """A vector as wide as a row of ``matrix``, with ``value`` in every lane."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[1], value, matrix.vector)

    return matrix.vector(matrix, value), generate


@intrinsic(prefer_literal=True)
def head_dots(typing: Any, left: Vector, right: Vector, heads: Any) -> Any:
    """One dot product for each of ``heads`` equal, consecutive parts of two vectors."""
    count = heads.literal_value

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        # All heads are halved together, so that the last steps still fill a register.
        vector, size, odd_lanes = builder.fmul(*values[:2], flags=["contract"]), left.width // count, []
        while size > 1:
            half, starts = size // 2, range(0, size * count, size)
            if size % 2:
                odd_lanes.append(_pick(builder, vector, (start + size - 1 for start in starts)))
            low = [start + lane for start in starts for lane in range(half)]
            halves = _pick(builder, vector, low), _pick(builder, vector, (lane + half for lane in low))
            vector, size = builder.fadd(*halves, flags=["contract"]), half
        for lanes in odd_lanes:
            vector = builder.fadd(vector, lanes)
        return vector

    return Vector(count, left.double)(left, right, heads), generate


def _exp_float32(builder: ir.IRBuilder, x: Any) -> Any:
    def times_plus(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    def number(value: float) -> ir.Constant:
        return _constant(x.type, value)

    # exp(x) = 2^n exp(r). Adding 1.5 * 2^23 rounds to an integer, and leaves n + 127 in the lowest bits.
    shift, coarse_log2 = 1.5 * 2**23 + 127, 355 / 512
    shifted = times_plus(x, number(1 / math.log(2)), number(shift))
    n = builder.fsub(shifted, number(shift))
    r = times_plus(n, number(coarse_log2 - math.log(2)), times_plus(n, number(-coarse_log2), x))
    series = number(1 / math.factorial(7))
    for power in reversed(range(7)):
        series = times_plus(series, r, number(1 / math.factorial(power)))
    bits = ir.VectorType(_INT32, x.type.count)
    two_to_n = builder.bitcast(builder.shl(builder.bitcast(shifted, bits), _constant(bits, 23)), x.type)
    underflows = builder.fcmp_ordered("<", x, number(-87.0))
    return builder.select(underflows, number(0.0), builder.fmul(series, two_to_n))


@intrinsic
def exp(typing: Any, vector: Vector) -> Any:
    """The exponential of lanes that are at most 0."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        if not vector.double:
            return _exp_float32(builder, values[0])
        kind = ir.FunctionType(vector.llvm, [vector.llvm])
        name = f"llvm.exp.v{vector.width}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return vector(vector), generate
