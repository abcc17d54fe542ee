"""Show an error from a cell's own code as if the magic were not there."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

from IPython.core.interactiveshell import InteractiveShell

from kernelkit.errors import KernelKitError
from kernelkit.ir.coercion import Malformed
from kernelkit.passes.own import is_from_a_pass
from kernelkit.runtime.kernel import Kernel

_PACKAGE = Path(__file__).parents[1]


@contextmanager
def users_frames_only(shell: InteractiveShell) -> Iterator[None]:
    try:
        yield
    except KernelKitError:
        raise  # it draws itself, with a caret
    except (Exception, KeyboardInterrupt) as error:
        entries = list(_entries(error.__traceback__))
        users = list(_of_the_user(entries, shell))
        raised_in = entries[-1].tb_frame.f_code.co_filename
        is_bad_call = isinstance(error, TypeError) and raised_in == inspect.getfile(Kernel)
        # Any other error from our own code is a bug, and its report needs the whole story.
        is_users = entries[-1] in users or (is_from_a_pass(error) and isinstance(error, Malformed))
        if is_users or is_bad_call or isinstance(error, KeyboardInterrupt):
            _draw_with(users, error, shell)
        raise


def _entries(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


def _of_the_user(entries: list[TracebackType], shell: InteractiveShell) -> Iterator[TracebackType]:
    """The notebook's frames, and those of the libraries that it called itself."""
    is_users = False
    for entry in entries:
        if entry.tb_frame.f_globals is shell.user_ns:
            is_users = True
        elif _PACKAGE in Path(entry.tb_frame.f_code.co_filename).parents:
            is_users = False
        if is_users:
            yield entry


def _draw_with(entries: list[TracebackType], error: BaseException, shell: InteractiveShell) -> None:
    frames = None
    for entry in reversed(entries):
        frames = TracebackType(frames, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    # IPython would add its own frames to `__traceback__` on the way out, so the text is made now.
    lines = shell.InteractiveTB.structured_traceback(type(error), error, frames, tb_offset=0)
    vars(error).setdefault("_render_traceback_", lines.copy)
