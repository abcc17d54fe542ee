"""Find the updates that always go to one element, and send them to a partial instead."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Apply, Assign, Atomic, Block, Expr, If, Load, Stmt, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import as_written
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import (
    names_in,
    rewrite,
    size_of,
    statements,
    stored,
    subexpressions,
    substitute,
)
from kernelkit.passes.common.trees import times_defined
from kernelkit.passes.merging.operators import Partial, folded, identity, merging_op

OWN_SHARE = "this thread's own share of the result"
LONGEST_INDEX = 100  # in nodes, once variables are replaced by their values


@dataclass(frozen=True)
class Element:
    """What some updates go to, spelled so that it means the same after their loop."""

    place: Load
    op: Op

    def partial(self, name: str, names: Names) -> Partial:
        return Partial(name, self.op, (Var(names.fresh(f"partial_{name}"), self.place.type),))

    def if_updated(self, partial: Partial, commit: Stmt) -> Stmt:
        """Only an update that was made shows that the element is in bounds."""
        changed = Apply(Op.NE, (partial.value, identity(self.op, self.place.type)), BOOL)
        note = f"there may be nothing to merge into {as_written(self.place)}"
        return If(changed, (commit,), note=note)


def steady_elements(body: Block, indices: Collection[Var] = ()) -> dict[int, Element]:
    """By origin, the atomics whose element does not change with `indices` or within `body`."""
    varying = set_in(body) | names_in(*indices)
    changing = varying | stored(body)
    times = times_defined(body)
    given = live_in(body)

    def is_steady(*exprs: Expr) -> bool:
        return size_of(*exprs) < LONGEST_INDEX and not any(
            (isinstance(part, Var) and part.name in varying)
            or (isinstance(part, Load) and part.array.name in changing)
            for part in subexpressions(*exprs)
        )

    values: dict[Expr, Expr] = {}
    found = {}
    for stmt in statements(body):
        match stmt:
            case Assign(var, value) if times[var] == 1 and var.name not in given:
                if is_steady(value := substitute(value, values)):
                    values[var] = value
            case Atomic(array, position, _, op):
                position = tuple(substitute(index, values) for index in position)
                if is_steady(*position):
                    found[stmt.origin] = Element(Load(array, position), merging_op(op))
    return found


def into_partials(body: Block, partials: Mapping[int, Partial]) -> Block:
    """`partials` is by the origin of an atomic."""

    def visit(stmt: Stmt) -> Block:
        if not isinstance(stmt, Atomic) or stmt.origin not in partials:
            return (stmt,)
        update = folded(stmt.op, partials[stmt.origin].value, stmt.value)
        return (replace(update, span=stmt.span, origin=stmt.origin),)

    return rewrite(body, visit)


def at_identity(partials: Iterable[Partial]) -> Block:
    return tuple(Assign(each.value, identity(each.op, each.value.type)) for each in partials)
