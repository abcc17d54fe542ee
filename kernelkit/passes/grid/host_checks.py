"""Check once on the host what every thread would check for itself.

    for i in parallel(n):               check(n - 1 + k < len(x))
        y[i] = x[i + k]         ->      ...

An index that only rises or only falls along each loop is in bounds if it is at the corners. The
access must be one that every iteration makes, or the host could raise where Python would not.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from kernelkit.analysis.facts import Facts
from kernelkit.analysis.reads import loads_of
from kernelkit.ir.arithmetic import (
    TRUE,
    all_of,
    any_of,
    compare,
    is_entered,
    negated,
    simplified,
    sub,
)
from kernelkit.ir.index_checks import checked_index, index_check
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import (
    Assign,
    Block,
    Break,
    Check,
    Dim,
    Expr,
    For,
    Guard,
    If,
    Load,
    Map,
    Range,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    contains,
    expressions,
    names_in,
    reads_memory,
    size_of,
    substitute,
    with_expressions,
)
from kernelkit.passes.common.extremes import extremes
from kernelkit.passes.common.trees import element_of

LONGEST_INDEX = 200  # in nodes, once variables are replaced by their values
NEIGHBOURS = 24  # on each side of a check, which may make it needless. All would be quadratic.


@dataclass(frozen=True)
class End:
    """The upper (`sign` is 1) or lower (-1) end of one axis of one access."""

    origin: int
    access: Load
    axis: int
    sign: int
    when: tuple[Expr, ...]  # what must hold within its statement for the access to be made

    def holds(self, index: Expr, length: Expr) -> Expr:
        if self.sign > 0:
            return compare(index, Op.LT, length)
        return compare(sub(0, length), Op.LE, index)


def ends_of(stmt: Stmt) -> list[End]:
    """Both ends of each index in a statement. An index of an index comes first."""
    accesses = loads_of(stmt)
    if isinstance(stmt, Store):
        accesses.append((element_of(stmt), ()))
    return [
        End(stmt.origin, access, axis, sign, when)
        for access, when in dict.fromkeys(accesses)
        for axis in range(access.array.ndim)
        for sign in (-1, 1)
    ]


@dataclass(frozen=True)
class Box:
    """The iterations in all of which a statement runs."""

    ranges: Mapping[Var, Range]
    values: Mapping[Expr, Expr] = field(default_factory=dict)  # of a thread's variables
    is_entered: Expr = TRUE  # of the loops inside the thread

    def known(self, expr: Expr) -> Expr:
        return substitute(expr, self.values)


@dataclass(frozen=True)
class _HostCheck:
    check: Check
    when: Expr  # the loops around it, inside the thread, are entered


@dataclass
class HostChecks:
    facts: Mapping[int, Facts]
    private: frozenset[str]  # the names that a thread assigns
    checks: dict[Expr, _HostCheck] = field(default_factory=dict)  # by what each one ensures
    taken_over: set[int] = field(default_factory=set)  # the origins of the threads' own checks
    settled: set[End] = field(default_factory=set)

    def gather(self, block: Block, box: Box) -> None:
        """Up to the first statement that may keep a thread from the rest."""
        for stmt in block:
            changed = assigned((stmt,)).keys()
            kept = {var: value for var, value in box.values.items() if not names_in(var) & changed}
            # A `while` makes its test again, after its body has changed things.
            here = replace(box, values=kept) if isinstance(stmt, While) else box
            for end in ends_of(stmt):
                if not end.when:
                    self._check_corners(stmt, end, here)
            match stmt:
                case Assign(var, value) if var.type == INT:
                    value = box.known(value)
                    if self._is_for_the_host(value) and size_of(value) < LONGEST_INDEX:
                        kept[var] = value
                case For(index, bounds, body) | Map(index, bounds, body) if not _breaks(body):
                    self._enter(body, index, _known_range(bounds, box), replace(box, values=kept))
                case Guard(index=index, admits=admits, then=body):
                    self._enter(body, index, _known_range(admits, box), box)
                case Check() if self._take_over(stmt, box):
                    continue
            if any(jumps_out((stmt,))) or contains((stmt,), Check):
                return
            box = replace(box, values=kept)

    def needed(self, facts: Facts) -> Block:
        """Keep the checks that follow neither from the facts nor from the others."""
        unproved = [condition for condition in self.checks if not facts.proves(condition)]
        for at, condition in reversed(list(enumerate(unproved))):
            near = unproved[max(0, at - NEIGHBOURS) : at] + unproved[at + 1 : at + 1 + NEIGHBOURS]
            related = [other for other in near if names_in(other) & names_in(condition)]
            if related and facts.also(*related).proves(condition):
                del unproved[at]
        self.checks = {condition: self.checks[condition] for condition in unproved}
        return _grouped(self.checks.values())

    def _enter(self, body: Block, index: Var, bounds: Range, box: Box) -> None:
        if self._is_same_throughout(box, bounds.start, bounds.stop, bounds.step):
            entered = all_of([box.is_entered, is_entered(bounds)])
            self.gather(body, Box({**box.ranges, index: bounds}, box.values, entered))

    def _is_for_the_host(self, *exprs: Expr) -> bool:
        return not reads_memory(*exprs) and not names_in(*exprs) & self.private

    def _is_same_throughout(self, box: Box, *exprs: Expr) -> bool:
        return self._is_for_the_host(*exprs) and not names_in(*exprs) & names_in(*box.ranges)

    def _add(self, check: Check, box: Box) -> None:
        ensures = any_of([negated(box.is_entered), check.condition])
        self.checks.setdefault(ensures, _HostCheck(check, box.is_entered))

    def _take_over(self, check: Check, box: Box) -> bool:
        """A check that is the same for every thread, as in `x, y, z = points[i]`, is the host's."""
        moved = with_expressions(check, box.known)
        assert isinstance(moved, Check)
        if is_uniform := self._is_same_throughout(box, *expressions(moved)):
            self._add(moved, box)
            self.taken_over.add(check.origin)
        return is_uniform

    def _check_corners(self, stmt: Stmt, end: End, box: Box) -> None:
        index = simplified(box.known(end.access.indices[end.axis]))
        length = Dim(end.access.array, end.axis)
        if not self._is_for_the_host(index, length):
            return
        for corner in extremes(index, box.ranges, end.sign, self.facts[stmt.origin]) or ():
            condition = simplified(end.holds(corner, length))
            self._add(index_check(condition, corner, length, stmt.span), box)
            self.settled.add(end)


def _known_range(bounds: Range, box: Box) -> Range:
    return Range(*map(box.known, (bounds.start, bounds.stop, bounds.step)))


def _breaks(body: Block) -> bool:
    return any(isinstance(jump, Break) for jump in jumps_out(body))


def _grouped(checks: Iterable[_HostCheck]) -> Block:
    """The two ends of one index share a check, and neighbours with one condition share an `if`."""
    block: list[Stmt] = []
    for when, group in itertools.groupby(checks, key=lambda each: each.when):
        merged: dict[object, Check] = {}
        for check in (each.check for each in group):
            first = merged.get(key := checked_index(check) or check.origin, check)
            merged[key] = replace(first, condition=all_of([first.condition, check.condition]))
        run = tuple(merged.values())
        block += run if when == TRUE else (If(when, run, span=run[0].span),)
    return tuple(block)
