"""What surrounds each statement of an iteration, put in terms that the host may understand.

    n = a.shape[1]                      inside `for t in range(3)`, if `t != 2`,
    for t in range(3):                  the map's range is (0, a.shape[1] - t)
        if t != 2:              ->
            for j in parallel(n - t):

The front end has inlined the helpers already, so their arguments are such variables too.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kernelkit.ir.arithmetic import negated, shape_of, simplified
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Block,
    Check,
    Expr,
    For,
    If,
    Map,
    Range,
    Stmt,
    Var,
    While,
)
from kernelkit.ir.walk import assigned, expressions, names_in, reads_memory, size_of, substitute

LARGEST_VALUE = 100  # in nodes: `x = x * x`, over and over, would double in size each time
MARK = "#"  # after a name, it stands for a value of that name which cannot be followed


@dataclass(frozen=True)
class Scope:
    values: Mapping[Expr, Expr]
    loops: Mapping[Var, Range]  # outermost first
    conditions: tuple[Expr, ...] = ()
    may_be_skipped: bool = False  # by a jump or a `while`, though its conditions hold

    def known(self, expr: Expr) -> Expr:
        """Without the variables of the iteration, as far as they can be followed."""
        return substitute(expr, self.values)

    def range(self, bounds: Range) -> Range:
        ends = (bounds.start, bounds.stop, bounds.step)
        return Range(*(simplified(self.known(end)) for end in ends))

    def given(self, condition: Expr) -> Scope:
        return replace(self, conditions=(*self.conditions, self.known(condition)))


def scopes_in(body: Block, around: Sequence[Map]) -> dict[int, Scope]:
    found: dict[int, Scope] = {}
    _visit(body, Scope({}, {loop.index: loop.range for loop in around}), found)
    return found


def names_behind(*exprs: Expr) -> set[str]:
    """The names that these values mention, or stand for."""
    return {name.partition(MARK)[0] for name in names_in(*exprs)}


def _visit(block: Block, scope: Scope, found: dict[int, Scope]) -> None:
    for stmt in block:
        found[stmt.origin] = scope
        after = _with_values(scope, _unknowns(stmt))
        match stmt:
            case Assign(var, value):
                after = _with_values(after, {var: scope.known(value)})
            case Alloc(array, shape):
                lengths = zip(shape_of(array), map(scope.known, shape), strict=True)
                after = _with_values(after, dict(lengths))
            case Check(condition):
                after = scope.given(condition)
            case If(condition, then, otherwise):
                _visit(then, scope.given(condition), found)
                _visit(otherwise, scope.given(negated(condition)), found)
            case For(index, _, body):
                loops = {**scope.loops, index: _without_data(stmt, scope)}
                _visit(body, replace(after, loops=loops), found)
            case While(_, body):
                _visit(body, replace(after, may_be_skipped=True), found)
        scope = replace(after, may_be_skipped=True) if any(jumps_out((stmt,))) else after


def _unknowns(stmt: Stmt) -> dict[Expr, Expr]:
    """A new symbol for each value that the statement may change, so that old and new differ."""
    found: dict[Expr, Expr] = {}
    for name, target in assigned((stmt,)).items():
        for at, each in enumerate(shape_of(target) if isinstance(target, Array) else (target,)):
            found[each] = Var(f"{name}{MARK}{stmt.origin}.{at}", each.type)
    return found


def _without_data(loop: For, scope: Scope) -> Range:
    """Two loads of one element may differ, so they must not get the chance to cancel."""

    def known(end: Expr, at: int) -> Expr:
        unknown = Var(f"{loop.index.name}{MARK}{at}", end.type)
        return unknown if reads_memory(end := scope.known(end)) else simplified(end)

    return Range(*map(known, expressions(loop), range(3)))


def _with_values(scope: Scope, values: Mapping[Expr, Expr]) -> Scope:
    small = {name: value for name, value in values.items() if size_of(value) < LARGEST_VALUE}
    return replace(scope, values={**scope.values, **small}) if small else scope
