"""The compiled loops that run a range of blocks, thread by thread, on one core.

Both loops run blocks `first` to `last - 1`. `scratch` is memory that only this core uses: a
block's shared arrays, and then a frame for each of its threads.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
from numba import types

from kernelkit.arch import Dim3
from kernelkit.emulator.lowering import ThreadCode
from kernelkit.emulator.memory import WORD, address_of, round_up
from kernelkit.emulator.native import DEVICE_OPTIONS, entry_point
from kernelkit.emulator.polling import poll
from kernelkit.emulator.thread import (
    ASK,
    FINISHED,
    IDLE,
    START,
    Thread,
    index_at,
    make_index,
)

_ROW_MASK = 2047
"""Changes no block's width, but shows LLVM that threadIdx.x cannot overflow."""


class Divergence(NamedTuple):
    """Two threads of a block that wait at different resume points. All are given by number."""

    block: int
    thread: int
    point: int
    other_thread: int
    other_point: int


@dataclass(frozen=True)
class BlockCode:
    """`run(flag, first, last, grid, block, scratch, args)` gives a Divergence's fields or None."""

    run: Callable[..., Any]
    thread: ThreadCode
    shared_bytes: int
    frame_bytes: int

    def scratch_words(self, threads: int) -> int:
        """Scratch begins with one word for each thread, which tells where it stopped."""
        frames = threads if self.thread.waits else 1
        return frames + (self.shared_bytes + frames * self.frame_bytes) // WORD


def compile_blocks(thread: ThreadCode, argument_types: Sequence[Any]) -> BlockCode:
    shared_bytes = round_up(thread.layout.shared.size, WORD)
    frame_bytes = round_up(thread.layout.frame.size, WORD)
    loop = _loop_in_rounds if thread.waits else _plain_loop
    dispatcher = numba.njit(
        loop(thread.step, shared_bytes, frame_bytes), nogil=True, **DEVICE_OPTIONS
    )
    number, dim3 = types.int64, types.UniTuple(types.int64, 3)
    signature = (number, number, number, dim3, dim3, number[::1], types.Tuple(argument_types))
    return BlockCode(entry_point(dispatcher, signature), thread, shared_bytes, frame_bytes)


def _plain_loop(step: Any, shared_bytes: int, frame_bytes: int) -> Callable[..., Any]:
    """With no barrier, each thread runs to its end before the next begins."""

    def run_blocks(
        flag: int, first: int, last: int, grid: Dim3, block: Dim3, scratch: Any, args: Any
    ) -> None:
        shared = address_of(scratch, 1)
        frame = shared + shared_bytes
        block_dim, grid_dim = make_index(*block), make_index(*grid)
        width, height, depth = block
        while first < last:
            poll(flag)
            block_idx = index_at(first, grid)
            first += 1
            y = z = 0
            while z < depth:
                busy = width & _ROW_MASK
                while busy > 0:
                    if (
                        step(
                            Thread(
                                make_index(busy - 1, y, z),
                                block_idx,
                                block_dim,
                                grid_dim,
                                flag,
                                shared,
                                frame,
                                ASK,
                            ),
                            *args,
                        )
                        != IDLE
                    ):
                        break
                    busy -= 1
                for x in range(busy & _ROW_MASK):
                    step(
                        Thread(
                            make_index(x, y, z),
                            block_idx,
                            block_dim,
                            grid_dim,
                            flag,
                            shared,
                            frame,
                            START,
                        ),
                        *args,
                    )
                y += 1
                if y == height:
                    y, z = 0, z + 1

    return run_blocks


def _loop_in_rounds(step: Any, shared_bytes: int, frame_bytes: int) -> Callable[..., Any]:
    """Each round takes every thread that has not finished from one barrier to the next."""

    def run_blocks(
        flag: int, first: int, last: int, grid: Dim3, block: Dim3, scratch: Any, args: Any
    ) -> tuple[int, int, int, int, int] | None:
        width, height, depth = block
        threads = width * height * depth
        shared = address_of(scratch, threads)
        block_dim, grid_dim = make_index(*block), make_index(*grid)
        for number in range(first, last):
            block_idx = index_at(number, grid)
            resume = START
            while resume != FINISHED:
                poll(flag)
                barrier, first_there = FINISHED, 0
                x = y = z = 0
                for t in range(threads):
                    if resume == START or scratch[t] != FINISHED:
                        frame = shared + shared_bytes + t * frame_bytes
                        thread_idx = make_index(x, y, z)
                        thread = Thread(
                            thread_idx, block_idx, block_dim, grid_dim, flag, shared, frame, resume
                        )
                        stop = scratch[t] = step(thread, *args)
                        if stop != barrier and stop != FINISHED:
                            if barrier != FINISHED:
                                return number, first_there, barrier, t, stop
                            barrier, first_there = stop, t
                    x += 1
                    if x == width:
                        x, y = 0, y + 1
                        if y == height:
                            y, z = 0, z + 1
                resume = barrier
        return None

    return run_blocks
