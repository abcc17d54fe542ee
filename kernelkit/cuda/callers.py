"""Look at the user's code that called us: its line, and its names for things."""

from __future__ import annotations

import sys
from types import FrameType

from kernelkit.emulator.source import whole_line
from kernelkit.errors import Span

_NOT_THE_USERS = ("kernelkit", "numba", "numpy", "contextlib")


def _users_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    return frame


def callers_line() -> Span | None:
    frame = _users_frame()
    span = frame and whole_line(frame.f_code.co_filename, frame.f_lineno)
    return span if span and span.text else None


def callers_name_for(value: object) -> str:
    frame = _users_frame()
    for scope in (frame.f_locals, frame.f_globals) if frame else ():
        for name, each in scope.items():
            if each is value and not name.startswith("_"):
                return name
    return "(unnamed)"
