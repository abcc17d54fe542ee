"""The pieces of LLVM that many intrinsics need.

Here and in every intrinsic, `context` is numba's, and `builder` is llvmlite's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from kernelkit.emulator.native import item_size

WORD = ir.IntType(64)
WORD_BYTES = 8

Typed = tuple[Any, Callable[..., Any]] | None
"""An intrinsic's answer: its signature and a function that emits its LLVM, or None to refuse."""


def intrinsic(typer: Callable[..., Typed]) -> Any:
    """A function for compiled code, written in LLVM. Constant arguments come as literal types."""
    return extending.intrinsic(prefer_literal=True)(typer)


def parts_of(type_: Any) -> list[Any]:
    """The types in a tuple, or else the one type. An index or a shape may be either."""
    return list(type_) if isinstance(type_, types.BaseTuple) else [type_]


def typed_parts(builder: Any, type_: Any, value: Any) -> list[tuple[Any, Any]]:
    """The same, each with its value."""
    if not isinstance(type_, types.BaseTuple):
        return [(type_, value)]
    return list(zip(type_, cgutils.unpack_tuple(builder, value, len(type_)), strict=True))


def array_at(
    context: Any, builder: Any, type_: Any, data: Any, shape: Sequence[Any], strides: Sequence[Any]
) -> Any:
    """An array over memory that it does not own."""
    array, size = context.make_array(type_)(context, builder), item_size(type_.dtype)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def call_compiled(
    context: Any, builder: Any, function: Any, signature: Any, args: Sequence[Any]
) -> Any:
    """Call an LLVM function in numba's convention, and pass on what it raises."""
    convention, result = context.call_conv, signature.return_type
    status, value = convention.call_function(builder, function, result, signature.args, args)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return value


def call_python(
    context: Any, builder: Any, function: Callable[..., None], box: Callable[[Any], list[Any]]
) -> None:
    """The same for a Python function. `box` makes its arguments, with Python's C API."""
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    address = context.add_dynamic_addr(builder, id(function), function.__name__)
    args = box(python)
    result = python.call_function_objargs(builder.bitcast(address, python.pyobj), args)
    for each in (*args, result):
        python.decref(each)
    python.gil_release(gil)
    with builder.if_then(cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)
