"""How compiled code speaks to the monitor of `checks`.

The scheduler calls the intrinsics here. Those of `device` go through their function's probe.

`monitor` is the address of the monitor's state. Threads go by their number in the block, and
`site` is a number in the translation's `sites`. A scheduler makes these calls:

    block_started
    until every thread has finished:
        for each warp, until all its lanes wait at a barrier, have yielded or have finished:
            for each lane that can run:  thread_runs, the thread's step, perhaps thread_finished
            warp_synchronised, for each syncwarp that completes
            round_ended, which may ask for another round of this warp, or for the launch to end
        barrier_passed, if all that are left wait at one
    block_finished

The monitor groups a warp's accesses into requests, and has room for only so many. So every long
loop of a checked kernel yields when its lane's log is full (see `marking`), and the scheduler must
stay with the warp for as long as `round_ended` says AGAIN. The monitor itself notices hangs, and
threads that exit before a barrier. It knows local arrays by address, so they must lie in frames.
"""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import WORD, intrinsic

# What `round_ended` answers:
GO_ON = 0
AGAIN = 1  # run this warp's lanes that have yielded, before any other warp
HALT = 2  # the block hangs, or enough has been seen: end the launch

EVENT_BITS = 8


class Event(IntEnum):
    # From a kernel's probes, with these arguments:
    ACCESS = auto()  # site, address, the address of the value to be stored
    LOG_OVERFLOWS = auto()
    STRAY_INDEX = auto()  # site, the array's address, how many indices, flags for them
    FENCE = auto()  # whether it is for the block only
    COPY_END = auto()  # site, address, the address of the source
    COPIES_COMMITTED = auto()
    COPIES_AWAITED = auto()  # how many groups may stay under way

    # From the scheduler, with the arguments of the hooks below:
    THREAD_RUNS = auto()
    THREAD_FINISHED = auto()
    ROUND_ENDED = auto()
    WARP_SYNCHRONISED = auto()
    BARRIER_PASSED = auto()
    BLOCK_STARTED = auto()
    BLOCK_FINISHED = auto()
    BARRIER_DIVERGED = auto()
    WARP_DIVERGED = auto()
    LANE_OUTSIDE_MASK = auto()
    LANES_GONE = auto()


def tell(builder: Any, monitor: Any, event: Event, *args: Any) -> Any:
    """Emit a call of the monitor, whose state begins with the address of its code.

    The call keeps to registers: the event shares one with the first argument, and a fourth goes in
    the state's second word. In front come numba's own two, for the result and an exception.
    """
    first, second, third = (*args, *[WORD(0)] * 3)[:3]
    words = builder.inttoptr(monitor, WORD.as_pointer())
    for fourth in args[3:]:
        builder.store(fourth, builder.gep(words, [WORD(1)]))
    entry = ir.FunctionType(cgutils.int32_t, [words.type] * 2 + [WORD] * 4).as_pointer()
    result = cgutils.alloca_once(builder, WORD)
    what = builder.or_(builder.shl(first, WORD(EVENT_BITS)), WORD(int(event)))
    arguments = [result, words.type(None), monitor, what, second, third]
    builder.call(builder.inttoptr(builder.load(words), entry), arguments)
    return builder.load(result)


def _hook(event: Event, parameters: Any) -> Any:
    """An intrinsic with a lambda's `parameters`, all integers. It gives the monitor's answer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return tell(builder, args[0], event, *args[1:])

    def typer(*args: Any) -> Any:
        return types.int64(*[types.int64] * (parameters.__code__.co_argcount - 1)), emit

    typer.__wrapped__ = parameters  # type: ignore[attr-defined]  # numba reads its signature
    return intrinsic(typer)


block_started = _hook(Event.BLOCK_STARTED, lambda _, monitor, number, shared_address: ...)
block_finished = _hook(Event.BLOCK_FINISHED, lambda _, monitor: ...)
thread_runs = _hook(Event.THREAD_RUNS, lambda _, monitor, thread, frame_address: ...)
thread_finished = _hook(Event.THREAD_FINISHED, lambda _, monitor: ...)
round_ended = _hook(Event.ROUND_ENDED, lambda _, monitor: ...)
barrier_passed = _hook(Event.BARRIER_PASSED, lambda _, monitor, site: ...)

warp_synchronised = _hook(Event.WARP_SYNCHRONISED, lambda _, monitor, warp, mask: ...)
"""For syncwarp only: shuffles and votes do not order memory."""

barrier_diverged = _hook(
    Event.BARRIER_DIVERGED, lambda _, monitor, thread, site, other_thread, other_site: ...
)
"""Two threads wait at different barriers. The scheduler then ends the launch."""

warp_diverged = _hook(
    Event.WARP_DIVERGED, lambda _, monitor, thread, site, other_thread, other_site: ...
)
"""A warp operation names a live thread that waits elsewhere. The scheduler ends the launch."""

lane_outside_mask = _hook(Event.LANE_OUTSIDE_MASK, lambda _, monitor, thread, site, mask: ...)
"""A thread makes a warp operation whose mask does not name it."""

lanes_gone = _hook(Event.LANES_GONE, lambda _, monitor, site, first_thread, mask: ...)
"""A warp operation completes without these lanes, which it names but which have finished."""


def probe_of(builder: Any) -> Any:
    """The `Probe` of the function that is being emitted, or None if it has no checks."""
    return getattr(builder, "probe", None)
