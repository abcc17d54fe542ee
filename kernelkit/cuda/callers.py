"""Look at the user's code that called us: its line, and its names for things."""

from __future__ import annotations

import sys
import traceback
from types import FrameType
from typing import Any

from kernelkit.errors import KernelKitError, Span, located

_NOT_THE_USERS = ("kernelkit", "numba", "numpy", "contextlib")


def _users_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    return frame


def is_called_through(module: str) -> bool:
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") == module for frame, _ in frames)


def callers_line() -> Span | None:
    frame = _users_frame()
    span = frame and Span.of_line(frame.f_code.co_filename, frame.f_lineno)
    return span if span and span.text else None


def misuse(kind: Any, reason: str) -> KernelKitError:
    """An error on the caller's line, of the kind that numba.cuda would raise."""
    ours: type[KernelKitError] = kind if issubclass(kind, KernelKitError) else located(kind)
    return ours(reason, callers_line())


def callers_name_for(value: object) -> str:
    frame = _users_frame()
    for scope in (frame.f_locals, frame.f_globals) if frame else ():
        for name, each in scope.items():
            if each is value and not name.startswith("_"):
                return name
    return "(unnamed)"
