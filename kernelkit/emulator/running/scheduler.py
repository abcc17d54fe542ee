"""The general scheduler: for checked launches, and for kernels with warp operations or spins.

Threads of a block may stand at different resume points. The scheduler takes a warp as far as it can
go, answering each warp operation once all its lanes have come, and then the next warp. When every
thread that is left waits at one barrier, they pass it.

It is the same for all kernels, so it is compiled once and kept on disk.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from kernelkit.arch import Dim3
from kernelkit.emulator import hooks
from kernelkit.emulator.cache import kept_on_disk
from kernelkit.emulator.compiling.packing import run_thread
from kernelkit.emulator.native import DEVICE_OPTIONS, entry_point, helper
from kernelkit.emulator.thread import (
    FINISHED,
    START,
    THREAD_TYPE,
    Mail,
    Trouble,
    Wait,
    in_block,
    thread_at,
)

# Rows of `board`, which has a column for each thread. The mail comes first.
_MASK, _VALUE, _SOURCE, _ANSWER = map(int, Mail)
# Rows of `state`, likewise: the resume point, the Wait or one of the two below, and threadIdx.
_POINT, _KIND, _X, _Y, _Z = range(5)
_READY, _GONE = -1, -2


@cache
def scheduler(with_mail: bool) -> Callable[..., Any]:
    """With no mail, `board` is None, and numba skips all that is for warps: it compiles sooner."""
    words, table = types.int64[::1], types.int64[:, ::1]
    board = table if with_mail else types.none
    signature = (THREAD_TYPE, types.int64, types.int64, words, words, table, board, table)
    return entry_point(kept_on_disk(_run_blocks, nogil=True, **DEVICE_OPTIONS), signature)


def new_state(block: Dim3) -> NDArray[np.int64]:
    z, y, x = np.indices(block[::-1], np.int64).reshape(3, -1)
    return np.stack([0 * x, 0 * x, x, y, z])


def _run_blocks(
    launch: Any, first: int, last: int, trouble: Any, call: Any, points: Any, board: Any, state: Any
) -> int:
    """Run blocks `first` to `last - 1`. Gives the block that is in trouble, or else `last`.

    `launch` is the first Thread of the grid, and `call` is from `packed`. `points` has each resume
    point's site and Wait. `trouble` is for the fields of a `Stuck`, but for its block.
    """
    threads = state.shape[1]
    for number in range(first, last):
        for t in range(threads):
            state[_POINT, t], state[_KIND, t] = START, _READY
        if launch.monitor:
            hooks.block_started(launch.monitor, number, launch.shared)
        block, is_live = in_block(launch, number), True
        while is_live:
            spins = False
            for start in range(0, threads, launch.warp_size):
                spins |= _run_warp(block, start, trouble, call, points, board, state)
                if trouble[0]:
                    return number
            is_live = spins or _pass_barrier(block, trouble, points, board, state)
        if trouble[0]:
            return number
        if launch.monitor:
            hooks.block_finished(launch.monitor)
    return last


@helper
def _run_warp(
    block: Any, start: int, trouble: Any, call: Any, points: Any, board: Any, state: Any
) -> bool:
    """Run until no lane can move. Says whether some of them spin, and so want another turn."""
    end, monitor = min(start + block.warp_size, state.shape[1]), block.monitor
    takes_turns = True
    while True:
        spins = gathers = False  # whether any lane spins, and any waits for a warp operation
        for t in range(start, end):
            if state[_KIND, t] == _READY or (takes_turns and state[_KIND, t] == Wait.TURN.value):
                thread = thread_at(
                    block, state[_X, t], state[_Y, t], state[_Z, t], t, state[_POINT, t]
                )
                if monitor:
                    hooks.thread_runs(monitor, t, thread.frame)
                point = state[_POINT, t] = run_thread(thread, call)
                state[_KIND, t] = _GONE if point == FINISHED else points[point, 1]
                if monitor and point == FINISHED:
                    hooks.thread_finished(monitor)
            spins |= state[_KIND, t] == Wait.TURN.value
            gathers |= state[_KIND, t] > Wait.TURN.value
        moved = False
        if board is not None and gathers:
            moved = _answer_warp(block, start, end, trouble, points, board, state)
            if trouble[0]:
                return False
        verdict = hooks.round_ended(monitor) if monitor else hooks.GO_ON
        if verdict == hooks.HALT:
            trouble[0] = Trouble.HALTED.value
            return False
        takes_turns = verdict == hooks.AGAIN
        if board is not None and gathers and not (moved or takes_turns):
            moved = _answer_activemask(start, end, board, state)
        if not (moved or takes_turns):
            return spins


@helper
def _answer_warp(
    block: Any, start: int, end: int, trouble: Any, points: Any, board: Any, state: Any
) -> bool:
    """Complete each operation whose live lanes have all come. They may be on different lines."""
    moved, tried = False, 0
    for t in range(start, end):
        kind, mask, group, gone, complete = state[_KIND, t], board[_MASK, t], 0, 0, True
        if kind < Wait.SYNCWARP.value or tried >> (t - start) & 1:
            continue
        if not mask >> (t - start) & 1:
            site = points[state[_POINT, t], 0]
            trouble[0], trouble[1], trouble[2] = Trouble.OUTSIDE_MASK.value, t, site
            if block.monitor:
                hooks.lane_outside_mask(block.monitor, t, site, mask)
            return False
        for other in range(start, end):
            if mask >> (other - start) & 1 and state[_KIND, other] != _GONE:
                if _is_with(t, other, end - start, board, state):
                    group |= 1 << (other - start)
                else:
                    complete = False
            else:
                gone |= mask & 1 << (other - start)
        tried |= group
        if complete:
            moved = True
            if block.monitor and gone:
                hooks.lanes_gone(block.monitor, points[state[_POINT, t], 0], start, gone)
            _answer_group(kind, group, start, end, board, state)
            if block.monitor and kind == Wait.SYNCWARP.value:
                hooks.warp_synchronised(block.monitor, start // block.warp_size, group)
    return moved


@helper
def _is_with(t: int, other: int, lanes: int, board: Any, state: Any) -> bool:
    """Whether two threads wait for the same operation, with masks that name the same lanes."""
    difference = (board[_MASK, t] ^ board[_MASK, other]) << (64 - lanes)
    return bool(state[_KIND, t] == state[_KIND, other] and difference == 0)


@helper
def _answer_group(kind: int, group: int, start: int, end: int, board: Any, state: Any) -> None:
    for t in range(start, end):
        if not group >> (t - start) & 1:
            continue
        state[_KIND, t], board[_MASK, t] = _READY, group
        if kind >= Wait.ALL.value:
            same = 0
            for other in range(start, end):
                same |= (board[_VALUE, other] == board[_VALUE, t]) << (other - start)
            board[_ANSWER, t] = same & group
        elif kind >= Wait.SHUFFLE.value:
            lane = board[_SOURCE, t]
            takes_part = 0 <= lane < end - start and group >> lane & 1
            board[_ANSWER, t] = board[_VALUE, start + lane if takes_part else t]


@helper
def _answer_activemask(start: int, end: int, board: Any, state: Any) -> bool:
    """Only for the earliest such call, so that its lanes can catch up with the others."""
    point, group = FINISHED, 0
    for t in range(start, end):
        if state[_KIND, t] == Wait.ACTIVEMASK.value:
            if not group or state[_POINT, t] < point:
                point, group = state[_POINT, t], 0
            group |= (state[_POINT, t] == point) << (t - start)
    for t in range(start, end):
        if group >> (t - start) & 1:
            state[_KIND, t], board[_MASK, t] = _READY, group
    return group != 0


@helper
def _pass_barrier(block: Any, trouble: Any, points: Any, board: Any, state: Any) -> bool:
    """No thread can move. Let them past their barrier, unless all are gone or they are stuck."""
    if board is not None and _is_warp_stuck(block, trouble, points, board, state):
        return False
    leader = -1
    for t in range(state.shape[1]):
        if state[_KIND, t] != _GONE:
            leader = t if leader < 0 else leader
            if state[_POINT, t] != state[_POINT, leader]:
                _report(trouble, Trouble.BARRIER_DIVERGED.value, leader, t, points, state)
                if block.monitor:
                    hooks.barrier_diverged(block.monitor, leader, trouble[2], t, trouble[4])
                return False
            state[_KIND, t] = _READY
    if leader >= 0:
        if board is not None and points[state[_POINT, leader], 1] == Wait.COUNT.value:
            _answer_count(board, state)
        if block.monitor:
            hooks.barrier_passed(block.monitor, points[state[_POINT, leader], 0])
    return leader >= 0


@helper
def _is_warp_stuck(block: Any, trouble: Any, points: Any, board: Any, state: Any) -> bool:
    threads = state.shape[1]
    for t in range(threads):
        if state[_KIND, t] > Wait.TURN.value:
            start = t - t % block.warp_size
            end = min(start + block.warp_size, threads)
            for other in range(start, end):
                is_named = board[_MASK, t] >> (other - start) & 1 and state[_KIND, other] != _GONE
                if is_named and not _is_with(t, other, end - start, board, state):
                    _report(trouble, Trouble.WARP_DIVERGED.value, t, other, points, state)
                    if block.monitor:
                        hooks.warp_diverged(block.monitor, t, trouble[2], other, trouble[4])
                    return True
    return False


@helper
def _answer_count(board: Any, state: Any) -> None:
    live = total = 0
    for t in range(state.shape[1]):
        if state[_KIND, t] != _GONE:
            live, total = live + 1, total + board[_VALUE, t]
    for t in range(state.shape[1]):
        board[_MASK, t], board[_ANSWER, t] = live, total


@helper
def _report(trouble: Any, kind: int, t: int, other: int, points: Any, state: Any) -> None:
    trouble[0], trouble[1], trouble[2] = kind, t, points[state[_POINT, t], 0]
    trouble[3], trouble[4] = other, points[state[_POINT, other], 0]
