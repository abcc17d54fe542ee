"""Variables that are read after a map hold what its last iteration gave them.

Where that takes only arithmetic, the host repeats it. Otherwise the last thread hands the value
back, through an array of one element.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from kernelkit.ir.arithmetic import TRUE, all_of, compare, integer, is_entered, last, simplified
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Array, Assign, Block, Cast, If, Load, Map, Stmt, Store, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.slicing import sliced
from kernelkit.ir.teams import by_one_thread, has_team
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    copied,
    names_in,
    reads_memory,
    rewrite,
    rewrite_expressions,
    substituted,
)
from kernelkit.passes.common.nests import Nest
from kernelkit.passes.grid.placement import in_order


@dataclass(frozen=True)
class Leftovers:
    repeated: Block  # on the host, after the launch and whether or not there was one
    handed_back: dict[Var, Array]

    @staticmethod
    def of(nest: Nest, live: Collection[str], names: Names) -> Leftovers:
        final = _last_iteration(nest)
        wanted = [v for v in assigned(final).values() if isinstance(v, Var) and v.name in live]
        from_data = [
            v for v in wanted if reads_memory(*all_subexpressions(sliced(final, [v.name])))
        ]
        return Leftovers(
            copied(sliced(final, [var.name for var in wanted if var not in from_data])),
            {v: Array(names.fresh(f"last_{v.name}"), v.type.dtype, 1) for v in from_data},
        )

    def in_kernel(self, nest: Nest, names: Names) -> Block:
        """The thread's work, less what only the host needs, and then the handing back."""
        first = (integer(0),)
        stores: Block = tuple(Store(array, first, var) for var, array in self.handed_back.items())
        if stores and has_team(nest.body):
            stores = (by_one_thread(stores, names),)
        is_last = all_of(compare(loop.index, Op.EQ, last(loop.range)) for loop in nest.maps)
        note = "what the last iteration leaves in a variable outlives the loop"
        body = (*nest.body, If(is_last, stores, note=note)) if stores else nest.body
        unread = assigned(self.repeated).keys() - names_in(*all_subexpressions(body))

        def without_unread(stmt: Stmt) -> Block:
            return () if isinstance(stmt, Assign) and stmt.var.name in unread else (stmt,)

        return rewrite(body, without_unread)

    def allocations(self) -> Block:
        return tuple(Alloc(array, (integer(1),)) for array in self.handed_back.values())

    def readings(self) -> Block:
        loads = {var: Load(array, (integer(0),)) for var, array in self.handed_back.items()}
        return tuple(
            Assign(var, load if load.type == var.type else Cast(load, var.type))
            for var, load in loads.items()
        )


def _last_iteration(nest: Nest) -> Block:
    origins = {loop.origin for loop in nest.maps}

    def at_end(stmt: Stmt) -> Block:
        if not isinstance(stmt, Map):
            return (stmt,)
        if stmt.origin not in origins:
            return (in_order(stmt),)
        body = substituted(stmt.body, {stmt.index: last(stmt.range)})
        entered = is_entered(stmt.range)
        return body if entered == TRUE else (If(entered, body, span=stmt.span),)

    return rewrite_expressions(rewrite(nest.maps[:1], at_end), simplified)
