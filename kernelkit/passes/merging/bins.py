"""Give each block its own copy of a scatter's target, in shared memory.

    atomic_add(bins[v], 1)      ->      clear own_bins; barrier
                                        atomic_add(own_bins[v], 1)
                                        barrier; add each of own_bins to bins

The threads then queue for a bin within their block, and not across the whole grid.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelkit.analysis.facts import Facts
from kernelkit.ir.arithmetic import all_of, compare, integer, shape_of, upto
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Atomic,
    Block,
    If,
    Level,
    Load,
    Map,
    Space,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, INT, Scalar
from kernelkit.ir.walk import rewrite
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.merging.operators import identity, merging_op, put


def likely_shape(array: Array, sizes: Sizes) -> tuple[int, ...]:
    """With a zero for each length that only the run will tell."""
    return tuple(sizes.get(dim, 0) for dim in shape_of(array.at(Space.HOST)))


def has_fixed_shape(array: Array, shape: Sequence[int], facts: Facts, assuming: Assuming) -> bool:
    """Shared memory is laid out when the kernel is compiled."""
    pairs = zip(shape_of(array.at(Space.HOST)), shape, strict=True)
    goal = all_of(compare(dim, Op.EQ, length) for dim, length in pairs)
    why = f"each block has its own copy of {array.name}, of a fixed size"
    return assuming.fixes(facts, goal, why)


@dataclass(frozen=True)
class Bins:
    target: Array
    op: Op
    shape: tuple[int, ...]
    own: Array

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def allocation(self) -> Alloc:
        return Alloc(self.own, tuple(map(integer, self.shape)))

    def redirected(self, body: Block) -> Block:
        def visit(stmt: Stmt) -> Block:
            match stmt:
                case Atomic(array, op=op) if array == self.target and merging_op(op) is self.op:
                    return (replace(stmt, array=self.own),)
            return (stmt,)

        return rewrite(body, visit)

    def cleared(self, names: Names) -> Stmt:
        note = f"this block's own copy of {self.target.name}"
        return self._for_each(lambda own: put(own, identity(self.op, own.type)), names, note)

    def flushed(self, names: Names) -> Stmt:
        def merge(own: Load) -> Stmt:
            is_used = Apply(Op.NE, (own, identity(self.op, Scalar(self.own.dtype))), BOOL)
            return If(is_used, (Atomic(self.target, own.indices, own, self.op),))

        return self._for_each(merge, names, "one global atomic for each bin that this block used")

    def _for_each(self, action: Callable[[Load], Stmt], names: Names, note: str) -> Stmt:
        indices = tuple(Var(names.fresh("bin"), INT) for _ in self.shape)
        stmt = action(Load(self.own, indices))
        for index, length in reversed(list(zip(indices, self.shape, strict=True))):
            stmt = Map(index, upto(length), (stmt,), level=Level.TEAM)
        return replace(stmt, note=note)
