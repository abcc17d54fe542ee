"""Variables that are read after a map hold what its last iteration gave them.

Where that takes only arithmetic, the host repeats it. Otherwise the last thread hands the value
back, through an array of one element.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from kernelkit.ir.arithmetic import TRUE, integer, is_entered, last, simplified
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Array, Assign, Block, If, Map, Stmt, Store, Var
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
from kernelkit.passes.common.cells import FIRST, cell_for, read_from
from kernelkit.passes.common.nests import Nest, in_order, is_last_iteration
from kernelkit.passes.common.trees import every

OUTLIVES = "what the last iteration leaves in a variable outlives the loop"


@dataclass(frozen=True)
class LastValues:
    repeated: Block  # on the host, after the launch and whether or not there was one
    handed_back: dict[Var, Array]

    @staticmethod
    def of(nest: Nest, live: Collection[str], names: Names) -> LastValues:
        final = _last_iteration(nest)
        wanted = [v for v in assigned(final).values() if isinstance(v, Var) and v.name in live]
        own_arrays = {alloc.array.name for alloc in every(Alloc, final)}

        def needs_a_thread(var: Var) -> bool:
            """The host has neither the data nor the lengths of an iteration's own arrays."""
            parts = list(all_subexpressions(sliced(final, [var.name])))
            return reads_memory(*parts) or not own_arrays.isdisjoint(names_in(*parts))

        from_data = list(filter(needs_a_thread, wanted))
        return LastValues(
            copied(sliced(final, [var.name for var in wanted if var not in from_data])),
            {v: cell_for(v, names.fresh(f"last_{v.name}")) for v in from_data},
        )

    def in_kernel(self, nest: Nest, names: Names) -> Block:
        """The thread's work, less what only the host needs, and then the handing back."""
        stores: Block = tuple(Store(cell, FIRST, var) for var, cell in self.handed_back.items())
        if stores and has_team(nest.body):
            stores = (by_one_thread(stores, names),)
        handing_back = If(is_last_iteration(nest.maps), stores, note=OUTLIVES)
        body = (*nest.body, handing_back) if stores else nest.body
        unread = assigned(self.repeated).keys() - names_in(*all_subexpressions(body))

        def without_unread(stmt: Stmt) -> Block:
            return () if isinstance(stmt, Assign) and stmt.var.name in unread else (stmt,)

        return rewrite(body, without_unread)

    def allocations(self) -> Block:
        return tuple(Alloc(array, (integer(1),)) for array in self.handed_back.values())

    def readings(self) -> Block:
        return tuple(Assign(var, read_from(cell, var)) for var, cell in self.handed_back.items())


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
