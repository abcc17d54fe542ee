"""Which footprints are worth a copy to shared memory."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kernelkit.analysis.footprints import Footprint, Read, Spans, footprints, moves_with, reads_in
from kernelkit.arch import Arch
from kernelkit.ir.nodes import Array, Block, Space
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import assigned, stored

LEAST_SHARING = 1.5  # threads for each element


@dataclass(frozen=True)
class Reuse:
    """The reads of global memory in a thread's work."""

    reads: tuple[Read, ...]
    written: frozenset[str]
    private: frozenset[str]
    column_major: Collection[str]
    arch: Arch

    @staticmethod
    def of(body: Block, program: Program, arch: Arch) -> Reuse:
        reads = tuple(read for read in reads_in(body) if read.array.space is Space.GLOBAL)
        return Reuse(reads, stored(body), frozenset(assigned(body)), program.column_major, arch)

    def axes_of(self, array: Array) -> list[int]:
        """In the order of memory: the last is the contiguous one."""
        return sorted(range(array.ndim), reverse=array.name in self.column_major)

    def worthwhile(self, threads: Spans, tiles: Mapping[int, range]) -> list[Footprint]:
        """The footprints of arrays that the kernel only reads. `threads` has x first."""
        reads = [read for read in self.reads if read.array.name not in self.written]
        found = self.gainful(reads, threads, tiles)
        if not any(each.scope for each in found):
            return found
        # Next to a loop over tiles, what is read once for each output is not worth a barrier.
        return [each for each in found if any(member.read.loops for member in each.members)]

    def gainful(
        self, reads: Sequence[Read], threads: Spans, tiles: Mapping[int, range]
    ) -> list[Footprint]:
        count = math.prod(map(len, threads.values()))
        return [
            each
            for each in footprints(reads, threads, tiles, self.private)
            if each.volume > 1
            and each.sharing(count) >= (1 if self.is_scattered(each, threads) else LEAST_SHARING)
        ]

    def is_scattered(self, footprint: Footprint, threads: Spans) -> bool:
        """Whether a warp reads it across its rows, which a copy could walk along."""
        x, (*across, along) = next(iter(threads)), self.axes_of(footprint.array)
        row_bytes = footprint.shape[along] * footprint.array.dtype.itemsize
        indices = (member.moving[axis] for member in footprint.members for axis in across)
        return row_bytes >= self.arch.sector_bytes and any(moves_with(at, x) for at in indices)

    def described(self, footprint: Footprint, threads: Spans) -> str:
        sharing = footprint.sharing(math.prod(map(len, threads.values())))
        reads = list(dict.fromkeys(as_written(member.read.spelled) for member in footprint.members))
        what = listed(reads) if len(reads) <= 3 else f"{len(reads)} reads of {footprint.array.name}"
        if sharing < LEAST_SHARING:
            return f"neighbouring threads are a row apart in {what}"
        return f"about {sharing:.0f} threads read each element of {what}"
