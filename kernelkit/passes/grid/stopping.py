"""End a whole team once one of its threads has failed a check, if going on might never end.

    while left[i] > 0:                      while left[i] > 0:
        for once in together(1):                for once in together(1):
            if k >= n: return           ->          if k >= n: failed[0] = 1; return
            left[i] -= used[k]                      left[i] -= used[k]
                                                barrier()
                                                has_failed = failed[0] != 0
                                                barrier()
                                                if has_failed: return

A thread that fails cannot leave alone, since the others would wait for it at the next barrier. So
it only skips its iteration, and what that leaves unwritten may be what a later loop waits for.
"""

from __future__ import annotations

from kernelkit.ir.arithmetic import integer, zero
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Barrier,
    Block,
    Const,
    For,
    If,
    Load,
    Map,
    Return,
    Space,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.slicing import sliced
from kernelkit.ir.teams import by_one_thread, is_team_map
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import (
    all_subexpressions,
    contains,
    expressions,
    names_in,
    rewrite,
    statements,
    stored,
    subexpressions,
    with_blocks,
)
from kernelkit.passes.common.cells import FIRST
from kernelkit.passes.grid.faults import FLAG


def stopping_together(body: Block, names: Names) -> Block:
    """The checks have become flags already, so each `return` is a failure."""
    if not any(map(_may_fail, statements(body))) or not _waits_for_results(body):
        return body
    failed = Array(names.fresh("failed"), FLAG.dtype, 1, space=Space.SHARED)
    has_failed = Var(names.fresh("has_failed"), BOOL)

    def telling(stmt: Stmt) -> Block:
        tell = Store(failed, FIRST, Const(1, FLAG), span=stmt.span)
        return (tell, stmt) if isinstance(stmt, Return) else (stmt,)

    def visit(block: Block) -> Block:
        return tuple(new for stmt in block for new in watched(stmt))

    def watched(stmt: Stmt) -> Block:
        if not _may_fail(stmt):
            return (with_blocks(stmt, visit),)
        span = stmt.span
        return (
            *rewrite((stmt,), telling),
            Barrier(span=span, note="if one thread has failed, all must stop"),
            Assign(has_failed, Apply(Op.NE, (Load(failed, FIRST), zero(FLAG)), BOOL), span=span),
            Barrier(span=span, note="all must have looked before another can fail"),
            If(has_failed, (Return(span=span),), span=span),
        )

    span = body[0].span
    clear = by_one_thread((Store(failed, FIRST, zero(FLAG), span=span),), names)
    return (Alloc(failed, (integer(1),), span=span), clear, Barrier(span=span), *visit(body))


def _may_fail(stmt: Stmt) -> bool:
    return is_team_map(stmt) and contains(stmt.body, Return)


def _waits_for_results(body: Block) -> bool:
    """Whether the length of some loop may depend on what the team works out."""
    loops = [stmt for stmt in statements(body) if isinstance(stmt, For | Map | While)]
    if any(isinstance(loop, While) for loop in loops):
        return True
    bounds = [bound for loop in loops for bound in expressions(loop)]
    behind = subexpressions(*bounds, *all_subexpressions(sliced(body, names_in(*bounds))))
    return any(isinstance(part, Load) and part.array.name in stored(body) for part in behind)
