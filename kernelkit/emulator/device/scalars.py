"""cuda's functions of plain numbers, each with the types that the device has it for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.core import cgutils

from kernelkit.emulator.device.arithmetic import FLOATS, call_c, call_llvm
from kernelkit.emulator.emitting import WORD, Typed, intrinsic
from kernelkit.emulator.locating import refusal

_WIDE_SIGNED, _WIDE_UNSIGNED = (types.int32, types.int64), (types.uint32, types.uint64)
_WIDE = (*_WIDE_SIGNED, *_WIDE_UNSIGNED)
_INTEGERS = (types.int8, types.int16, *_WIDE_SIGNED, types.uint8, types.uint16, *_WIDE_UNSIGNED)


def _chosen(typing: Any, name: str, cases: Sequence[Any], *given: Any) -> Any:
    if signature := typing.resolve_overload(name, cases, given, {}):
        return signature
    raise refusal(
        f"a GPU has no cuda.{name} of {', '.join(str(types.unliteral(each)) for each in given)}. "
        f"Convert to {' or '.join(str(case.args[0]) for case in cases[-2:])}."
    )


def _unary(name: str, kinds: Sequence[Any], emit: Callable[[Any, Any], Any]) -> Any:
    def function(typing: Any, x: Any) -> Typed:
        signature = _chosen(typing, name, [kind(kind) for kind in kinds], x)
        return signature, lambda _, builder, __, args: emit(builder, args[0])

    function.__name__ = name
    return intrinsic(function)


@intrinsic
def ffs(typing: Any, x: Any) -> Typed:
    """The position of the lowest bit that is set, from 1. It is 0 if none is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.zext(args[0], WORD)
        position = builder.add(builder.cttz(bits, cgutils.false_bit), bits.type(1))
        found = builder.select(cgutils.is_null(builder, bits), bits, position)
        return builder.trunc(found, cgutils.int32_t)

    signature = _chosen(typing, "ffs", [types.uint32(kind) for kind in _INTEGERS], x)
    if signature.args[0] not in _WIDE:
        raise refusal(f"a GPU has no cuda.ffs of {x}. Convert to uint32 or uint64.")
    return signature, emit


@intrinsic
def fma(typing: Any, x: Any, y: Any, z: Any) -> Typed:
    signature = _chosen(typing, "fma", [kind(kind, kind, kind) for kind in FLOATS], x, y, z)
    return signature, lambda _, builder, __, args: call_llvm(builder, "llvm.fma", args)


@intrinsic
def selp(typing: Any, test: Any, a: Any, b: Any) -> Typed:
    a, b = types.unliteral(a), types.unliteral(b)
    if a != b or a not in (*FLOATS, *_WIDE, types.int16, types.uint16):
        raise refusal(
            f"cuda.selp chooses between numbers of one type, of 16 bits or more, not {a} and {b}. "
            "Convert them, or write `a if test else b`."
        )
    if not isinstance(test, types.Boolean):
        raise refusal(f"cuda.selp takes a bool first, not {test}. Compare it with 0.")
    return a(types.boolean, a, a), lambda _, builder, __, args: builder.select(*args)


@intrinsic
def nanosleep(typing: Any, nanoseconds: Any) -> Typed:
    """Takes no time, which a GPU is allowed too. A loop that calls it lets other threads run."""
    return _chosen(typing, "nanosleep", [types.none(types.uint32)], nanoseconds), lambda *_: None


SCALARS = {
    "popc": ("x", _unary("popc", _INTEGERS, lambda builder, x: builder.ctpop(x))),
    "clz": ("x", _unary("clz", _INTEGERS, lambda builder, x: builder.ctlz(x, cgutils.false_bit))),
    "brev": ("x", _unary("brev", _WIDE_UNSIGNED, lambda builder, x: builder.bitreverse(x))),
    "cbrt": ("x", _unary("cbrt", FLOATS, lambda builder, x: call_c(builder, "cbrt", [x]))),
    "ffs": ("x", ffs),
    "fma": ("x y z", fma),
    "selp": ("test a b", selp),
    "nanosleep": ("ns", nanosleep),
}
"""By name: the parameters, and what to call."""
