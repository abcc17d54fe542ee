"""What a thread can ask about its own place, beyond the four indices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import WORD, Typed, intrinsic
from kernelkit.emulator.locating import refusal
from kernelkit.emulator.thread import index_words, thread_field


def _warp_size(builder: Any, thread: Any) -> Any:
    return thread_field(builder, thread, "warp_size")


def lane_bits(builder: Any, thread: Any, number: Any) -> Any:
    """`number` modulo the size of a warp, which is a power of two."""
    return builder.and_(number, builder.sub(_warp_size(builder, thread), WORD(1)))


def lane_of(builder: Any, thread: Any) -> Any:
    return lane_bits(builder, thread, thread_field(builder, thread, "number"))


def _lower_lanes(builder: Any, thread: Any) -> Any:
    return builder.sub(builder.shl(WORD(1), lane_of(builder, thread)), WORD(1))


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
            counts, widths, offsets = (
                index_words(builder, args[0], name) for name in (blocks, "blockDim", "threadIdx")
            )
            parts = [builder.mul(counts[axis], widths[axis]) for axis in range(count)]
            if with_thread:
                parts = [builder.add(part, offsets[axis]) for axis, part in enumerate(parts)]
            return parts[0] if count == 1 else cgutils.pack_array(builder, parts)

        result = types.int64 if count == 1 else types.UniTuple(types.int64, count)
        return result(thread, axes), emit

    return intrinsic(per_axis)


laneid = _register(types.int32, lane_of)
warpsize = _register(types.int32, _warp_size)
LANEMASKS: dict[int, Any] = {
    word.bitwidth: _register(word, _lower_lanes) for word in (types.uint32, types.uint64)
}
"""cuda.lanemask_lt, by the bits of a mask."""
grid_index = _in_grid("blockIdx", with_thread=True)
grid_size = _in_grid("gridDim", with_thread=False)
