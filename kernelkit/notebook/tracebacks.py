"""Show an error from a cell's own code as if the magic were not there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, TracebackType

from IPython.core.interactiveshell import InteractiveShell

from kernelkit.errors import KernelKitError

_PACKAGE = Path(__file__).parents[1]


@contextmanager
def users_frames_only(shell: InteractiveShell) -> Iterator[None]:
    try:
        yield
    except KernelKitError:
        raise  # it draws itself, with a caret
    except (Exception, KeyboardInterrupt) as error:
        frames = _users_frames(error.__traceback__)
        # With no frame of the user's, the fault is ours, and a bug report needs the whole story.
        if frames or isinstance(error, KeyboardInterrupt):
            _draw_with(frames, error, shell)
        raise


def _draw_with(frames: TracebackType | None, error: BaseException, shell: InteractiveShell) -> None:
    # IPython adds its own frames on the way out, so the text is made now. A function that held
    # the error would keep it, and every array in its frames, alive until a garbage collection.
    lines = shell.InteractiveTB.structured_traceback(type(error), error, frames, tb_offset=0)
    vars(error).setdefault("_render_traceback_", lines.copy)


def _users_frames(entry: TracebackType | None) -> TracebackType | None:
    entries = []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    kept = None
    for entry in reversed(entries):
        if not _is_ours(entry.tb_frame):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept


def _is_ours(frame: FrameType) -> bool:
    return _PACKAGE in Path(frame.f_code.co_filename).parents
