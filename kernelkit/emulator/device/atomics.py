"""cuda.atomic and the fences. They are the CPU's own, because blocks may run on several cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import Typed, intrinsic, parts_of, typed_parts
from kernelkit.emulator.hooks import probe_of
from kernelkit.emulator.locating import CONSTANT_ARRAY, refusal

_UNSIGNED = (types.uint32, types.uint64)
_INTEGERS = (types.int32, types.int64, *_UNSIGNED)
_NUMBERS = (*_INTEGERS, types.float32, types.float64)
_ORDER = "seq_cst"

Update = Callable[..., Any]
"""Takes a builder, the element's type, its pointer and the operands. Gives the old element."""


@dataclass(frozen=True)
class Atomic:
    """One `cuda.atomic.<name>(...)` in the text."""

    name: str
    site: int


@dataclass(frozen=True)
class Fence:
    block_only: bool
    site: int


def _in_one_step(integer: str, unsigned: str | None = None, real: Update | None = None) -> Update:
    """LLVM's operation of this name, unless unsigned integers or floats need another."""

    def update(builder: Any, dtype: Any, pointer: Any, value: Any) -> Any:
        if isinstance(dtype, types.Float):
            if real:
                return real(builder, dtype, pointer, value)
            return builder.atomic_rmw(f"f{integer}", pointer, value, _ORDER)
        name = integer if dtype.signed else unsigned or integer
        return builder.atomic_rmw(name, pointer, value, _ORDER)

    return update


def _by_retrying(new_value: Callable[[Any, Any, Any], Any]) -> Update:
    """Swap the new value in unless the element has changed. It compares bits, so NaN is no trap."""

    def update(builder: Any, dtype: Any, pointer: Any, value: Any) -> Any:
        bits = ir.IntType(dtype.bitwidth)
        pointer = builder.bitcast(pointer, bits.as_pointer())
        attempt, done = (builder.append_basic_block(name) for name in ("attempt", "done"))
        builder.branch(attempt)
        builder.position_at_end(attempt)
        seen = builder.load_atomic(pointer, "monotonic", dtype.bitwidth // 8)
        old = builder.bitcast(seen, value.type)
        new = builder.bitcast(new_value(builder, old, value), bits)
        swapped = builder.extract_value(builder.cmpxchg(pointer, seen, new, _ORDER), 1)
        builder.cbranch(swapped, done, attempt)
        builder.position_at_end(done)
        return old

    return update


def _extreme(name: str, comparison: str, replaces_nan: bool) -> Update:
    """A NaN operand never gets in. One that is there already stays, but for nanmax and nanmin."""

    def new_value(builder: Any, old: Any, value: Any) -> Any:
        compare = builder.fcmp_unordered if replaces_nan else builder.fcmp_ordered
        wins = builder.and_(
            compare(comparison, value, old), builder.fcmp_ordered("ord", value, value)
        )
        return builder.select(wins, value, old)

    return _in_one_step(name, f"u{name}", _by_retrying(new_value))


def _increment(builder: Any, old: Any, limit: Any) -> Any:
    within = builder.icmp_unsigned("<", old, limit)
    return builder.select(within, builder.add(old, old.type(1)), old.type(0))


def _decrement(builder: Any, old: Any, limit: Any) -> Any:
    less = builder.sub(old, old.type(1))
    return builder.select(builder.icmp_unsigned("<", less, limit), less, limit)


def _swap_if_equal(builder: Any, dtype: Any, pointer: Any, expected: Any, value: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(pointer, expected, value, _ORDER), 0)


OPERATIONS: dict[str, tuple[Sequence[Any], Update]] = {
    "add": (_NUMBERS, _in_one_step("add")),
    "sub": (_NUMBERS, _in_one_step("sub")),
    "max": (_NUMBERS, _extreme("max", ">", replaces_nan=False)),
    "min": (_NUMBERS, _extreme("min", "<", replaces_nan=False)),
    "nanmax": (_NUMBERS, _extreme("max", ">", replaces_nan=True)),
    "nanmin": (_NUMBERS, _extreme("min", "<", replaces_nan=True)),
    "and_": (_INTEGERS, _in_one_step("and")),
    "or_": (_INTEGERS, _in_one_step("or")),
    "xor": (_INTEGERS, _in_one_step("xor")),
    "exch": (_INTEGERS, _in_one_step("xchg")),
    "inc": (_UNSIGNED, _by_retrying(_increment)),
    "dec": (_UNSIGNED, _by_retrying(_decrement)),
    "cas": (_INTEGERS, _swap_if_equal),
    "compare_and_swap": (_INTEGERS, _swap_if_equal),  # cas, at index 0
}


def atomic_function(atomic: Atomic) -> Any:
    """What compiled code calls, with the context, the array, the index and a tuple of operands."""
    dtypes, update = OPERATIONS[atomic.name]

    def operate(typing: Any, thread: Any, array: Any, index: Any, operands: Any) -> Typed:
        _check(atomic.name, dtypes, array, index)
        if not all(typing.can_convert(each, array.dtype) for each in operands):
            raise refusal(f"cuda.atomic.{atomic.name} takes a real number, not {operands[-1]}.")

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = _pointer(
                context, builder, array, args[1], typed_parts(builder, index, args[2])
            )
            return update(builder, array.dtype, pointer, *cgutils.unpack_tuple(builder, args[3]))

        return array.dtype(thread, array, index, types.UniTuple(array.dtype, len(operands))), emit

    return intrinsic(operate)


def _pointer(
    context: Any, builder: Any, type_: Any, array: Any, index: Sequence[tuple[Any, Any]]
) -> Any:
    """To the element that is about to change. With checks, a bad index gives a harmless one."""
    words = [context.cast(builder, value, kind, types.intp) for kind, value in index]
    if probe := probe_of(builder):
        return probe.atomic(type_, array, words, [kind for kind, _ in index])
    view = context.make_array(type_)(context, builder, array)
    return cgutils.get_item_pointer(
        context,
        builder,
        type_,
        view,
        words,
        wraparound=True,
        boundscheck=context.enable_boundscheck,
    )


def _check(name: str, dtypes: Sequence[Any], array: Any, index: Any) -> None:
    if not isinstance(array, types.Array):
        raise refusal(f"cuda.atomic.{name} takes an array and then an index, as in (a, i, value).")
    if array.dtype not in dtypes:
        raise refusal(
            f"a GPU has cuda.atomic.{name} for arrays of {', '.join(map(str, dtypes))}, "
            f"but not of {array.dtype}. Use an array, or a view, of one of those."
        )
    if not array.mutable:
        raise refusal(CONSTANT_ARRAY)
    axes = parts_of(index)
    is_real = all(isinstance(axis, types.Integer | types.Float | types.Boolean) for axis in axes)
    if not is_real or len(axes) != array.ndim or (array.ndim == 1 and axes != [index]):
        wanted = "one integer" if array.ndim == 1 else f"a tuple of {array.ndim} integers"
        raise refusal(f"cuda.atomic.{name} needs {wanted} as the index into this array.")


def fence_function(fence: Fence) -> Any:
    def order_memory(typing: Any, thread: Any) -> Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            if probe := probe_of(builder):
                probe.fence(fence.block_only)
            if not fence.block_only:  # a block's threads share a core
                builder.fence(_ORDER)

        return types.none(thread), emit

    return intrinsic(order_memory)
