"""What the intrinsics for wide and asynchronous copies become.

    copy_wide(a, (i,), b, (j,), 16)    ->    copy_to(context, a, (i,), copy_from(context, b, (j,)))

Each end is a call of its own, and so has its own name in a finding. In a checked launch the monitor
holds an asynchronous copy back until its wait. An unchecked one lands at once, as it may on a GPU.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from kernelkit.emulator.bounds import BadIndex
from kernelkit.emulator.calls import Caller
from kernelkit.emulator.native import Typed, intrinsic, refusal
from kernelkit.errors import CompileError

_PARAMETERS = {
    **dict.fromkeys(("copy_wide", "copy_async"), ("target", "to", "source", "start", "size")),
    "commit_copies": (),
    "wait_for_copies": ("pending",),
}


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


def copy_call(name: str, node: ast.Call, caller: Caller) -> ast.expr:
    parameters, at = _PARAMETERS[name], caller.span(node)
    is_starred = any(isinstance(arg, ast.Starred) for arg in node.args)
    if node.keywords or is_starred or len(node.args) != len(parameters):
        raise CompileError(f"write this call as {name}({', '.join(parameters)}), by position", at)
    site = caller.new_site(node)
    if not parameters:
        return caller.call(Grouping(None, site), caller.own())
    if not isinstance(last := caller.value_of(node.args[-1]), int) or last < 0:
        raise CompileError(
            f"`{parameters[-1]}` is a part of the instruction, so it must be a constant from 0 up: "
            "a number or a global name.",
            at,
        )
    if name == "wait_for_copies":
        return caller.call(Grouping(last, site), caller.own())

    def end(is_target: bool, array: ast.expr, index: ast.expr, *more: ast.expr) -> ast.expr:
        function = End(is_target, name == "copy_async", last, ast.unparse(array), site)
        operands = (caller.own(), caller.rewrite(array), caller.rewrite(index), *more)
        return ast.copy_location(caller.call(function, *operands), node)

    target, to, source, start, _ = node.args
    return end(True, target, to, end(False, source, start))


def end_function(end: End, bounded: bool) -> Any:
    def copy_from(typing: Any, thread: Any, array: Any, index: Any) -> Typed:
        indices = _index_type(end, array, index)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if probe := getattr(builder, "probe", None):
                return probe.copy_from(end, array, *args[1:])
            return _pointer(context, builder, end, array, args[1], args[2], bounded)

        return types.voidptr(thread, array, indices), emit

    def copy_to(typing: Any, thread: Any, array: Any, index: Any, source: Any) -> Typed:
        indices = _index_type(end, array, index)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            if probe := getattr(builder, "probe", None):
                probe.copy_to(end, array, *args[1:])
            else:
                target = _pointer(context, builder, end, array, args[1], args[2], bounded)
                move(builder, target, args[3], end.size)

        return types.none(thread, array, indices, source), emit

    return intrinsic(copy_to if end.is_target else copy_from)


def grouping_function(grouping: Grouping) -> Any:
    def group_copies(typing: Any, thread: Any) -> Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            if probe := getattr(builder, "probe", None):
                probe.group_copies(grouping)

        return types.none(thread), emit

    return intrinsic(group_copies)


def move(builder: Any, target: Any, source: Any, size: int) -> None:
    cgutils.raw_memcpy(builder, target, source, cgutils.intp_t(size), 1)


def spans_of(end: End, array: Any) -> list[int]:
    """How many elements the copy covers along each axis."""
    along = 0 if array.layout == "F" else array.ndim - 1
    count = end.size // as_dtype(array.dtype).itemsize
    return [count if axis == along else 1 for axis in range(array.ndim)]


def _index_type(end: End, array: Any, index: Any) -> Any:
    if not isinstance(array, types.Array) or not array.ndim or array.layout == "A":
        raise refusal(f"a copy moves neighbours in a contiguous array, and `{end.array}` is none.")
    if end.size < (item := as_dtype(array.dtype).itemsize) or end.size % item:
        raise refusal(
            f"a copy moves whole elements, and those of `{end.array}` have {item} bytes. "
            f"Give its size in bytes, as a multiple of that, not {end.size}."
        )
    if end.is_target and not array.mutable:
        raise refusal("this array is constant. Pass the kernel an array that it may write.")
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
