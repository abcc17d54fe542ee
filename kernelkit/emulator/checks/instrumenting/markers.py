"""The calls that `marking` adds to a kernel."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import cgutils

from kernelkit.emulator.checks.monitor.state import Lane, State
from kernelkit.emulator.emitting import Typed, intrinsic
from kernelkit.emulator.hooks import probe_of
from kernelkit.emulator.stopping import emit_poll
from kernelkit.emulator.thread import thread_field


class Halted(Exception):
    """Ends a launch that the monitor has seen enough of."""


@intrinsic
def meet(typing: Any, thread: Any, value: Any) -> Typed:
    """Gives `value`. It logs a branch that all take, so that lanes wait here for each other."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        probe_of(builder).meet()
        return args[1]

    return value(thread, value), emit


@intrinsic
def log_is_full(typing: Any, thread: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        monitor = thread_field(builder, args[0], "monitor")
        lane = State.load(builder, monitor, "lane")
        tail, full = (Lane.load(builder, lane, f) for f in ("tail", "full"))
        return builder.icmp_signed(">=", tail, full)

    return types.boolean(thread), emit


@intrinsic
def stop_if_asked(typing: Any, thread: Any) -> Typed:
    """For a loop that cannot yield to the scheduler, which would otherwise see to this."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_poll(context, builder, thread_field(builder, args[0], "flag"))
        hung = State.load(builder, thread_field(builder, args[0], "monitor"), "hung")
        with builder.if_then(cgutils.is_not_null(builder, hung), likely=False):
            context.call_conv.return_user_exc(builder, Halted)

    return types.none(thread), emit
