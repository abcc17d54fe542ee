"""Where a launch's arrays lie: for the monitor, which knows only addresses, and for its reports."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from kernelkit.emulator.checks.monitor.state import GLOBAL_START, UNWRITTEN, WRITER
from kernelkit.emulator.checks.results import Watch
from kernelkit.emulator.device.memory import round_up

Home = Literal["global", "shared", "local"]


@dataclass(frozen=True)
class Array:
    """`start` is the address of its first element: on the device, or within a thread's frame."""

    name: str
    home: Home
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    allocation: int = 0
    is_dynamic: bool = False  # shared, and as large as the launch makes it

    def index_at(self, address: int) -> tuple[int, ...] | None:
        """The index of the element that holds this byte, if one does."""
        axes = [axis for axis, length in enumerate(self.shape) if length > 1 and self.strides[axis]]
        backwards = [axis for axis in axes if self.strides[axis] < 0]
        rest = address - self.start - sum((self.shape[a] - 1) * self.strides[a] for a in backwards)
        index = [0] * len(self.shape)
        for axis in sorted(axes, key=lambda axis: -abs(self.strides[axis])):
            steps, rest = divmod(rest, abs(self.strides[axis]))
            if not 0 <= steps < self.shape[axis]:
                return None
            index[axis] = self.shape[axis] - 1 - steps if axis in backwards else steps
        return tuple(index) if 0 <= rest < self.dtype.itemsize and all(self.shape) else None

    def element(self, index: Sequence[int]) -> str:
        return f"{self.name}[{', '.join(map(str, index)) or '()'}]"


@dataclass(frozen=True)
class Argument:
    position: int
    name: str
    memory: NDArray[Any]
    written: NDArray[np.bool_] | None  # None once every element is


@dataclass
class Buffer:
    """Arguments whose memory overlaps. They share one shadow, so that a race shows through any."""

    start: int
    end: int
    arguments: list[Argument]
    to_device: int = 0  # add it to an address, to get the one that a GPU would use
    allocation: int = 0  # where the device's allocation would begin
    grain: int = 1  # bytes for each cell of the shadow
    cells: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 0), np.int64))

    def shadow(self, cell_words: int, narrowed_sizes: Collection[int]) -> None:
        """Make its cells. NumPy's zeros take up memory only where they are touched."""
        memories = [argument.memory for argument in self.arguments]
        offsets = [memory.ctypes.data - self.start for memory in memories]
        strides = [s for m in memories for s, n in zip(m.strides, m.shape, strict=True) if n > 1]
        self.grain = grain([m.dtype for m in memories], [*offsets, *strides, *narrowed_sizes])
        self.cells = np.zeros((-(-(self.end - self.start) // self.grain), cell_words), np.int64)
        for argument in self.arguments:
            if argument.written is not None:
                np.copyto(self._writers(argument), UNWRITTEN, where=~argument.written[..., None])

    def update_written(self) -> None:
        for argument in self.arguments:
            if argument.written is not None:
                argument.written[...] = (self._writers(argument) != UNWRITTEN).any(axis=-1)

    def _writers(self, argument: Argument) -> NDArray[np.int64]:
        """The records of writes, in the argument's shape. A last axis runs through an element."""
        memory, cell = argument.memory, self.cells.strides[0]
        return np.ndarray(
            (*memory.shape, memory.itemsize // self.grain),
            np.int64,
            self.cells,
            (memory.ctypes.data - self.start) // self.grain * cell + WRITER * self.cells.itemsize,
            (*(stride // self.grain * cell for stride in memory.strides), cell),
        )

    def arrays(self) -> Iterator[Array]:
        for each in self.arguments:
            memory, start = each.memory, each.memory.ctypes.data + self.to_device
            layout = (memory.shape, memory.strides, memory.dtype)
            yield Array(each.name, "global", start, *layout, self.allocation)


def grain(dtypes: Sequence[np.dtype[Any]], sizes: Sequence[int]) -> int:
    """The most bytes, a power of two, that no access to such elements can cut in two."""
    common = math.gcd(*sizes, *(size for dtype in dtypes for size in _parts(dtype))) or 1
    return common & -common  # its lowest bit


def _parts(dtype: np.dtype[Any]) -> Iterator[int]:
    yield dtype.base.itemsize
    for member, offset, *_ in (dtype.base.fields or {}).values():
        yield offset
        yield from _parts(member)


def buffers(
    names: Sequence[str], args: Sequence[object], watch: Watch, alignment: int
) -> list[Buffer]:
    """Group the arrays that overlap, and give each group the place that a GPU would."""
    arguments = [
        Argument(position, *named, _unless_full(watch.written.get(position)))
        for position, (name, arg) in enumerate(zip(names, args, strict=True))
        for named in _arrays_in(name, arg)
    ]
    found: list[Buffer] = []
    for argument in sorted(arguments, key=lambda each: byte_bounds(each.memory)[0]):
        start, end = byte_bounds(argument.memory)
        if not found or start >= found[-1].end:
            found.append(Buffer(start, end, []))
        found[-1].end = max(found[-1].end, end)
        found[-1].arguments.append(argument)
    found.sort(key=lambda buffer: min(argument.position for argument in buffer.arguments))
    free = GLOBAL_START
    for buffer in found:
        lowest = buffer.arguments[0]
        inset = watch.offsets.get(lowest.position, 0)
        inset -= lowest.memory.ctypes.data - buffer.start  # a reversed view begins at its top
        buffer.allocation, buffer.to_device = free, free + max(0, inset) - buffer.start
        buffer.arguments.sort(key=lambda argument: argument.position)
        free = round_up(buffer.end + buffer.to_device, alignment)
    return found


def _unless_full(written: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    return None if written is None or written.all() else written


def _arrays_in(name: str, arg: object) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(arg, np.ndarray) and arg.size:
        yield name, arg
    elif isinstance(arg, tuple):
        for place, part in enumerate(arg):
            yield from _arrays_in(f"{name}[{place}]", part)
