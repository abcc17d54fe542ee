"""What a running thread knows about itself, and the answers that it gives when it stops."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from kernelkit.arch import Dim3
from kernelkit.emulator.emitting import WORD, WORD_BYTES, Typed, intrinsic

# A thread is told to go on from a resume point, by its number, or else:
START = -1
ASK = -2  # only say whether the kernel's guard leaves it idle (see `guard`)

# It answers with the number of the resume point at which it waits, or else:
IDLE = -3
FINISHED = -4

MOST_THREADS = 1024
"""In a block."""

ROW = MOST_THREADS + 16
"""Entries in a row of saved values: one for each thread, and some more to shift it in the cache."""

COMMON_BYTES = 256
"""Room for the variables that the quick loops keep once for a block (see `uniformity`)."""

ROW_MASK = 2 * MOST_THREADS - 1
"""Changes no block's width, but shows LLVM that threadIdx.x cannot overflow."""


class Wait(IntEnum):
    """What a thread waits for at a resume point. The scheduler relies on this order."""

    BARRIER = 0  # the whole block
    COUNT = 1  # the whole block, which adds up a value
    TURN = 2  # nothing: it spins, and lets the others run
    ACTIVEMASK = 3  # the moment when no other lane can move
    SYNCWARP = 4  # from here on, the lanes in its mask
    SHUFFLE = 5
    SHUFFLE_UP = 6
    SHUFFLE_DOWN = 7
    SHUFFLE_XOR = 8
    ALL = 9  # from here on, to compare a value with theirs
    ANY = 10
    EQ = 11
    BALLOT = 12
    MATCH_ANY = 13
    MATCH_ALL = 14


class Mail(IntEnum):
    """The first rows of saved values, through which threads and the scheduler talk."""

    MASK = 0  # the lanes that it names; afterwards, the lanes or the count of those that took part
    VALUE = 1
    SOURCE = 2  # the lane that a shuffle reads
    ANSWER = 3


class Trouble(IntEnum):
    """Why a block cannot go on."""

    BARRIER_DIVERGED = 1
    WARP_DIVERGED = 2
    OUTSIDE_MASK = 3
    HALTED = 4  # by the monitor


class Index(NamedTuple):
    x: int
    y: int
    z: int


class Thread(NamedTuple):
    """The hidden first argument of a kernel and of its device functions."""

    threadIdx: Index  # noqa: N815
    blockIdx: Index  # noqa: N815
    blockDim: Index  # noqa: N815
    gridDim: Index  # noqa: N815
    number: int  # within the block, when x counts fastest
    resume: int  # where to go on from
    warp_size: int
    flag: int  # the address of the stop flag
    shared: int  # the address of the block's shared memory
    dynamic: int  # the address of the dynamic part of that, which comes after the static part
    dynamic_bytes: int
    frame: int  # the address of this thread's local arrays
    frame_bytes: int  # from one thread's frame to the next
    saved: int  # the address of the variables that threads keep while they wait, a row for each
    common: int  # the address of those that are kept once for the block
    monitor: int  # the address of the monitor's state, or 0


INDEX_TYPE = types.NamedUniTuple(types.int32, 3, Index)  # 32 bits, as on a GPU
THREAD_TYPE = types.NamedTuple([INDEX_TYPE] * 4 + [types.int64] * (len(Thread._fields) - 4), Thread)


def position(number: int, sizes: Dim3) -> Dim3:
    """The index of the thread or the block with this number."""
    row, x = divmod(number, sizes[0])
    z, y = divmod(row, sizes[1])
    return x, y, z


def thread_field(builder: Any, thread: Any, name: str) -> Any:
    return builder.extract_value(thread, Thread._fields.index(name))


def index_words(builder: Any, thread: Any, name: str) -> list[Any]:
    """The x, y and z of one of its four indices, as words."""
    axes = cgutils.unpack_tuple(builder, thread_field(builder, thread, name))
    return [builder.zext(axis, WORD) for axis in axes]


def with_fields(builder: Any, thread: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        thread = builder.insert_value(thread, value, Thread._fields.index(name))
    return thread


def saved_pointer(builder: Any, thread: Any, offset: int, stored: Any) -> Any:
    """This thread's entry in a row. Neighbours lie side by side, so LLVM can load many at once."""
    base = builder.inttoptr(thread_field(builder, thread, "saved"), cgutils.voidptr_t)
    row = builder.bitcast(builder.gep(base, [WORD(offset * ROW)]), stored.as_pointer())
    return builder.gep(row, [thread_field(builder, thread, "number")], inbounds=True)


def common_pointer(builder: Any, thread: Any, offset: int, stored: Any, is_new: bool) -> Any:
    """Threads write to a second copy, since the next thread must still find the old value."""
    base = builder.inttoptr(thread_field(builder, thread, "common"), cgutils.voidptr_t)
    place = builder.gep(base, [WORD(offset + is_new * COMMON_BYTES)])
    return builder.bitcast(place, stored.as_pointer())


@intrinsic
def renew_common(typing: Any, thread: Any) -> Typed:
    """Between rounds: what threads have written becomes what they read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        old, new = (common_pointer(builder, args[0], 0, cgutils.int8_t, b) for b in (False, True))
        cgutils.raw_memcpy(builder, old, new, WORD(COMMON_BYTES), 1)

    return types.none(thread), emit


def mail_pointer(builder: Any, thread: Any, mail: Mail) -> Any:
    return saved_pointer(builder, thread, WORD_BYTES * mail, WORD)


@intrinsic
def in_block(typing: Any, launch: Any, number: Any) -> Typed:
    """A launch's first thread, moved to the block with this number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block, grid = (index_words(builder, args[0], name) for name in ("blockDim", "gridDim"))
        x, row = builder.urem(args[1], grid[0]), builder.udiv(args[1], grid[0])
        place = [x, builder.urem(row, grid[1]), builder.udiv(row, grid[1])]
        return with_fields(
            builder,
            args[0],
            blockIdx=_index(builder, place),
            blockDim=_index(builder, block),
            gridDim=_index(builder, grid),
        )

    return THREAD_TYPE(THREAD_TYPE, types.int64), emit


@intrinsic
def thread_at(typing: Any, first: Any, x: Any, y: Any, z: Any, number: Any, resume: Any) -> Typed:
    """A block's first thread, moved to this place in the block."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return moved(builder, args[0], args[1:4], *args[4:])

    return THREAD_TYPE(THREAD_TYPE, *[types.int64] * 5), emit


def moved(builder: Any, first: Any, place: Any, number: Any, resume: Any) -> Any:
    """Emit what `thread_at` does."""
    further = builder.sub(number, thread_field(builder, first, "number"))
    offset = builder.mul(further, thread_field(builder, first, "frame_bytes"))
    frame = builder.add(thread_field(builder, first, "frame"), offset)
    index = _index(builder, place)
    return with_fields(builder, first, threadIdx=index, number=number, resume=resume, frame=frame)


def _index(builder: Any, axes: Any) -> Any:
    # The mask changes no index, but shows LLVM that none is negative. That spares `a[i]` the test
    # for a negative index, which would keep it from being vectorised.
    masked = (builder.and_(axis, axis.type(2**31 - 1)) for axis in axes)
    return cgutils.pack_array(builder, [builder.trunc(axis, cgutils.int32_t) for axis in masked])


@intrinsic
def wait(typing: Any, site: Any, kind: Any, sent: Any) -> Typed:
    """Marks where `lowering` puts a resume point. Of `sent`, only the type comes through."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return sent(site, kind, sent), emit
