"""What a running thread knows about itself, and the answers that it gives when it stops."""

from __future__ import annotations

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from kernelkit.emulator.native import Typed, intrinsic

# A thread is told to go on from a resume point, by its number, or else:
START = -1
ASK = -2  # only say whether the kernel's guard leaves it idle (see `guard`)

# It answers with the number of the resume point at which it waits, or else:
FINISHED = -3
IDLE = -4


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
    flag: int  # the address of the stop flag
    shared: int  # the address of the block's shared memory
    frame: int  # the address of what this thread keeps while it waits
    resume: int  # where to go on from


INDEX_TYPE = types.NamedUniTuple(types.int32, 3, Index)  # 32 bits, as on a GPU
THREAD_TYPE = types.NamedTuple([INDEX_TYPE] * 4 + [types.int64] * 4, Thread)


@intrinsic
def make_index(typing: Any, x: Any, y: Any, z: Any) -> Typed:
    """Index(x, y, z), as 32-bit integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _index(context, builder, args)

    return INDEX_TYPE(types.int64, types.int64, types.int64), emit


@intrinsic
def index_at(typing: Any, number: Any, sizes: Any) -> Typed:
    """The Index of the block with this number, when x counts fastest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width, height, _depth = cgutils.unpack_tuple(builder, args[1])
        x, row = builder.urem(args[0], width), builder.udiv(args[0], width)
        return _index(context, builder, [x, builder.urem(row, height), builder.udiv(row, height)])

    return INDEX_TYPE(types.int64, sizes), emit


def _index(context: Any, builder: Any, axes: Any) -> Any:
    # The mask changes no index, but shows LLVM that none is negative. That spares `a[i]` the test
    # for a negative index, which would keep it from being vectorised.
    masked = (builder.and_(axis, axis.type(2**31 - 1)) for axis in axes)
    return context.make_tuple(
        builder, INDEX_TYPE, [builder.trunc(a, cgutils.int32_t) for a in masked]
    )


@intrinsic
def wait(typing: Any, site: Any) -> Typed:
    """Marks a barrier. It emits nothing itself: `lowering` puts a resume point in its place."""
    return types.none(site), lambda context, *_: context.get_dummy_value()
