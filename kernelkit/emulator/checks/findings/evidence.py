"""What the monitor left behind, in terms of the user's arrays, threads and lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from kernelkit.arch import Arch, Dim3
from kernelkit.emulator.checks.arrays import Array
from kernelkit.emulator.checks.instrumenting.marking import Mark, Marked
from kernelkit.emulator.checks.instrumenting.probes import ProbedSite, Survey
from kernelkit.emulator.checks.monitor.state import THREAD_MASK, THREAD_SHIFT
from kernelkit.emulator.checks.results import Fault
from kernelkit.emulator.thread import position
from kernelkit.errors import Span

Keyed = Iterator[tuple[object, Fault]]
"""Faults, each with the key by which `merged` joins it to its like."""


@dataclass(frozen=True)
class Noted:
    """A Note of the monitor's, with the stray index that it kept."""

    kind: int
    site: int
    other_site: int
    count: int
    block: int
    thread: int
    address: int
    detail: int
    crosses_blocks: int
    indices: list[int]
    lengths: list[int]


@dataclass(frozen=True)
class Places:
    """Enough to name an access, without the monitor's memory."""

    marks: Sequence[Mark]
    sites: Sequence[ProbedSite]
    spans: Sequence[Span]
    block: Dim3
    arrays: Sequence[Array]

    def mark(self, site: int) -> Mark:
        return self.marks[self.sites[site].node]

    def locate(self, site: int, address: int) -> tuple[Array, tuple[int, ...]]:
        """Of the arrays that hold this address, the one that the site names, or is most like."""
        is_local = address < 0  # a note's way to give an offset into a frame
        address = -1 - address if is_local else address
        written, size = self.mark(site).array, self.sites[site].size
        candidates = [array for array in self.arrays if (array.home == "local") == is_local]
        candidates.sort(key=lambda array: (array.name != written, array.dtype.itemsize != size))
        for array in candidates:
            if (index := array.index_at(address)) is not None:
                return array, index
        # The strides of a view may be too tangled to undo.
        return min(candidates, key=lambda array: abs(address - array.start)), ()


@dataclass(frozen=True)
class Evidence:
    marked: Marked
    survey: Survey
    spans: Sequence[Span]
    grid: Dim3
    block: Dim3
    arch: Arch
    arrays: Sequence[Array]
    state: Any
    sites: NDArray[Any]
    notes: NDArray[Any]
    indices: NDArray[Any]

    def places(self) -> Places:
        return Places(self.marked.marks, self.survey.sites, self.spans, self.block, self.arrays)

    def mark(self, site: int) -> Mark:
        return self.marked.marks[self.survey.sites[site].node]

    def noted(self, kind: int) -> Iterator[Noted]:
        for number in range(1, len(self.notes)):
            if (note := self.notes[number])["kind"] == kind:
                own = {name: int(note[name]) for name in note.dtype.names if name != "next"}
                kept = self.indices[number, : 3 * len(self.survey.sites[own["site"]].axes)].tolist()
                yield Noted(**own, indices=kept[::3], lengths=kept[1::3])

    def barriers_passed(self) -> list[Span]:
        return [self.spans[site] for site in self.sites["barriers"].nonzero()[0].tolist()]

    def thread(self, number: int, block: int | None = None) -> str:
        """It names the block, if one is given and the grid has several."""
        where = self.in_block(block, "of") if block is not None else ""
        return f"thread {_coordinates(number, self.block)}{where}"

    def in_block(self, block: int, preposition: str = "in") -> str:
        is_only = self.grid == (1, 1, 1)
        return "" if is_only else f" {preposition} block {_coordinates(block, self.grid)}"


def _coordinates(number: int, sizes: Dim3) -> str:
    x, y, z = position(number, sizes)
    return str((x, y, z) if sizes[2] > 1 else (x, y) if sizes[1] > 1 else x)


def thread_of(record: int) -> int:
    return record >> THREAD_SHIFT & THREAD_MASK


def merged(faults: Iterable[tuple[object, Fault]]) -> list[Fault]:
    """Of the faults with one key, the first stands for all. They come out in order of line."""
    found: dict[object, Fault] = {}
    for key, fault in faults:
        first = found.get(key)
        found[key] = replace(first, count=first.count + fault.count) if first else fault
    return sorted(found.values(), key=lambda fault: (fault.span.line, fault.span.start))


def line_of(span: Span) -> tuple[str, int]:
    return span.file, span.line


def indent_of(span: Span) -> int:
    return len(span.text) - len(span.text.lstrip())
