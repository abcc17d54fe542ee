"""Which footprints are worth a copy to shared memory."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kernelkit.analysis.footprints import Footprint, Motion, Spans, footprints
from kernelkit.analysis.reads import Read, reads_in
from kernelkit.arch import Arch
from kernelkit.ir.nodes import Block, Space
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import assigned, stored, subexpressions
from kernelkit.passes.tiling.hoisting import divisor_of, may_raise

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

    def worthwhile(self, threads: Spans, depths: Mapping[int, int]) -> list[Footprint]:
        """The footprints of arrays that the kernel only reads. `threads` has x first."""
        reads = [read for read in self.reads if read.array.name not in self.written]
        found = self.gainful(reads, threads, depths)

        def is_hot(footprint: Footprint) -> bool:
            loops = (loop for member in footprint.members for loop in member.read.loops)
            return any(loop.origin in depths for loop in loops)

        # Next to a loop over tiles, what is read outside it is not worth a barrier.
        return list(filter(is_hot, found)) if any(each.scope for each in found) else found

    def gainful(
        self, reads: Sequence[Read], threads: Spans, depths: Mapping[int, int]
    ) -> list[Footprint]:
        count = math.prod(map(len, threads.values()))
        reads = list(filter(self._can_be_hoisted, reads))
        return [
            each
            for each in footprints(reads, Motion(threads, depths, self.private), self.column_major)
            if each.volume > 1
            and each.sharing(count) >= (1 if self._is_scattered(each, threads) else LEAST_SHARING)
        ]

    def _can_be_hoisted(self, read: Read) -> bool:
        """A copy works out indices that the read never would. It can test a divisor first."""
        parts = subexpressions(*read.indices)
        return not any(may_raise(part, self.arch) and not divisor_of(part) for part in parts)

    def _is_scattered(self, footprint: Footprint, threads: Spans) -> bool:
        """Whether a warp reads it across its rows, which a copy could walk along."""
        x, row = next(iter(threads)), footprint.box[-1]
        is_long = (
            row.step == 1 and len(row) * footprint.array.dtype.itemsize >= self.arch.sector_bytes
        )
        across = (at for member in footprint.members for at in member.moving[:-1])
        return is_long and len(threads[x]) > 1 and any(x in at.terms for at in across)


def described(footprint: Footprint, threads: Spans) -> str:
    sharing = footprint.sharing(math.prod(map(len, threads.values())))
    reads = list(dict.fromkeys(as_written(member.read.spelled) for member in footprint.members))
    what = listed(reads) if len(reads) <= 3 else f"{len(reads)} reads of {footprint.array.name}"
    if sharing < LEAST_SHARING:
        return f"neighbouring threads are a row apart in {what}"
    return f"each element of {what} is read about {sharing:.0f} times"
