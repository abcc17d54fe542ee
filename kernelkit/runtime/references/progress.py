"""A progress bar for loops that Python runs, with no change to the loops and no cost to them.

A second thread looks at the first one's stack now and then, and reads the outermost loop's index.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import TypeVar

from tqdm import tqdm

from kernelkit.ir.nodes import While
from kernelkit.ir.walk import statements
from kernelkit.runtime.references.workload import Nest, iterations_of

QUIET_SECONDS = 5.0  # a shorter run prints nothing
_TICK_SECONDS = 0.25
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_STEPS_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt} of {total_fmt}"
_STEPS_QUIET_SECONDS = 1.0

Item = TypeVar("Item")


def one_by_one(description: str, items: Sequence[Item]) -> Iterable[Item]:
    """The items, with a bar that goes away at the end."""
    bar: Iterable[Item] = tqdm(
        items, description, leave=False, delay=_STEPS_QUIET_SECONDS, bar_format=_STEPS_FORMAT
    )
    return bar


@contextmanager
def progress(description: str, nests: list[Nest]) -> Iterator[None]:
    watched, done = threading.get_ident(), threading.Event()

    def watch() -> None:
        if done.wait(QUIET_SECONDS):
            return

        def position() -> int:
            return iterations_done(sys._current_frames().get(watched), nests)

        total = max(1, iterations_of(nests))
        with tqdm(
            desc=description, total=total, initial=position(), leave=False, bar_format=_FORMAT
        ) as bar:
            while not done.wait(_TICK_SECONDS):
                bar.update(max(0, position() - bar.n))
                bar.refresh()

    watcher = threading.Thread(target=watch, name="progress", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def iterations_done(frame: FrameType | None, nests: list[Nest]) -> int:
    """How far the stack that ends in `frame` has come. 0 if that cannot be told."""
    while frame:
        for position, nest in enumerate(nests):
            if (frame.f_code.co_filename, frame.f_lineno) in _lines(nest) and (
                share := _share_done(nest, frame)
            ) is not None:
                return iterations_of(nests[:position]) + int(share * nest.iterations)
        frame = frame.f_back
    return 0


def _lines(nest: Nest) -> set[tuple[str, int]]:
    return {(stmt.span.file, stmt.span.line) for stmt in statements((nest.loop,)) if stmt.span}


def _share_done(nest: Nest, frame: FrameType) -> float | None:
    if isinstance(nest.loop, While) or not nest.indices:
        return 0.0
    name, indices = nest.loop.index.name, nest.indices
    # The IR's name for an index is the user's, with a number after it where that was taken.
    index = frame.f_locals.get(name, frame.f_locals.get(name.rstrip("0123456789").rstrip("_")))
    if type(index) is not int or index not in indices:
        return None
    return (index - indices.start) / (indices.stop - indices.start)
