"""Move the host's loops into `@njit` functions, so that sequential code runs at compiled speed.

    for i in range(n):                  outcome, i = find_loop(a, n)
        if a[i] < 0:           ->       if outcome == 1:
            return i                        return i

What the loops read goes in as parameters, and what is read later comes back. A jump out of them
comes back as a number, and the host function then makes that jump.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelkit.codegen.lines import Line
from kernelkit.codegen.numba_dialect import NumbaDialect
from kernelkit.codegen.scope import Scope
from kernelkit.codegen.statements import Writer, has_fixed_message, in_users_order, order_of
from kernelkit.ir.arithmetic import FALSE, compare, integer, opposite
from kernelkit.ir.jumps import jumps_out, placeholders
from kernelkit.ir.liveness import Liveness, live_in
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Bind,
    Block,
    Check,
    Dim,
    Expr,
    For,
    If,
    Launch,
    Load,
    Loop,
    Map,
    Result,
    Return,
    Space,
    Stmt,
    Store,
    Transfer,
    Var,
    View,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    contains,
    defined,
    names_read,
    rewrite,
    statements,
    with_expressions,
    with_operands,
)


@dataclass(frozen=True)
class HostLoop:
    name: str
    parameters: list[Var | Array]
    results: list[Var | Array]
    afterwards: Block  # the jumps, for the host function to make
    lines: list[Line]


@dataclass
class _LoopWriter(Writer):
    program: Program

    def allocation(self, alloc: Alloc) -> str:
        made = self.numpy_allocation(alloc)
        if order_of(alloc.array, self.program) == "C":
            return made
        return f"{self.dialect.scope['np']}.asfortranarray({made})"  # Numba has no `order=`


def pieces(block: Block) -> Iterator[Stmt | Block]:
    """The statements, with each stretch of loops that needs no device gathered into a block."""
    start = 0
    while start < len(block):
        stop = start
        if isinstance(block[start], Loop):
            for position in range(start, len(block)):
                if _uses_device(block[position]):
                    break
                if isinstance(block[position], Loop):
                    stop = position + 1
        yield block[start:stop] or block[start]
        start = max(stop, start + 1)


def _uses_device(stmt: Stmt) -> bool:
    arrays = [expr.array for expr in all_subexpressions((stmt,)) if isinstance(expr, Dim | Load)]
    arrays += (t for each in statements((stmt,)) for t in defined(each) if isinstance(t, Array))
    return contains((stmt,), Launch, Transfer) or any(a.space is Space.GLOBAL for a in arrays)


def host_liveness(body: Block) -> Liveness:
    """Liveness goes by name, so here the arrays on the device get names of their own."""

    def apart(array: Array) -> Array:
        return replace(array, name=f"device {array.name}") if array.space is Space.GLOBAL else array

    def in_expression(expr: Expr) -> Expr:
        expr = with_operands(expr, in_expression)
        return replace(expr, array=apart(expr.array)) if isinstance(expr, Dim | Load) else expr

    def in_statement(stmt: Stmt) -> Block:
        stmt = with_expressions(stmt, in_expression)
        if isinstance(stmt, Bind):
            targets, sources = (tuple(map(apart, side)) for side in (stmt.targets, stmt.sources))
            return (replace(stmt, targets=targets, sources=sources),)
        if isinstance(stmt, Alloc | Store):
            return (replace(stmt, array=apart(stmt.array)),)
        return (stmt,)

    return Liveness.of(rewrite(body, in_statement))


def host_loop(loops: Block, program: Program, liveness: Liveness, scope: Scope) -> HostLoop:
    # Compiled code is slow to build a message from numbers, so the host function does that too.
    checks = [s for s in statements(loops) if isinstance(s, Check) and not has_fixed_message(s)]
    exits: list[Stmt] = [*jumps_out(loops), *(replace(c, condition=FALSE) for c in checks)]
    wanted = set(liveness.after[loops[-1].origin])
    for jump in exits:
        is_check = isinstance(jump, Check)
        wanted |= names_read(jump) if is_check else liveness.before[jump.origin]
    indices = {s.index.name: s.index for s in statements(loops) if isinstance(s, For | Map)}
    changed = [each for name, each in (indices | assigned(loops)).items() if name in wanted]
    numbers = {jump.origin: number for number, jump in enumerate(exits, start=1)}

    def returning(number: int, at: Stmt) -> Return:
        values: list[Result] = [integer(number)] if exits else []
        values += (View(each) if isinstance(each, Array) else each for each in changed)
        return Return(tuple(values) if len(values) > 1 else next(iter(values), None), span=at.span)

    def leaving(stmt: Stmt) -> Block:
        if stmt.origin not in numbers:
            return (stmt,)
        leave = returning(numbers[stmt.origin], stmt)
        if isinstance(stmt, Check) and stmt.condition != FALSE:
            return (If(opposite(stmt.condition), (leave,), span=stmt.span, note=stmt.note),)
        return (leave,)

    body = (*rewrite(loops, leaving), returning(0, loops[-1]))
    read, known = live_in(body), liveness.before[loops[0].origin]
    parameters = in_users_order(read & known, body, program)
    body = (*placeholders(in_users_order(read - known, body, program)), *body)

    outcome = [Var(scope.fresh("outcome"), INT)] if exits else []
    afterwards = tuple(
        If(compare(outcome[0], Op.EQ, numbers[jump.origin]), (jump,), span=jump.span)
        for jump in exits
    )
    name = scope.fresh(f"{program.name}_loop")
    writer = _LoopWriter(NumbaDialect(scope, on_device=False), program)
    decorator = Line(f'@{scope["njit"]}(boundscheck=True, error_model="numpy")', loops[0].span)
    lines = [decorator, *writer.function(name, [each.name for each in parameters], body)]
    return HostLoop(name, parameters, [*outcome, *changed], afterwards, lines)
