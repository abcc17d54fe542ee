"""Do the iterations of a loop depend on one another through a variable?

In a parallel loop each iteration has its own variables, and those of the last one survive. That is
what Python does too, unless an iteration reads what an earlier one assigned, or the value that is
read after the loop comes from an earlier iteration than the last.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from kernelkit.analysis.knowledge import Facts
from kernelkit.ir.arithmetic import is_entered
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Array, Assign, Block, Expr, For, If, Map, Stmt, Store
from kernelkit.ir.walk import assigned, expressions, names_in, reads_memory, rewrite, statements

MOST_SWITCHES = 5  # each doubles the cases to look at


@dataclass(frozen=True)
class Carried:
    name: str
    is_read_inside: bool  # by a later iteration, rather than only after the loop


def carried(
    loop: For | Map,
    live_after: Collection[str],
    facts: Mapping[int, Facts],
    exempt: Collection[str] = (),
) -> Iterator[Carried]:
    """The variables, and the arrays made in the body, that tie the iterations together."""
    targets = assigned(loop.body)
    kept = frozenset(targets).intersection(live_after)
    suspects, read_first = live_in(loop.body, kept), live_in(loop.body)
    for name, target in targets.items():
        if isinstance(target, Array):
            if name in suspects or name in kept:
                yield Carried(name, name in read_first)
        elif name in suspects and name not in exempt:
            cases = [case for case in _cases(loop, name, facts) if name in assigned(case[0])]
            if any(name in live_in(body, entered=entered) for body, entered in cases):
                yield Carried(name, is_read_inside=True)
            elif any(name in live_in(body, kept, entered) for body, entered in cases):
                yield Carried(name, is_read_inside=False)


def _gate(stmt: Stmt) -> Expr | None:
    """The condition on which a statement enters its first block."""
    match stmt:
        case If(condition):
            return condition
        case For(_, bounds) | Map(_, bounds):
            return is_entered(bounds)
    return None


def _cases(
    loop: For | Map, name: str, facts: Mapping[int, Facts]
) -> Iterator[tuple[Block, set[int]]]:
    """The forms that the body can take, each with the inner loops that it surely enters.

    `for j in range(m): t = ...` may or may not assign t. But if m is the same throughout, then
    either every iteration does or none does. We call such a condition a switch.
    """
    varying = {loop.index.name, *assigned(loop.body)}
    varying |= {stmt.index.name for stmt in statements(loop.body) if isinstance(stmt, For | Map)}
    gates: dict[int, Expr] = {}
    proved: dict[int, bool] = {}  # such as the last test of `if n < 0 ... elif n >= 0`
    for stmt in statements(loop.body):
        if (gate := _gate(stmt)) is None or name not in assigned((stmt,)):
            continue
        if not reads_memory(gate) and names_in(gate).isdisjoint(varying):
            gates[stmt.origin] = gate
        elif facts[stmt.origin].proves(gate):
            proved[stmt.origin] = True
    switches = list(dict.fromkeys(gates.values()))[:MOST_SWITCHES]
    for settings in itertools.product((True, False), repeat=len(switches)):
        setting = dict(zip(switches, settings, strict=True))
        is_open = {origin: setting[gate] for origin, gate in gates.items() if gate in setting}
        is_open |= proved
        entered = {origin for origin in is_open if is_open[origin]}
        yield _specialised(loop.body, is_open), entered


def _specialised(body: Block, is_open: Mapping[int, bool]) -> Block:
    def taken(stmt: Stmt) -> Block:
        if stmt.origin not in is_open:
            return (stmt,)
        if isinstance(stmt, If):
            return stmt.then if is_open[stmt.origin] else stmt.otherwise
        return (stmt,) if is_open[stmt.origin] else ()

    return rewrite(body, taken)


def reaches_memory(loop: For | Map, name: str) -> bool:
    """Whether every iteration stores something made from the value that the one before left.

    That is a dependence for certain. `total += x[i]` alone is not: a sum can be reordered.
    """
    is_always_set = any(isinstance(stmt, Assign) and stmt.var.name == name for stmt in loop.body)
    if not is_always_set or any(jumps_out(loop.body)):
        return False
    stale = {name}
    for stmt in loop.body:
        uses_stale = not stale.isdisjoint(names_in(*expressions(stmt)))
        if isinstance(stmt, Store) and uses_stale:
            return True
        stale -= assigned((stmt,)).keys()
        if isinstance(stmt, Assign) and uses_stale:
            stale.add(stmt.var.name)
    return False
