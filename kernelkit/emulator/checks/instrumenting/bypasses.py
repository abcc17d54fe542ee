"""Tell leaving before a wait from going round it, by where a thread was last seen."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kernelkit.emulator.checks.instrumenting.idioms import Values, callee_of
from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.rewriting.syntax import nodes_in
from kernelkit.emulator.thread import Wait, wait

Nodes = frozenset[int]  # by the numbers that `marking` gives them


def after_waits(kernel: Function) -> dict[int, Nodes]:
    """For each wait, the numbered nodes of the kernel that come after it, and never before again.

        if t >= n:                      if t < 16:
            return                          cuda.syncthreads()
        cuda.syncthreads()              a[t] = t

    On the left, a thread that leaves has nothing more to do, and a GPU does not wait for it. On the
    right, it goes round the barrier and on with the work that the barrier was to hold back.

    A loop's head counts too if an iteration can skip the barrier. A thread that is last seen there
    has gone round it to the loop's end, as in a reduction with its barrier under `if t < width`.
    Not so for a warp operation: lanes may run out of a grid-stride loop while others go on voting.
    """
    found: dict[int, Nodes] = {}

    def visit(block: Sequence[ast.stmt], values: Values, later: Nodes, heads: Nodes) -> None:
        """`heads` are those of the loops around the block."""
        for place, statement in reversed(list(enumerate(block))):
            may_be_skipped = any(map(_continues, block[:place]))
            own_later = later | heads if may_be_skipped else later
            match statement:
                case ast.If(test, body, orelse):
                    visit_calls(test, values, own_later, heads)
                    visit(body, values, later | heads, heads)
                    visit(orelse, values, later | heads, heads)
                case ast.For(iter=head) | ast.While(test=head):
                    own_head = _numbers(head) | {statement.lineno}
                    visit_calls(head, values, own_later, heads)
                    visit(statement.body, values, own_later, heads | own_head)
                    visit(statement.orelse, values, own_later, heads)
                case _:
                    visit_calls(statement, values, own_later, heads)
            if not heads:  # or a thread may have been there in the iteration before
                later |= _numbers(statement)

    def visit_calls(part: ast.AST, values: Values, later: Nodes, heads: Nodes) -> None:
        for call in nodes_in(part, ast.Call):
            if (callee := callee_of(call, values)) is wait:
                site, kind = map(ast.literal_eval, call.args[:2])
                after = later if kind < Wait.TURN else later - heads
                found[site] = found.get(site, after) & after
            elif isinstance(callee, Function):
                rest = {number for number in _numbers(part) if number > call.lineno}
                visit(callee.tree.body, callee.values, later | rest, heads)

    visit(kernel.tree.body, kernel.values, frozenset(), frozenset())
    return found


def _numbers(node: ast.AST) -> Nodes:
    return frozenset(getattr(inner, "lineno", 0) for inner in ast.walk(node)) - {0}


def _continues(node: ast.AST) -> bool:
    """Whether it holds a `continue` of the loop that it is in."""
    inner = () if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Continue) or any(map(_continues, inner))
