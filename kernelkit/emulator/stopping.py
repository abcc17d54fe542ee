"""Let the stop button end compiled code.

Python runs signal handlers only between bytecodes, and only on its main thread, so compiled code
never notices Ctrl-C. Our loops therefore poll a flag (see `rewriting.polling`), and call `attend`
when it is up. A timer raises the main thread's flag twenty times a second. Entering Python is then
enough: the handler runs, and its KeyboardInterrupt travels out through the compiled code.

This way a small launch runs on the caller's own thread, and waits for no other.
"""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import Typed, call_python, intrinsic

_DOWN, _LOOK_FOR_SIGNALS, _CANCEL = range(3)
_TICK_SECONDS = 0.05


class Cancelled(Exception):
    """Ends a worker whose launch is over, because of the stop button or another worker's fault."""


class Flag:
    """A byte that compiled code polls through its address."""

    def __init__(self) -> None:
        self.byte = ctypes.c_uint8(_DOWN)
        self.address = ctypes.addressof(self.byte)

    def cancel(self) -> None:
        self.byte.value = _CANCEL


def attend(address: int) -> None:
    """Called by compiled code that found its flag up."""
    byte = ctypes.c_uint8.from_address(address)
    if byte.value == _CANCEL:
        raise Cancelled
    byte.value = _DOWN
    ctypes.pythonapi.PyErr_CheckSignals()


@intrinsic
def poll(typing: Any, address: Any) -> Typed:
    """If the flag at `address` is up, call `attend`, and pass on what it raises."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_poll(context, builder, args[0])

    return types.none(types.int64), emit


def emit_poll(context: Any, builder: Any, address: Any) -> None:
    # The load is atomic so that LLVM cannot move it out of the loop.
    flag = builder.load_atomic(builder.inttoptr(address, cgutils.voidptr_t), "monotonic", 1)
    with builder.if_then(cgutils.is_not_null(builder, flag), likely=False):
        call_python(context, builder, attend, lambda python: [python.long_from_longlong(address)])


class _Timer:
    """Raises a flag at each tick, from a thread that ends at the first tick that nobody needs."""

    def __init__(self) -> None:
        self.flag = Flag()
        self.needed = False
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            self.needed = True
            if self._thread is None or not self._thread.is_alive():  # a fork leaves it dead
                self._thread = threading.Thread(target=self._tick, name="stop-timer", daemon=True)
                self._thread.start()

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if not self.needed:
                    self._thread = None
                    return
                self.flag.byte.value = _LOOK_FOR_SIGNALS


_TIMER = _Timer()
_NEVER_UP = Flag()


def run_stoppably(compiled: Callable[..., Any], *args: object) -> Any:
    """Call `compiled(flag_address, *args)`, which must release the GIL and poll the flag."""
    if threading.current_thread() is not threading.main_thread():
        return compiled(_NEVER_UP.address, *args)  # signals never come to other threads
    try:
        _TIMER.start()
        return compiled(_TIMER.flag.address, *args)
    finally:
        _TIMER.needed = False
