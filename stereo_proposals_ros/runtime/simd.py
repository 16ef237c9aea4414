"""Fixed-width SIMD vectors for kernels, built on LLVM's target-independent vector types.

The operators `+ - * / >> ^ | < <= ==` apply per lane. Integer lanes are unsigned and wrap on
overflow, except for int16, which keeps its sign in `>>` and `convert`.

An `@intrinsic` function runs at compile time. It receives the numba types of its arguments and
returns a signature and a code generator, or None to reject those types. Callers omit its first
parameter, the typing context.
"""

import operator
from collections.abc import Callable, Iterable, Sequence

import llvmlite.binding
import numpy as np
from llvmlite.ir import FunctionType, IntType, IRBuilder, Value, VectorType
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from stereo_proposals_ros.runtime.jit import FloatScalar, inline

# The lane count of float32 vectors whose width must be the same on every CPU.
LANES = 16
# The float32 lane count of one register. It affects register pressure, but not the results.
FLOAT_LANES = 16 if llvmlite.binding.get_host_cpu_features().get('avx512f') else 8

_LANE_INDEX_TYPE = IntType(32)

type _Values = Sequence[Value]
type _CodeGenerator = Callable[[BaseContext, IRBuilder, Signature, _Values], Value | None]
type _Definition = tuple[Signature, _CodeGenerator]


class Vector(types.Type):
    """The numba type of a vector of `lane_count` values of the scalar type `dtype`."""

    def __init__(self, dtype: types.Type, lane_count: int) -> None:
        self.dtype = dtype
        self.lane_count = lane_count
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f'Vector_{dtype}_{lane_count}')


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        lane_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, VectorType(lane_type, vector.lane_count))


def _emit_pointer(
    context: BaseContext, builder: IRBuilder, array: types.Array, vector: Vector, args: _Values
) -> Value:
    """Return a vector pointer into the array `args[0]`, at the flat index `args[1]`."""
    array_struct = context.make_array(array)(context, builder, args[0])
    first_index = args[1]
    if context.enable_boundscheck:
        last_index = builder.add(first_index, first_index.type(vector.lane_count - 1))
        for index in (first_index, last_index):
            cgutils.do_boundscheck(context, builder, index, array_struct.nitems)
    pointer_type = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(array_struct.data, [first_index]), pointer_type)


def _emit_shuffle(builder: IRBuilder, a: Value, b: Value, lane_indices: Iterable[int]) -> Value:
    """Return the lanes at `lane_indices` of the concatenation of `a` and `b`."""
    indices = [_LANE_INDEX_TYPE(index) for index in lane_indices]
    return builder.shuffle_vector(a, b, VectorType(_LANE_INDEX_TYPE, len(indices))(indices))


def _emit_halves(builder: IRBuilder, value: Value) -> list[Value]:
    half_count = value.type.count // 2
    return [
        _emit_shuffle(builder, value, value, range(start, start + half_count))
        for start in (0, half_count)
    ]


def _emit_comparison(builder: IRBuilder, symbol: str, vector: Vector, args: _Values) -> Value:
    compare = builder.fcmp_ordered if vector.is_float else builder.icmp_unsigned
    return compare(symbol, *args)


def _define_llvm_call(name: str, vector: Vector, argument_count: int) -> _Definition:
    """Define a call of the intrinsic `llvm.<name>`, whose arguments and result share one type."""

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        suffix = f'v{vector.lane_count}{"f" if vector.is_float else "i"}{vector.dtype.bitwidth}'
        function_type = FunctionType(args[0].type, [argument.type for argument in args])
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f'llvm.{name}.{suffix}'
        )
        return builder.call(function, args)

    return vector(*[vector] * argument_count), codegen


def _define_extremum(symbol: str, vector: Vector) -> _Definition:
    """Define the per-lane operation `a if a <symbol> b else b`."""

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        return builder.select(_emit_comparison(builder, symbol, vector, args), *args)

    return vector(vector, vector), codegen


def _is_c_contiguous(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.layout == 'C'


@intrinsic(prefer_literal=True)
def load(
    _: TypingContext, array: types.Array, index: types.Integer, lane_count: types.Integer
) -> _Definition | None:
    """Read `lane_count` elements of a C-contiguous array, starting at the flat `index`."""
    if not (_is_c_contiguous(array) and isinstance(lane_count, types.IntegerLiteral)):
        return None
    vector = Vector(array.dtype, lane_count.literal_value)

    def codegen(context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        return builder.load(_emit_pointer(context, builder, array, vector, args), align=1)

    return vector(array, types.intp, lane_count), codegen


@intrinsic
def store(
    _: TypingContext, array: types.Array, index: types.Integer, vector: Vector
) -> _Definition | None:
    """Write a vector to a C-contiguous array of the same dtype, starting at the flat `index`."""
    if not (_is_c_contiguous(array) and array.dtype == vector.dtype):
        return None

    def codegen(context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> None:
        builder.store(args[2], _emit_pointer(context, builder, array, vector, args), align=1)

    return types.void(array, types.intp, vector), codegen


@intrinsic(prefer_literal=True)
def splat(_: TypingContext, scalar: types.Number, lane_count: types.Integer) -> _Definition | None:
    """Broadcast a scalar to `lane_count` lanes of the scalar's type."""
    if not isinstance(lane_count, types.IntegerLiteral):
        return None
    vector = Vector(scalar, lane_count.literal_value)

    def codegen(context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        zeros = context.get_value_type(vector)(None)
        source = builder.insert_element(zeros, args[0], _LANE_INDEX_TYPE(0))
        return _emit_shuffle(builder, source, source, [0] * vector.lane_count)

    return vector(scalar, lane_count), codegen


@inline
def broadcast_float32(value: FloatScalar) -> Vector:
    """Convert a number to float32 and broadcast it to LANES lanes."""
    return splat(np.float32(value), LANES)


@intrinsic(prefer_literal=True)
def shift(_: TypingContext, vector: Vector, offset: types.Integer) -> _Definition | None:
    """Move lane i to lane i + `offset`, and fill the vacated lanes with zeros."""
    if not isinstance(offset, types.IntegerLiteral):
        return None
    # The second operand of the shuffle is a zero vector, whose lanes start at this index.
    zero_index = vector.lane_count
    source_indices = [lane - offset.literal_value for lane in range(vector.lane_count)]
    lane_indices = [index if 0 <= index < zero_index else zero_index for index in source_indices]

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        return _emit_shuffle(builder, args[0], args[0].type(None), lane_indices)

    return vector(vector, offset), codegen


@intrinsic
def interleave_lanes(_: TypingContext, a: Vector, b: Vector) -> _Definition:
    """Return a[0], b[0], a[1], b[1], ... as one vector of twice the width."""
    result = Vector(a.dtype, 2 * a.lane_count)
    lane_indices = [lane // 2 + lane % 2 * a.lane_count for lane in range(result.lane_count)]

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        return _emit_shuffle(builder, args[0], args[1], lane_indices)

    return result(a, a), codegen


@intrinsic
def add_halves(_: TypingContext, vector: Vector) -> _Definition:
    """Add the upper half of a float vector to its lower half."""
    result = Vector(vector.dtype, vector.lane_count // 2)

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        return builder.fadd(*_emit_halves(builder, args[0]))

    return result(vector), codegen


@intrinsic
def reduce_max(_: TypingContext, vector: Vector) -> _Definition:
    """Return the maximum of all lanes as a scalar."""

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        maxima = args[0]
        while maxima.type.count > 1:
            halves = _emit_halves(builder, maxima)
            maxima = builder.select(_emit_comparison(builder, '>', vector, halves), *halves)
        return builder.extract_element(maxima, _LANE_INDEX_TYPE(0))

    return vector.dtype(vector), codegen


@intrinsic
def convert(_: TypingContext, vector: Vector, dtype: types.NumberClass) -> _Definition:
    """Zero-extend boolean or unsigned lanes, or convert integers to floats, to a NumPy `dtype`."""
    result = Vector(dtype.instance_type, vector.lane_count)

    def codegen(context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        result_type = context.get_value_type(result)
        if not result.is_float:
            return builder.zext(args[0], result_type)
        if getattr(vector.dtype, 'signed', False):
            return builder.sitofp(args[0], result_type)
        return builder.uitofp(args[0], result_type)

    return result(vector, dtype), codegen


@intrinsic
def select(_: TypingContext, mask: Vector, if_true: Vector, if_false: Vector) -> _Definition:
    """Return the lanes of `if_true` where `mask` is set, and those of `if_false` elsewhere."""

    def codegen(_context: BaseContext, builder: IRBuilder, _: Signature, args: _Values) -> Value:
        return builder.select(*args)

    return if_true(mask, if_true, if_true), codegen


@intrinsic
def multiply_add(_: TypingContext, a: Vector, b: Vector, c: Vector) -> _Definition:
    """Return a * b + c, as a fused operation if the CPU has one."""
    return _define_llvm_call('fmuladd', a, argument_count=3)


@intrinsic
def add_saturated(_: TypingContext, a: Vector, b: Vector) -> _Definition:
    """Return a + b, clamped to the maximum of the unsigned lane type."""
    return _define_llvm_call('uadd.sat', a, argument_count=2)


@intrinsic
def popcount(_: TypingContext, vector: Vector) -> _Definition:
    """Count the set bits of each lane."""
    return _define_llvm_call('ctpop', vector, argument_count=1)


@intrinsic
def absolute(_: TypingContext, vector: Vector) -> _Definition:
    """Return the absolute value of each float lane."""
    return _define_llvm_call('fabs', vector, argument_count=1)


@intrinsic
def minimum(_: TypingContext, a: Vector, b: Vector) -> _Definition:
    """Return the minimum per lane, or the lane of `b` if either is NaN."""
    return _define_extremum('<', a)


@intrinsic
def maximum(_: TypingContext, a: Vector, b: Vector) -> _Definition:
    """Return the maximum per lane, or the lane of `b` if either is NaN."""
    return _define_extremum('>', a)


def _register_arithmetic(
    function: Callable[..., object], integer_instruction: str, float_instruction: str = ''
) -> None:
    """Overload a binary operator for vectors. The instructions are IRBuilder method names."""

    def infer_type(a: types.Type, b: types.Type) -> Vector | None:
        return a if isinstance(a, Vector) and a == b else None

    def codegen(_: BaseContext, builder: IRBuilder, signature: Signature, args: _Values) -> Value:
        instruction = float_instruction if signature.args[0].is_float else integer_instruction
        return getattr(builder, instruction)(*args)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, Vector, Vector)(codegen)


def _register_comparison(function: Callable[..., object], symbol: str) -> None:
    """Overload a comparison operator for vectors. Its result is a boolean vector."""

    def infer_type(a: types.Type, b: types.Type) -> Vector | None:
        return Vector(types.boolean, a.lane_count) if isinstance(a, Vector) and a == b else None

    def codegen(_: BaseContext, builder: IRBuilder, signature: Signature, args: _Values) -> Value:
        return _emit_comparison(builder, symbol, signature.args[0], args)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, Vector, Vector)(codegen)


_register_arithmetic(operator.add, 'add', 'fadd')
_register_arithmetic(operator.sub, 'sub', 'fsub')
_register_arithmetic(operator.mul, 'mul', 'fmul')
_register_arithmetic(operator.truediv, 'udiv', 'fdiv')
_register_arithmetic(operator.rshift, 'ashr')
_register_arithmetic(operator.xor, 'xor')
_register_arithmetic(operator.or_, 'or_')
_register_comparison(operator.lt, '<')
_register_comparison(operator.le, '<=')
_register_comparison(operator.eq, '==')
