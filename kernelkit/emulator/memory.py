"""Shared and local arrays: where they lie, and the code that gives a thread a view of one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from kernelkit.emulator.native import Typed, intrinsic
from kernelkit.emulator.thread import Thread
from kernelkit.errors import CompileError, Span

WORD = 8
"""No value that a thread can hold needs a larger alignment than this many bytes."""

_MOST_STACK_BYTES = 16 * 1024  # a worker's whole stack may be as small as 512 KiB


class Space(Enum):
    SHARED = "shared"
    FRAME = "frame"  # a local array that must outlive a barrier
    STACK = "stack"  # any other local array: LLVM can keep it in registers


@dataclass(frozen=True)
class Declaration:
    """One `cuda.shared.array(...)` or `cuda.local.array(...)` in the text."""

    shared: bool
    site: int


@dataclass
class Region:
    """Hands out offsets into a stretch of memory."""

    size: int = 0
    offsets: dict[object, int] = field(default_factory=dict)

    def place(self, owner: object, size: int, alignment: int) -> int:
        """Asking again for the same owner gives the same offset."""
        if (owner, size) not in self.offsets:
            self.offsets[owner, size] = round_up(self.size, alignment)
            self.size = self.offsets[owner, size] + size
        return self.offsets[owner, size]


@dataclass(frozen=True)
class Layout:
    """Filled in while a kernel compiles, because sizes depend on types."""

    shared: Region = field(default_factory=Region)
    frame: Region = field(default_factory=Region)
    shared_bytes_by_site: dict[int, int] = field(default_factory=dict)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def thread_field(builder: Any, thread: Any, name: str) -> Any:
    return builder.extract_value(thread, Thread._fields.index(name))


def pointer_into(builder: Any, thread: Any, space: Space, offset: int, pointee: Any) -> Any:
    base = builder.inttoptr(thread_field(builder, thread, space.value), cgutils.voidptr_t)
    return builder.bitcast(builder.gep(base, [cgutils.intp_t(offset)]), pointee.as_pointer())


@intrinsic
def address_of(typing: Any, array: Any, index: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.ptrtoint(builder.gep(data, [args[1]]), cgutils.intp_t)

    return types.int64(array, types.int64), emit


def array_maker(space: Space, site: int, layout: Layout, at: Span) -> Any:
    """The function that compiled code calls in place of one declaration. It allocates nothing."""

    def declare_array(typing: Any, thread: Any, shape: Any, dtype: Any, alignment: Any) -> Typed:
        sizes, element = _sizes(shape, at), _element_type(dtype, at)
        array_type = types.Array(element, len(sizes), "C")
        numpy_dtype = as_dtype(element)
        boundary = max(numpy_dtype.alignment, _alignment(alignment, at))
        size = math.prod(sizes) * numpy_dtype.itemsize

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            item = context.get_data_type(element)
            if space is Space.STACK and size <= _MOST_STACK_BYTES:
                data = cgutils.alloca_once(builder, item, size=math.prod(sizes))
            elif space is Space.SHARED:
                layout.shared_bytes_by_site[site] = size
                offset = layout.shared.place((site, element), size, boundary)
                data = pointer_into(builder, args[0], space, offset, item)
            else:
                offset = layout.frame.place((site, element), size, boundary)
                data = pointer_into(builder, args[0], Space.FRAME, offset, item)
            return _view(context, builder, array_type, data, sizes, numpy_dtype)

        return array_type(thread, shape, dtype, alignment), emit

    return intrinsic(declare_array)


def is_array_maker(value: object) -> bool:
    return getattr(value, "__module__", None) == __name__


def _view(
    context: Any, builder: Any, type_: Any, data: Any, sizes: Sequence[int], dtype: np.dtype[Any]
) -> Any:
    strides = [math.prod(sizes[axis + 1 :]) * dtype.itemsize for axis in range(len(sizes))]
    array = context.make_array(type_)(context, builder)
    populate_array(
        array,
        data=data,
        shape=[cgutils.intp_t(size) for size in sizes],
        strides=[cgutils.intp_t(stride) for stride in strides],
        itemsize=dtype.itemsize,
        meminfo=None,
    )
    return array._getvalue()


def _sizes(shape: Any, at: Span) -> list[int]:
    axes = list(shape) if isinstance(shape, types.BaseTuple) else [shape]
    if not axes or not all(isinstance(axis, types.IntegerLiteral) for axis in axes):
        raise CompileError(
            "the shape of a shared or local array must be constant: numbers or global names, "
            "with no arithmetic on them. Work it out above the kernel.",
            at,
        )
    sizes = [axis.literal_value for axis in axes]
    if min(sizes) < 1:
        raise CompileError(
            "the emulator has no dynamic shared memory or empty arrays. "
            "Give each axis a constant size of at least 1.",
            at,
        )
    return sizes


def _element_type(dtype: Any, at: Span) -> Any:
    element = dtype.dtype if isinstance(dtype, types.DTypeSpec) else None
    if not isinstance(element, types.Number | types.Boolean) or element == types.float16:
        raise CompileError(
            "give this array a type of element such as float32, np.int64 or a.dtype", at
        )
    return element


def _alignment(alignment: Any, at: Span) -> int:
    if alignment == types.none:
        return 1
    match getattr(alignment, "literal_value", None):
        case int(value) if value >= 8 and value.bit_count() == 1:
            return value
    raise CompileError("alignment must be a constant power of two, and at least 8", at)
