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
from numba.np.numpy_support import as_dtype, from_dtype

from kernelkit.emulator.emitting import WORD, WORD_BYTES, Typed, array_at, intrinsic, parts_of
from kernelkit.emulator.native import is_element
from kernelkit.emulator.thread import Mail, thread_field
from kernelkit.errors import CompileError, Span

_MOST_STACK_BYTES = 16 * 1024  # a worker's whole stack may be as small as 512 KiB


class Space(Enum):
    SHARED = "shared"
    DYNAMIC = "dynamic"  # shared, and as large as the launch says
    FRAME = "frame"  # a local array that must outlive a wait, or that the monitor watches
    STACK = "stack"  # any other local array: LLVM can keep it in registers


@dataclass(frozen=True)
class Declaration:
    """One `cuda.shared.array(...)` or `cuda.local.array(...)` in the text."""

    shared: bool
    site: int


@dataclass
class Allocator:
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
class PlacedArray:
    """`offset` counts from the field of Thread that `space` names. A dynamic array's shape is 0."""

    site: int
    space: Space
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Layout:
    """Filled in while a kernel compiles, because sizes depend on types."""

    shared: Allocator = field(default_factory=Allocator)
    frame: Allocator = field(default_factory=Allocator)
    saved: Allocator = field(default_factory=lambda: Allocator(WORD_BYTES * len(Mail)))
    common: Allocator = field(default_factory=Allocator)
    arrays: list[PlacedArray] = field(default_factory=list)  # all but those on the stack

    def place(
        self, site: int, space: Space, shape: tuple[int, ...], dtype: np.dtype[Any], alignment: int
    ) -> int:
        size, offset = math.prod(shape) * dtype.itemsize, 0
        if space is not Space.DYNAMIC:  # those all begin at the same address
            region = self.shared if space is Space.SHARED else self.frame
            offset = region.place((site, dtype), size, alignment)
        if (array := PlacedArray(site, space, offset, shape, dtype)) not in self.arrays:
            self.arrays.append(array)
        return offset


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def c_strides(shape: Sequence[int], item_bytes: int) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) * item_bytes for axis in range(len(shape)))


def _pointer_into(builder: Any, thread: Any, space: Space, offset: int, pointee: Any) -> Any:
    base = builder.inttoptr(thread_field(builder, thread, space.value), cgutils.voidptr_t)
    return builder.bitcast(builder.gep(base, [WORD(offset)]), pointee.as_pointer())


def array_maker(space: Space, site: int, layout: Layout, at: Span) -> Any:
    """The function that compiled code calls in place of one declaration. It allocates nothing."""

    def declare_array(typing: Any, thread: Any, shape: Any, dtype: Any, alignment: Any) -> Typed:
        sizes, element = _sizes(shape, space, at), _element_type(dtype, at)
        array_type = types.Array(element, len(sizes), "C")
        numpy_dtype = as_dtype(element)
        boundary = max(numpy_dtype.alignment, _alignment(alignment, at))
        size = math.prod(sizes) * numpy_dtype.itemsize

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            item = context.get_data_type(element)
            lengths, home = [WORD(length) for length in sizes], space
            if not size:
                room = thread_field(builder, args[0], "dynamic_bytes")
                lengths, home = [builder.udiv(room, room.type(numpy_dtype.itemsize))], Space.DYNAMIC
            elif space is Space.STACK and size > _MOST_STACK_BYTES:
                home = Space.FRAME
            if home is Space.STACK:
                data = cgutils.alloca_once(builder, item, size=math.prod(sizes))
            else:
                offset = layout.place(site, home, sizes, numpy_dtype, boundary)
                data = _pointer_into(builder, args[0], home, offset, item)
            strides = [WORD(stride) for stride in c_strides(sizes, numpy_dtype.itemsize)]
            return array_at(context, builder, array_type, data, lengths, strides)

        return array_type(thread, shape, dtype, alignment), emit

    return intrinsic(declare_array)


def is_array_maker(value: object) -> bool:
    """Whether it came from `array_maker`, the only intrinsic in this file."""
    return getattr(value, "__module__", None) == __name__


def _sizes(shape: Any, space: Space, at: Span) -> tuple[int, ...]:
    axes = parts_of(shape)
    if not axes or not all(isinstance(axis, types.IntegerLiteral) for axis in axes):
        raise CompileError(
            "the shape of a shared or local array must be constant: numbers or global names, "
            "with no arithmetic on them. Work it out above the kernel. For shared memory whose "
            "size the launch gives, use the shape 0.",
            at,
        )
    sizes = tuple(axis.literal_value for axis in axes)
    if min(sizes) < 1 and (sizes != (0,) or space is not Space.SHARED):
        raise CompileError(
            "give each axis a size of at least 1. Only a shared array of one axis may have the "
            "shape 0, which leaves its size to the launch.",
            at,
        )
    return sizes


def _element_type(dtype: Any, at: Span) -> Any:
    element = dtype.dtype if isinstance(dtype, types.DTypeSpec) else None
    if isinstance(dtype, types.StringLiteral) and dtype.literal_value in np.sctypeDict:
        element = from_dtype(np.dtype(dtype.literal_value))
    if not is_element(element):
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
