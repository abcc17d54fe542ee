"""The memory that one core needs to run blocks, and the call that runs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arch import Dim3
from kernelkit.emulator.compiling.lowering import ThreadCode
from kernelkit.emulator.compiling.packing import packed
from kernelkit.emulator.device.memory import round_up
from kernelkit.emulator.emitting import WORD_BYTES
from kernelkit.emulator.running.scheduler import new_state, scheduler
from kernelkit.emulator.thread import (
    COMMON_BYTES,
    FINISHED,
    ROW,
    START,
    Index,
    Mail,
    Thread,
    Trouble,
    Wait,
)

_ALIGNMENT = 128  # of each part of a core's memory
_DYNAMIC_ALIGNMENT = 16
_UNWRITTEN = 0xFF  # in every byte, it makes a NaN of any float


@dataclass(frozen=True)
class Code:
    """`loop` is from `blocks`, or None if the kernel runs under the scheduler."""

    thread: ThreadCode
    types: tuple[Any, ...]
    loop: Callable[..., int] | None

    @property
    def dynamic_offset(self) -> int:
        return round_up(self.thread.layout.shared.size, _DYNAMIC_ALIGNMENT)

    @property
    def frame_bytes(self) -> int:
        return round_up(self.thread.layout.frame.size, WORD_BYTES)

    @property
    def has_mail(self) -> bool:
        return any(kind not in (Wait.BARRIER, Wait.TURN) for _, kind in self.thread.points)


@dataclass(frozen=True)
class Launch:
    grid: Dim3
    block: Dim3
    args: Sequence[object]
    warp_size: int
    dynamic_bytes: int


class Stuck(NamedTuple):
    """Why a block cannot go on. Blocks and threads are given by number."""

    block: int
    trouble: Trouble
    thread: int
    site: int
    other_thread: int
    other_site: int


class Core:
    """Runs any blocks of one launch, but only one call at a time."""

    def __init__(self, code: Code, launch: Launch, monitor: int = 0) -> None:
        self._code, self._launch, self._threads = code, launch, math.prod(launch.block)
        waits = code.loop is None or code.thread.waits
        frame_bytes = code.frame_bytes if waits else 0  # or else threads take turns with one
        # | shared, static and dynamic | common, old and new | frames | saved |
        common = round_up(code.dynamic_offset + launch.dynamic_bytes, _ALIGNMENT)
        frames = common + 2 * COMMON_BYTES
        saved = frames + round_up(max(code.frame_bytes, frame_bytes * self._threads), _ALIGNMENT)
        end = saved + (code.thread.layout.saved.size * ROW if waits else 0)
        self._memory = np.empty(_ALIGNMENT + end, np.uint8)
        address = self._memory.ctypes.data
        shared = round_up(address, _ALIGNMENT)
        if monitor:  # a read of unwritten memory must give the same report on every run
            self._memory[: shared - address + saved] = _UNWRITTEN
        self._saved = self._memory[shared - address + saved :]
        self._first = Thread(
            *(Index(0, 0, 0), Index(0, 0, 0), Index(*launch.block), Index(*launch.grid)),
            number=0,
            resume=START,
            warp_size=launch.warp_size,
            flag=0,
            shared=shared,
            dynamic=shared + code.dynamic_offset,
            dynamic_bytes=launch.dynamic_bytes,
            frame=shared + frames,
            frame_bytes=frame_bytes,
            saved=shared + saved,
            common=shared + common,
            monitor=monitor,
        )

    def run(self, flag: int, first: int, last: int) -> Stuck | None:
        """Run blocks `first` to `last - 1`, unless one gets stuck."""
        thread = self._first._replace(flag=flag)
        if not (loop := self._code.loop):
            return self._schedule(thread, first, last)
        stops = np.empty(self._threads, np.int32)
        if (block := loop(thread, first, last, stops, tuple(self._launch.args))) == last:
            return None
        live = np.flatnonzero(stops != FINISHED)
        one, other = int(live[0]), int(live[np.argmax(stops[live] != stops[live[0]])])
        (site, _), (other_site, _) = (self._code.thread.points[stops[t]] for t in (one, other))
        return Stuck(block, Trouble.BARRIER_DIVERGED, one, site, other, other_site)

    def _schedule(self, thread: Thread, first: int, last: int) -> Stuck | None:
        code, trouble = self._code, np.zeros(len(Stuck._fields) - 1, np.int64)
        call = packed(code.thread.entry, self._launch.args, code.types)
        points = np.array(code.thread.points, np.int64).reshape(-1, 2)
        mail = self._saved[: len(Mail) * WORD_BYTES * ROW].view(np.int64).reshape(-1, ROW)
        board, state = mail if code.has_mail else None, new_state(self._launch.block)
        block = scheduler(code.has_mail)(thread, first, last, trouble, call, points, board, state)
        return None if block == last else Stuck(block, Trouble(trouble[0]), *trouble[1:].tolist())
