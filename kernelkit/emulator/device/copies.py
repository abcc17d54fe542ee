"""What the intrinsics for wide and asynchronous copies become.

    copy_wide(a, (i,), b, (j,), 16)    ->    copy_to(context, a, (i,), copy_from(context, b, (j,)))

Each end is a call of its own, and so has its own name in a finding. In a checked launch the monitor
holds an asynchronous copy back until its wait. An unchecked one lands at once, as it may on a GPU.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import WORD, Typed, intrinsic
from kernelkit.emulator.hooks import probe_of
from kernelkit.emulator.locating import CONSTANT_ARRAY, BadIndex, refusal
from kernelkit.emulator.native import item_size


@dataclass(frozen=True)
class End:
    """The source or the target of one copy in the text."""

    is_target: bool
    is_async: bool
    size: int
    array: str  # as it is written
    site: int


@dataclass(frozen=True)
class Grouping:
    """A commit, or a wait that leaves `pending` groups under way."""

    pending: int | None
    site: int


def end_function(end: End, bounded: bool) -> Any:
    def copy_from(typing: Any, thread: Any, array: Any, index: Any) -> Typed:
        indices = _index_type(end, array, index)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if probe := probe_of(builder):
                return probe.copy_from(end, array, *args[1:])
            return _pointer(context, builder, end, array, args[1], args[2], bounded)

        return types.voidptr(thread, array, indices), emit

    def copy_to(typing: Any, thread: Any, array: Any, index: Any, source: Any) -> Typed:
        indices = _index_type(end, array, index)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            if probe := probe_of(builder):
                probe.copy_to(end, array, *args[1:])
            else:
                target = _pointer(context, builder, end, array, args[1], args[2], bounded)
                move(builder, target, args[3], end.size)

        return types.none(thread, array, indices, source), emit

    return intrinsic(copy_to if end.is_target else copy_from)


def grouping_function(grouping: Grouping) -> Any:
    def group_copies(typing: Any, thread: Any) -> Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            if probe := probe_of(builder):
                probe.group_copies(grouping)

        return types.none(thread), emit

    return intrinsic(group_copies)


def move(builder: Any, target: Any, source: Any, size: int) -> None:
    cgutils.raw_memcpy(builder, target, source, WORD(size), 1)


def spans_of(end: End, array: Any) -> list[int]:
    """How many elements the copy covers along each axis."""
    along = 0 if array.layout == "F" else array.ndim - 1
    count = end.size // item_size(array.dtype)
    return [count if axis == along else 1 for axis in range(array.ndim)]


def _index_type(end: End, array: Any, index: Any) -> Any:
    if not isinstance(array, types.Array) or not array.ndim or array.layout == "A":
        raise refusal(f"a copy moves neighbours in a contiguous array, and `{end.array}` is none.")
    if end.size < (item := item_size(array.dtype)) or end.size % item:
        raise refusal(
            f"a copy moves whole elements, and those of `{end.array}` have {item} bytes. "
            f"Give its size in bytes, as a multiple of that, not {end.size}."
        )
    if end.is_target and not array.mutable:
        raise refusal(CONSTANT_ARRAY)
    axes = list(index) if isinstance(index, types.BaseTuple) else []
    if len(axes) != array.ndim or not all(isinstance(axis, types.Integer) for axis in axes):
        example = "(i,)" if array.ndim == 1 else f"{array.ndim} integers"
        raise refusal(f"a copy needs a tuple as the index into `{end.array}`: {example}.")
    return types.UniTuple(types.intp, array.ndim)


def _pointer(
    context: Any, builder: Any, end: End, type_: Any, array: Any, index: Any, bounded: bool
) -> Any:
    view = context.make_array(type_)(context, builder, array)
    indices = cgutils.unpack_tuple(builder, index)
    for axis, span in enumerate(spans_of(end, type_) if bounded else ()):
        first, length = indices[axis], builder.extract_value(view.shape, axis)
        for edge in (first, builder.add(first, first.type(span - 1))):
            with builder.if_then(builder.icmp_unsigned(">=", edge, length), likely=False):
                context.call_conv.return_user_exc(builder, BadIndex, (end.array, axis, end.site))
    pointer = cgutils.get_item_pointer(context, builder, type_, view, indices)
    return builder.bitcast(pointer, cgutils.voidptr_t)
