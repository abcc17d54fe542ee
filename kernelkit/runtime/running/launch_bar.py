"""A progress bar for the emulator's launches.

It appears once they have taken two seconds between them. Time spent compiling does not count, so
a small run prints nothing on any machine.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

QUIET_SECONDS = 2.0
_TICK_SECONDS = 0.2
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt} of {total_fmt} blocks"


class LaunchBar:
    """A second thread draws it, so a launch only has to leave word of how far it has come."""

    def __init__(self) -> None:
        self._launches = 0
        self._earlier_seconds = 0.0
        self._current: tuple[str, float] | None = None  # what runs, and since when
        self._position = (0, 1)
        self._closed = threading.Event()
        self._watcher: threading.Thread | None = None

    @contextmanager
    def launch(self, doing: str, blocks: int) -> Iterator[Callable[[int, int], None]]:
        """Gives a function that takes the number of blocks that are done, and of all of them."""
        if self._watcher is None:
            self._watcher = threading.Thread(target=self._watch, name="progress", daemon=True)
            self._watcher.start()
        self._launches += 1
        start, self._position = time.perf_counter(), (0, blocks)
        self._current = (f"{doing} (launch {self._launches:,})", start)
        try:
            yield self._advance
        finally:
            self._current = None
            self._earlier_seconds += time.perf_counter() - start

    def close(self) -> None:
        self._closed.set()
        if self._watcher:
            self._watcher.join()

    def _advance(self, done: int, blocks: int) -> None:
        self._position = (done, blocks)

    def _watch(self) -> None:
        bar = None
        while not self._closed.wait(_TICK_SECONDS):
            if not (current := self._current):
                continue
            seconds = self._earlier_seconds + time.perf_counter() - current[1]
            if seconds >= QUIET_SECONDS:
                words, (done, blocks) = f"{current[0]}, {seconds:.0f} s", self._position
                if bar is None:
                    bar = tqdm(desc=words, total=blocks, leave=False, bar_format=_FORMAT)
                bar.desc, bar.n, bar.total = words, done, blocks
                bar.refresh()
        if bar is not None:
            bar.close()
