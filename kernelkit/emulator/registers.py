"""What a thread can ask about its own place, beyond the four indices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from kernelkit.emulator.native import Typed, intrinsic, refusal
from kernelkit.emulator.thread import thread_field

_ONE = cgutils.intp_t(1)


def lane_of(builder: Any, thread: Any) -> Any:
    size = thread_field(builder, thread, "warp_size")  # a power of two
    return builder.and_(thread_field(builder, thread, "number"), builder.sub(size, _ONE))


def _register(result: Any, read: Callable[[Any, Any], Any]) -> Any:
    def read_register(typing: Any, thread: Any) -> Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return context.cast(builder, read(builder, args[0]), types.int64, result)

        return result(thread), emit

    return intrinsic(read_register)


def _in_grid(blocks: str, with_thread: bool) -> Any:
    """cuda.grid or cuda.gridsize, where only typing can tell the number of axes."""

    def per_axis(typing: Any, thread: Any, axes: Any) -> Typed:
        if (count := getattr(axes, "literal_value", None)) not in (1, 2, 3):
            raise refusal("the number of axes must be a constant: 1, 2 or 3")

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def along(axis: int) -> Any:
                block, width, offset = (
                    builder.zext(builder.extract_value(index, axis), cgutils.intp_t)
                    for name in (blocks, "blockDim", "threadIdx")
                    for index in [thread_field(builder, args[0], name)]
                )
                first = builder.mul(block, width)
                return builder.add(first, offset) if with_thread else first

            return (
                along(0) if count == 1 else cgutils.pack_array(builder, [*map(along, range(count))])
            )

        return (types.int64 if count == 1 else types.UniTuple(types.int64, count))(
            thread, axes
        ), emit

    return intrinsic(per_axis)


laneid = _register(types.int32, lane_of)
warpsize = _register(
    types.int32, lambda builder, thread: thread_field(builder, thread, "warp_size")
)
LANEMASKS: dict[int, Any] = {
    word.bitwidth: _register(word, lambda b, thread: b.sub(b.shl(_ONE, lane_of(b, thread)), _ONE))
    for word in (types.uint32, types.uint64)
}
"""cuda.lanemask_lt, by the bits of a mask."""
grid_index = _in_grid("blockIdx", with_thread=True)
grid_size = _in_grid("gridDim", with_thread=False)
