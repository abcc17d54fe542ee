"""Which threads of a block have partials for the same result.

For a total that is the whole block. For `sums[i] += a[i, j]` it is the threads that share an i.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kernelkit.ir.arithmetic import add, compare, integer, mul
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Apply, Assign, Axis, Block, Expr, If, Launch, Level, Map, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.passes.common.launches import maps_by_axis


def flat_number(maps: Sequence[Map]) -> Expr:
    """One number for the indices of these maps, with the first counting fastest."""
    if len(maps) < 2:
        return maps[0].index if maps else integer(0)
    return add(mul(flat_number(maps[1:]), maps[0].range.stop), maps[0].index)


@dataclass(frozen=True)
class Groups:
    size: int
    count: int
    group: Expr
    member: Expr  # a thread's number within its group
    is_consecutive: bool  # whether the members of a group are neighbours in the block
    opening: Block  # sets the variables that the above read

    @staticmethod
    def of(launch: Launch, reduced: Collection[Axis], names: Names) -> Groups:
        """Threads that differ only along the `reduced` axes belong together."""
        maps = maps_by_axis(launch, Level.BLOCK)
        axes = [axis for axis in maps if launch.block[axis] > 1]
        within = [axis for axis in axes if axis in reduced]
        across = [axis for axis in axes if axis not in reduced]
        member, group = (flat_number([maps[axis] for axis in side]) for side in (within, across))
        opening: Block = ()
        if isinstance(member, Apply):
            opening = (Assign(var := Var(names.fresh("member"), INT), member),)
            member = var
        size, count = (math.prod(launch.block[axis] for axis in side) for side in (within, across))
        return Groups(size, count, group, member, within + across == axes, opening)

    @property
    def threads(self) -> int:
        return self.size * self.count

    @property
    def is_leader(self) -> Expr:
        return compare(self.member, Op.EQ, 0)

    def then_leader(self, block: Block, more: Block) -> Block:
        """`block`, and then `more` for the first thread of each group alone."""
        match block:
            case (*earlier, If(condition, then) as last) if condition == self.is_leader:
                return (*earlier, replace(last, then=then + more))
        return (*block, If(self.is_leader, more)) if self.size > 1 else block + more

    def slot(self, member: Expr) -> Expr:
        """A member's place in a shared array. Neighbouring threads get neighbouring banks."""
        if self.is_consecutive:
            return add(mul(self.group, self.size), member)
        return add(mul(member, self.count), self.group)
