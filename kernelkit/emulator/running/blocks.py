"""The quick loops, for unchecked kernels whose threads wait for nothing but syncthreads.

Each is compiled with its kernel inside it, and runs blocks `first` to `last - 1` on one core. Like
the scheduler, it gives the block that is in trouble, or else `last`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numba
from numba import types

from kernelkit.emulator.compiling.lowering import ThreadCode
from kernelkit.emulator.native import DEVICE_OPTIONS, entry_point, helper
from kernelkit.emulator.running.rows import row_runner
from kernelkit.emulator.stopping import poll
from kernelkit.emulator.thread import (
    ASK,
    FINISHED,
    IDLE,
    ROW_MASK,
    START,
    THREAD_TYPE,
    in_block,
    renew_common,
    thread_at,
)


def compile_blocks(thread: ThreadCode, argument_types: Sequence[Any]) -> Callable[..., int]:
    if thread.waits:
        loop = _loop_in_rounds(row_runner(thread.step, len(thread.points)))
    else:
        loop = _plain_loop(thread.step)
    stops, args = types.int32[::1], types.Tuple(argument_types)
    signature = (THREAD_TYPE, types.int64, types.int64, stops, args)
    return entry_point(numba.njit(loop, nogil=True, **DEVICE_OPTIONS), signature)


def _plain_loop(step: Any) -> Callable[..., int]:
    """With no barrier, each thread runs to its end before the next begins."""

    def run_blocks(launch: Any, first: int, last: int, stops: Any, args: Any) -> int:
        width, height, depth = launch.blockDim
        while first < last:
            poll(launch.flag)
            block = in_block(launch, first)
            first += 1
            y = z = 0
            while z < depth:
                # The threads of this row from `busy` on fail the kernel's guard (see `guard`).
                busy, row = width & ROW_MASK, (z * height + y) * width
                while busy > 0 and step(thread_at(block, busy - 1, y, z, row, ASK), *args) == IDLE:
                    busy -= 1
                for x in range(busy & ROW_MASK):
                    step(thread_at(block, x, y, z, row + x, START), *args)
                y += 1
                if y == height:
                    y, z = 0, z + 1
        return last

    return run_blocks


def _loop_in_rounds(run_row: Any) -> Callable[..., int]:
    """Each round takes every thread that has not finished from one barrier to the next.

    `stops` has each thread's resume point. If they differ, it is left for the caller to read.
    """

    def run_blocks(launch: Any, first: int, last: int, stops: Any, args: Any) -> int:
        width, height, depth = launch.blockDim
        while first < last:
            block = in_block(launch, first)
            resume, all_live = START, True
            while resume != FINISHED:
                poll(launch.flag)
                x = y = z = row = 0
                while z < depth:  # over each stretch of a row in which no thread has finished
                    end = width if all_live else x
                    while end < width and stops[row + end] != FINISHED:
                        end += 1
                    run_row(thread_at(block, x, y, z, row + x, resume), end, stops, args)
                    x = end + 1
                    if x >= width:
                        x, y, row = 0, y + 1, row + width
                        if y == height:
                            y, z = 0, z + 1
                renew_common(block)
                resume, all_live = _common_stop(stops)
                if resume == START:
                    return first
            first += 1
        return last

    return run_blocks


@helper
def _common_stop(stops: Any) -> tuple[int, bool]:
    """Where the live threads wait, or START if they differ; and whether all threads are live."""
    highest, lowest, lowest_live = numba.int32(FINISHED), numba.int32(0), numba.uint32(FINISHED)
    for t in range(len(stops)):  # with no branch, so that it is vectorised
        highest, lowest = max(highest, stops[t]), min(lowest, stops[t])
        lowest_live = min(lowest_live, numba.uint32(stops[t]))  # unsigned, FINISHED is huge
    return (highest if numba.uint32(highest) == lowest_live else START), lowest != FINISHED
