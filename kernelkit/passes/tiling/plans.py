"""What tiling a kernel in some shape would stage, and what the model says of it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernelkit.analysis.footprints import Footprint
from kernelkit.analysis.occupancy import Work, occupancy, roofline
from kernelkit.analysis.reads import Read
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.inlining import inlined
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.nodes import Apply, Array, Block, Expr, For, Load, Map, Space, Store, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import FLOAT, INT
from kernelkit.ir.walk import assigned, blocks, expressions, statements, subexpressions
from kernelkit.passes.common.trees import element_of, every
from kernelkit.passes.tiling.frame import Frame, thread_spans
from kernelkit.passes.tiling.reuse import Reuse
from kernelkit.passes.tiling.shapes import Shape

TYPICAL = 16  # stands for a count of iterations that we do not know
REGISTER_BYTES = 4
OTHER_REGISTERS = 40  # for addresses, counters and operands


@dataclass(frozen=True)
class Subject:
    """A kernel, and the loops in it that may be split."""

    frame: Frame
    reuse: Reuse
    splittable: Mapping[int, For]  # by origin
    sizes: Sizes
    obstacle: str | None = None  # why another loop may not

    @property
    def extents(self) -> list[int]:
        return [max(0, value_at(count, self.sizes) or 0) for count in self.frame.launch.counts]

    def repeats(self, loops: Sequence[For | Map]) -> int:
        counts = (likely_count(loop.range, self.sizes) for loop in loops)
        return math.prod(TYPICAL if count is None else count for count in counts)

    def times_read(self, read: Read) -> int:
        """For each output. Within the last loop that it follows, it can stay in a register."""
        depths = (at + 1 for at, loop in enumerate(read.loops) if read.follows(loop.index))
        return self.repeats(read.loops[: max(depths, default=0)])

    def bytes_fetched(self, read: Read) -> float:
        """For each output, with no tile: its share of the sectors that its warp asks for."""
        arch, x = self.reuse.arch, self.frame.threads[0]
        if self.is_scattered(Load(read.array, read.indices), x):
            return arch.sector_bytes * self.times_read(read)
        each = read.array.dtype.itemsize if read.follows(x) else arch.sector_bytes / arch.warp_size
        return each * self.times_read(read)

    def is_scattered(self, element: Load, thread: Var) -> bool:
        """Whether neighbours along this axis are a row apart."""
        order = -1 if element.array.name in self.reuse.column_major else 1
        *across, along = element.indices[::order]
        scaled = (  # as in `a[i * n + j]`
            part
            for part in subexpressions(along)
            if isinstance(part, Apply)
            and part.op is Op.MUL
            and constant(part.args[1]) is None
            and constant(part.args[0]) is None
        )
        return thread in subexpressions(*across, *scaled)

    @cached_property
    def stores(self) -> list[Load]:
        """The elements of global memory that an output writes."""
        work = statements(inlined((*self.frame.located, *self.frame.work)))
        stores = (stmt for stmt in work if isinstance(stmt, Store))
        return [element_of(each) for each in stores if each.array.space is Space.GLOBAL]

    @property
    def stores_along_y(self) -> bool:
        """Whether x follows the reads at the stores' expense. A tile can mend only reads."""
        if len(threads := self.frame.threads) < 2 or not self.stores:
            return False
        x, y, *_ = threads
        return all(self.is_scattered(at, x) and not self.is_scattered(at, y) for at in self.stores)

    @cached_property
    def bytes_stored(self) -> int:
        sector, x = self.reuse.arch.sector_bytes, self.frame.threads[0]
        return sum(
            sector if self.is_scattered(each, x) else each.array.dtype.itemsize
            for each in self.stores
        )

    @cached_property
    def operations(self) -> int:
        """For each output."""

        def counts(block: Block, loops: tuple[For, ...]) -> Iterator[int]:
            for stmt in block:
                parts = subexpressions(*expressions(stmt))
                own = sum(isinstance(part, Apply) and part.type != INT for part in parts)
                yield own * self.repeats(loops)
                for inner in blocks(stmt):
                    yield from counts(inner, (*loops, stmt) if isinstance(stmt, For) else loops)

        return sum(counts(self.frame.work, ()))

    @cached_property
    def carried_registers(self) -> int:
        """For each output: those that hold its running results."""
        loops = every(For, self.frame.work)
        live = Liveness.of(self.frame.work).before
        carried = (_carried_bytes(loop, live[loop.origin]) for loop in loops)
        return max(carried, default=0) // REGISTER_BYTES


def _carried_bytes(loop: For, live: Collection[str]) -> int:
    kept = (each for name, each in assigned(loop.body).items() if name in live)
    stores = {(s.array, s.indices) for s in every(Store, loop.body)}
    return sum(map(_itemsize, (*kept, *(array for array, _ in stores))))


def _itemsize(target: Var | Array) -> int:
    dtype = target.dtype if isinstance(target, Array) else target.type.dtype
    return max(REGISTER_BYTES, dtype.itemsize)


@dataclass(frozen=True)
class Plan:
    subject: Subject
    shape: Shape

    @cached_property
    def outputs(self) -> dict[Expr, range]:
        """As if each output of a tile had a thread of its own."""
        return thread_spans(self.subject.frame.launch, self.shape.edges)

    @cached_property
    def depths(self) -> dict[int, int]:
        return dict.fromkeys(self.subject.splittable, self.shape.depth)

    @cached_property
    def staged(self) -> list[Footprint]:
        return self.subject.reuse.worthwhile(self.outputs, self.depths)

    @property
    def loops(self) -> dict[int, For]:
        """Those to split, by origin."""
        return {each.scope.origin: each.scope for each in self.staged if each.scope}

    @property
    def shared_bytes(self) -> int:
        return sum(each.bytes for each in self.staged)

    @property
    def registers(self) -> int:
        return OTHER_REGISTERS + self.shape.patch * self.subject.carried_registers

    @property
    def blocks(self) -> int:
        pairs = zip(self.subject.extents, self.shape.edges, strict=True)
        return math.prod(math.ceil(extent / edge) for extent, edge in pairs)

    @cached_property
    def global_bytes(self) -> float:
        subject = self.subject
        served = {member.read for each in self.staged for member in each.members}
        rest = sum(
            subject.bytes_fetched(read) for read in subject.reuse.reads if read not in served
        )
        copied = sum(each.bytes * self._times_copied(each) for each in self.staged)
        return self.blocks * copied + math.prod(subject.extents) * (rest + subject.bytes_stored)

    def _times_copied(self, footprint: Footprint) -> int:
        if footprint.scope is None:
            return 1
        loops = footprint.members[0].read.loops
        outer = loops[: [loop.origin for loop in loops].index(footprint.scope.origin)]
        tiles = math.ceil(self.subject.repeats([footprint.scope]) / self.shape.depth)
        return self.subject.repeats(outer) * tiles

    @cached_property
    def seconds(self) -> float:
        """By the model."""
        subject, shape, arch = self.subject, self.shape, self.subject.reuse.arch
        outputs = self.blocks * math.prod(shape.edges)
        reads = [member.read for each in self.staged for member in each.members]
        shared = sum(
            subject.times_read(read) * read.array.dtype.itemsize / self._outputs_served(read)
            for read in reads
        )
        is_float64 = any(read.array.dtype == FLOAT.dtype for read in reads)
        operations = outputs * subject.operations
        work = Work(self.blocks, operations, self.global_bytes, outputs * shared, is_float64)
        held = occupancy(arch, shape.threads, self.registers, self.shared_bytes)
        return roofline(arch, work, held).seconds

    def _outputs_served(self, read: Read) -> int:
        """How many of a patch's outputs use one load."""
        pairs = zip(self.subject.frame.threads, self.shape.sides, strict=True)
        return math.prod(side.patch for thread, side in pairs if not read.follows(thread))
