"""Sixteen float32 values that a kernel handles as one, in the processor's vector registers.

numba vectorises long loops by itself, but not the many short ones of message passing. LLVM splits these vectors to
fit whatever registers the processor has. They support `+`, `-` and `*`, and everything here works only in kernels.

With plain loops in its place, belief propagation takes at least 1.5 times as long. This module depends on numba's
internals, so run tests/test_propagation.py before allowing a newer numba.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba.extending
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import types

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# numba's extension interface builds machine code and has no static types.
_numba: Any = numba.extending
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _numba.intrinsic
_types: Any = types


class _Lanes(_types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("toonfit.lanes")
_numba.register_model(_Lanes)(lambda manager, kind: _numba.models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(
        builder.gep(array.data, [builder.mul(arguments[1], arguments[1].type(LANES))]), _VECTOR.as_pointer()
    )


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(order))


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_intrinsic
def load(_: Any, array: Any, group: Any) -> Any:
    """The `group`th run of sixteen values in a contiguous float32 array of any shape."""
    return _lanes(array, _types.intp), lambda *call: call[1].load(_address(*call), align=4)


@_intrinsic
def store(_: Any, array: Any, group: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return _types.void(array, _types.intp, _lanes), emit


@_intrinsic
def repeat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0)), [0] * LANES)

    return _lanes(_types.float32), emit


@_intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """The larger of the two values in each lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, signature, arguments: _larger(builder, *arguments)


@_intrinsic
def largest(_: Any, values: Any) -> Any:
    """The largest value of all lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for distance in (8, 4, 2, 1):
            vector = _larger(builder, vector, _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _types.float32(_lanes), emit


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    _numba.type_callable(symbol)(lambda _: lambda first, second: _lanes if first == second == _lanes else None)
    _numba.lower_builtin(symbol, _Lanes, _Lanes)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
