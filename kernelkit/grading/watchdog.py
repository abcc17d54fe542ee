"""Run the learner's own Python: end it if it goes on for ever, and put its errors on its lines.

Lines are counted and not timed, so a busy machine gives the same grade.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType, FunctionType
from typing import Any

from kernelkit.errors import KernelKitError, Span
from kernelkit.grading.form import UNFINISHED
from kernelkit.grading.verdict import Rejected

MOST_LINES = 2_000_000


@contextmanager
def watched(function: FunctionType) -> Iterator[None]:
    """Counts the lines of the function, and of all that were defined beside it."""
    lines = 0

    def on_call(frame: FrameType, *_: object) -> Any:
        return on_line if frame.f_globals is function.__globals__ else None

    def on_line(frame: FrameType, *_: object) -> Any:
        nonlocal lines
        lines += 1
        if lines > MOST_LINES:
            raise Rejected(
                "hang",
                f"Your Python ran {MOST_LINES:,} lines and had not finished.",
                Span.of_line(frame.f_code.co_filename, frame.f_lineno),
                "Does the loop around this line ever end?",
            )
        return on_line

    with _traced_by(on_call):
        yield


def unwatched() -> AbstractContextManager[None]:
    """For our own work on its behalf, which tracing would slow down."""
    return _traced_by(None)


@contextmanager
def _traced_by(tracer: Callable[..., Any] | None) -> Iterator[None]:
    earlier = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(earlier)


@contextmanager
def blamed_on(function: FunctionType) -> Iterator[None]:
    """An error becomes a finding. One that never passed through the answer is ours, and stays."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [(f.f_code.co_filename, n) for f, n in frames if f.f_globals is function.__globals__]
        line = Span.of_line(*own[-1]) if own else None
        line = line if line and line.text else None
        if isinstance(error, KernelKitError):
            message = f"{type(error).__name__}: {error.reason}"
            raise Rejected("error", message, error.span or line) from None
        if not own:
            raise
        if isinstance(error, NotImplementedError):
            raise Rejected("unfinished", UNFINISHED, line) from None
        raise Rejected("error", f"{type(error).__name__}: {error}", line) from None
