"""Vectors of 256 or 512 bits, for the loops that LLVM cannot vectorise by itself.

Python operators treat the lanes as unsigned 64-bit words. `widen`, `multiply_add` and
`add_lane_sums` treat them as float64 values.

The code is portable LLVM. Only `lookup_bytes` uses x86 instructions, if the target has them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]  # numba keys its cache by these
WIDTH = 8 if "+avx512f" in _FEATURES else 4  # words in the machine's own vector
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    def __init__(self, word_count: int) -> None:
        super().__init__(name=f"Lanes{word_count}")
        self.vector = ir.VectorType(_WORD, word_count)


_VECTOR_256, _VECTOR_512, _NATIVE_VECTOR = _VectorType(4), _VectorType(8), _VectorType(WIDTH)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _shuffle_lanes(builder: Any, indices: Any, first: Any, second: Any = None) -> Any:
    """Select the lanes at `indices` from one vector, or from the concatenation of two."""
    mask = ir.VectorType(_INDEX, len(indices))(list(indices))
    return builder.shuffle_vector(first, second or first, mask)


def _get_element_pointer(
    context: Any, builder: Any, array_type: Any, args: Any, vector: Any
) -> Any:
    data = context.make_array(array_type)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _create_load_and_splat(vector_type: _VectorType) -> tuple[Any, Any]:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """Read a vector from flat position `index` of a contiguous array."""

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(
                _get_element_pointer(context, builder, array, args, vector_type.vector), align=1
            )

        return vector_type(array, types.intp), emit

    @intrinsic
    def splat(_: Any, value: Any) -> Any:
        """Repeat one word or float64 in all lanes."""

        def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
            word = builder.bitcast(args[0], _WORD)
            first = builder.insert_element(vector_type.vector(None), word, _INDEX(0))
            return _shuffle_lanes(builder, [0] * vector_type.vector.count, first)

        return vector_type(value if value == types.float64 else types.uint64), emit

    return load, splat


load, splat = _create_load_and_splat(_VECTOR_256)
load_native, splat_native = _create_load_and_splat(_NATIVE_VECTOR)
load_pair, splat_pair = _create_load_and_splat(_VECTOR_512)


@intrinsic
def load_strided(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """Read eight float64 values, `stride` apart, from flat position `index`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = _get_element_pointer(context, builder, array, args, _WORD)
        vector = _VECTOR_512.vector(None)
        for lane in range(8):
            vector = builder.insert_element(vector, builder.load(pointer), _INDEX(lane))
            pointer = builder.gep(pointer, [args[2]])
        return vector

    return _VECTOR_512(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector at flat position `index` of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(
            args[2], _get_element_pointer(context, builder, array, args, value.vector), align=1
        )

    return types.void(array, types.intp, value), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line at `index`, which may be past the end of the array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _get_element_pointer(context, builder, array, args, _BYTE)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        builder.call(hint, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep, data

    return types.void(array, types.intp), emit


@intrinsic
def widen(_: Any, array: Any, index: Any) -> Any:
    """Read `WIDTH` signed integers or float32 values as float64."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        values = builder.load(_get_element_pointer(context, builder, array, args, narrow), align=1)
        convert = builder.fpext if array.dtype == types.float32 else builder.sitofp
        return builder.bitcast(convert(values, _FLOATS), _NATIVE_VECTOR.vector)

    return _NATIVE_VECTOR(array, types.intp), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a b + c."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        floats = ir.VectorType(ir.DoubleType(), a.vector.count)
        x, y, z = (builder.bitcast(value, floats) for value in args)
        product = builder.fmul(x, y, flags=["contract"])
        return builder.bitcast(builder.fadd(product, z, flags=["contract"]), a.vector)

    return a(a, b, c), emit


@intrinsic
def add_lane_sums(_: Any, array: Any, index: Any, rows: Any) -> Any:
    """Add the sum of the float64 lanes of `rows[k]` to flat position `index` + k, for k < 4."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def add_lanes(left: Any, right: Any, first: Any, second: Any = None) -> Any:
            terms = (_shuffle_lanes(builder, lanes, first, second) for lanes in (left, right))
            return builder.fadd(*terms)

        vectors = [builder.bitcast(builder.extract_value(args[2], k), _FLOATS) for k in range(4)]
        if WIDTH == 8:
            vectors = [add_lanes(range(4), range(4, 8), vector) for vector in vectors]
        pairs = [add_lanes((0, 4, 2, 6), (1, 5, 3, 7), *vectors[k : k + 2]) for k in (0, 2)]
        sums = add_lanes((0, 1, 4, 5), (2, 3, 6, 7), *pairs)
        pointer = _get_element_pointer(context, builder, array, args, sums.type)
        builder.store(builder.fadd(builder.load(pointer, align=1), sums), pointer, align=1)

    return types.void(array, types.intp, rows), emit


@intrinsic
def concatenate_vectors(_: Any, first: Any, second: Any) -> Any:
    """Concatenate two 256-bit vectors."""
    return _VECTOR_512(first, second), lambda _c, builder, _s, args: _shuffle_lanes(
        builder, range(8), *args
    )


@intrinsic
def extract_odd_bytes(_: Any, value: Any) -> Any:
    """Widen bytes 1, 3, ..., 63 of a pair to 16 bits each."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        shorts = ir.VectorType(ir.IntType(16), 32)
        shifted = builder.lshr(builder.bitcast(args[0], shorts), shorts([8] * 32))
        return builder.bitcast(shifted, _VECTOR_512.vector)

    return _VECTOR_512(value), emit


def _call_byte_shuffle(builder: Any, name: str, table: Any, keys: Any) -> Any:
    signature = ir.FunctionType(keys.type, [keys.type] * 2)
    shuffle = builder.module.declare_intrinsic(f"llvm.x86.{name}", fnty=signature)
    repeated = _shuffle_lanes(builder, [k % 16 for k in range(keys.type.count)], table)
    return builder.call(shuffle, [repeated, keys])


@intrinsic
def lookup_bytes(_: Any, array: Any, index: Any, keys: Any) -> Any:
    """Replace each byte of a pair, all below 16, by that entry of the 16 bytes at `index`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _get_element_pointer(context, builder, array, args, ir.VectorType(_BYTE, 16))
        table = builder.load(address, align=1)
        result = key_bytes = builder.bitcast(args[2], ir.VectorType(_BYTE, 64))
        if "+avx512bw" in _FEATURES:
            result = _call_byte_shuffle(builder, "avx512.pshuf.b.512", table, key_bytes)
        elif "+avx2" in _FEATURES:
            halves = (_shuffle_lanes(builder, range(k, k + 32), key_bytes) for k in (0, 32))
            parts = [_call_byte_shuffle(builder, "avx2.pshuf.b", table, half) for half in halves]
            result = _shuffle_lanes(builder, range(64), *parts)
        else:
            for lane in map(_INDEX, range(64)):
                entry = builder.extract_element(table, builder.extract_element(key_bytes, lane))
                result = builder.insert_element(result, entry, lane)
        return builder.bitcast(result, _VECTOR_512.vector)

    return _VECTOR_512(array, types.intp, keys), emit


def _define_operator(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return left(left, right), emit

    @overload(python_operator)
    def _(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, _VectorType) and left == right else None


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")
