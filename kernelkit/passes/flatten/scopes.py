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
from kernelkit.ir.walk import assigned, size_of, substitute

LARGEST_VALUE = 100  # in nodes: `x = x * x`, over and over, would double in size each time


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


def _visit(block: Block, scope: Scope, found: dict[int, Scope]) -> None:
    for stmt in block:
        found[stmt.origin] = scope
        after = _forgetting(scope, stmt)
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
            case For(index, bounds, body):
                loops = {**scope.loops, index: scope.range(bounds)}
                _visit(body, replace(after, loops=loops), found)
            case While(_, body):
                _visit(body, replace(after, may_be_skipped=True), found)
        scope = replace(after, may_be_skipped=True) if any(jumps_out((stmt,))) else after


def _forgetting(scope: Scope, stmt: Stmt) -> Scope:
    targets = assigned((stmt,)).values()
    gone = {name for t in targets for name in (shape_of(t) if isinstance(t, Array) else (t,))}
    if gone.isdisjoint(scope.values):
        return scope
    return replace(scope, values={k: v for k, v in scope.values.items() if k not in gone})


def _with_values(scope: Scope, values: Mapping[Expr, Expr]) -> Scope:
    small = {name: value for name, value in values.items() if size_of(value) < LARGEST_VALUE}
    return replace(scope, values={**scope.values, **small})
