"""Keep every thread inside its arrays: on a GPU, a stray index costs a restart of the notebook.

Each end of each index is made safe in the cheapest way that works:

1. It is proved to be in bounds.
2. Every iteration uses it, so the host checks its extreme value before the launch.
3. It is in bounds for sizes like this call's, which the host function then assumes.
4. Each thread checks it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from kernelkit.analysis.assumptions import relations_of
from kernelkit.analysis.facts import Facts
from kernelkit.analysis.knowledge import Place, places_in
from kernelkit.analysis.reads import loads_of
from kernelkit.ir.arithmetic import (
    TRUE,
    all_of,
    any_of,
    compare,
    is_entered,
    negated,
    shape_of,
    simplified,
    sub,
)
from kernelkit.ir.index_checks import checked_index, index_check
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import (
    Alloc,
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
from kernelkit.ir.printing import as_written
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    contains,
    expressions,
    names_in,
    reads_memory,
    size_of,
    statements,
    stored,
    substitute,
    with_blocks,
    with_expressions,
)
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.extremes import extremes
from kernelkit.passes.common.nests import Nest
from kernelkit.passes.common.trees import element_of, every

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


@dataclass(frozen=True)
class Guarded:
    on_host: Block
    body: Block  # with a Check wherever a thread must look for itself
    checked_by_threads: tuple[Load, ...]


def guarded(
    nest: Nest, facts: Mapping[int, Facts], signs: Iterable[Expr], assuming: Assuming
) -> Guarded:
    """`signs` holds throughout the program. A thread's own integers might overflow it, though."""
    private = frozenset(assigned(nest.body))
    shared = [sign for sign in signs if names_in(sign).isdisjoint(private)]
    facts = {s.origin: facts[s.origin].also(*shared) for s in statements(nest.maps[:1])}
    allocs = every(Alloc, nest.body)
    lengths = {d: n for a in allocs for d, n in zip(shape_of(a.array), a.shape, strict=True)}
    entered = [is_entered(loop.range) for loop in nest.maps]
    at_launch = facts[nest.maps[0].origin].also(*entered)
    box = {loop.index: loop.range for loop in nest.maps}
    guard = _Guard(facts, assuming, lengths, private, names_in(*box))
    guard.check_on_host(nest.body, box, values={}, inner=TRUE)
    on_host = guard.needed_on_host(at_launch)
    return Guarded(on_host, guard.check_in_threads(nest.body), tuple(guard.by_threads))


@dataclass(frozen=True)
class _HostCheck:
    check: Check
    when: Expr  # the loops around it, inside the thread, are entered


@dataclass
class _Guard:
    facts: Mapping[int, Facts]
    assuming: Assuming
    local_lengths: Mapping[Expr, Expr]
    private: frozenset[str]
    indices: frozenset[str]  # of the nest
    on_host: dict[Expr, _HostCheck] = field(default_factory=dict)  # by what each one ensures
    hoisted: set[int] = field(default_factory=set)  # origins of the checks that the host took over
    settled: set[End] = field(default_factory=set)
    by_threads: dict[Load, None] = field(default_factory=dict)

    @cached_property
    def relations(self) -> list[Expr]:
        return list(relations_of(self.assuming.sizes))

    def _length(self, end: End) -> Expr:
        return substitute(Dim(end.access.array, end.axis), self.local_lengths)

    def check_on_host(
        self, block: Block, box: dict[Var, Range], values: dict[Expr, Expr], inner: Expr
    ) -> None:
        """Visit what runs for every point of `box`. `inner` says its inner loops are entered."""
        for stmt in block:
            for end in _ends(stmt):
                if not end.when:
                    self._check_corners(stmt, end, box, values, inner)
            changed = assigned((stmt,))
            kept = {var: value for var, value in values.items() if not names_in(var) & {*changed}}
            match stmt:
                case Assign(var, value) if var.type == INT:
                    value = substitute(value, values)
                    if self._is_known(value) and size_of(value) < LONGEST_INDEX:
                        kept[var] = value
                case For(index, _, body) | Map(index, _, body) if not _breaks(body):
                    self._check_inside(
                        body, index, _with_values(stmt.range, values), box, kept, inner
                    )
                case Guard(index=index, admits=admits, then=body):
                    self._check_inside(
                        body, index, _with_values(admits, values), box, values, inner
                    )
                case Check() if self._take_over(stmt, box, values, inner):
                    continue
            if any(jumps_out((stmt,))) or contains((stmt,), Check):
                return
            values = kept

    def _check_inside(
        self,
        body: Block,
        index: Var,
        bounds: Range,
        box: dict[Var, Range],
        values: dict[Expr, Expr],
        inner: Expr,
    ) -> None:
        ends = (bounds.start, bounds.stop, bounds.step)
        if self._is_known(*ends) and not names_in(*ends) & names_in(*box):
            entered = all_of([inner, is_entered(bounds)])
            self.check_on_host(body, {**box, index: bounds}, values, entered)

    def _is_known(self, *exprs: Expr) -> bool:
        return not reads_memory(*exprs) and not names_in(*exprs) & self.private

    def _on_host(self, check: Check, when: Expr) -> None:
        self.on_host.setdefault(any_of([negated(when), check.condition]), _HostCheck(check, when))

    def _take_over(
        self, check: Check, box: dict[Var, Range], values: dict[Expr, Expr], inner: Expr
    ) -> bool:
        """A check that is the same for every thread, as in `x, y, z = points[i]`, is the host's."""
        parts = [substitute(part, values) for part in expressions(check)]
        if not self._is_known(*parts) or names_in(*parts) & names_in(*box):
            return False
        moved = with_expressions(check, lambda part: substitute(part, values))
        assert isinstance(moved, Check)
        self._on_host(moved, inner)
        self.hoisted.add(check.origin)
        return True

    def _check_corners(
        self, stmt: Stmt, end: End, box: dict[Var, Range], values: dict[Expr, Expr], inner: Expr
    ) -> None:
        index = simplified(substitute(end.access.indices[end.axis], values))
        length = Dim(end.access.array, end.axis)
        if not self._is_known(index, length):
            return
        for corner in extremes(index, box, end.sign, self.facts[stmt.origin]) or ():
            condition = simplified(end.holds(corner, length))
            self._on_host(index_check(condition, corner, length, stmt.span), inner)
            self.settled.add(end)

    def needed_on_host(self, facts: Facts) -> Block:
        unproved = [condition for condition in self.on_host if not facts.proves(condition)]
        for at, condition in reversed(list(enumerate(unproved))):
            near = unproved[max(0, at - NEIGHBOURS) : at] + unproved[at + 1 : at + 1 + NEIGHBOURS]
            related = [other for other in near if names_in(other) & names_in(condition)]
            if related and facts.also(*related).proves(condition):
                del unproved[at]
        self.on_host = {condition: self.on_host[condition] for condition in unproved}
        return _grouped(self.on_host.values())

    def check_in_threads(self, block: Block) -> Block:
        new: list[Stmt] = []
        passed: set[Expr] = set()
        for stmt in block:
            checks = self._checks(stmt, set() if isinstance(stmt, While) else passed)
            stmt = with_blocks(stmt, self.check_in_threads)
            if isinstance(stmt, While) and checks:  # its test is made before every iteration
                stop = If(negated(stmt.condition), (Break(span=stmt.span),), span=stmt.span)
                new.append(replace(stmt, condition=TRUE, body=(*checks, stop, *stmt.body)))
            elif stmt.origin in self.hoisted or is_sure_to_pass(stmt, self.facts):
                new += checks
            else:
                new += (*checks, stmt)
            changed = set(map(Place, stored((stmt,)) | assigned((stmt,)).keys()))
            passed = {condition for condition in passed if not places_in(condition) & changed}
        return tuple(new)

    def _checks(self, stmt: Stmt, passed: set[Expr]) -> Block:
        unsafe: dict[tuple[Load, int, tuple[Expr, ...]], list[Expr]] = {}
        for end in _ends(stmt):
            goal = end.holds(end.access.indices[end.axis], self._length(end))
            if end not in self.settled and not self._is_safe(end, goal):
                unsafe.setdefault((end.access, end.axis, end.when), []).append(goal)
        checks = []
        for (access, axis, when), goals in unsafe.items():
            if (condition := any_of([negated(all_of(when)), all_of(goals)])) not in passed:
                passed.add(condition)
                self.by_threads[access] = None
                name = access.array.name
                words = f"{as_written(access)} is out of bounds for axis {axis} of {name}"
                checks.append(Check(condition, IndexError, (words,), span=stmt.span))
        return tuple(checks)

    def _is_safe(self, end: End, goal: Expr) -> bool:
        facts = self.facts[end.origin].also(*end.when, *self.on_host)
        why = f"{as_written(end.access)} stays in bounds"
        floors = self.assuming.floors(Dim(end.access.array, end.axis))
        # An index into a small window, as in `taps[d + radius]`, may need the window's exact size.
        is_window = names_in(goal).isdisjoint(self.private | self.indices)
        exact = self.assuming.short_sizes() if is_window else []
        return self.assuming.proves(facts, goal, [*self.relations, *floors, *exact], why)


def _with_values(bounds: Range, values: Mapping[Expr, Expr]) -> Range:
    return Range(*(substitute(end, values) for end in (bounds.start, bounds.stop, bounds.step)))


def _breaks(body: Block) -> bool:
    return any(isinstance(jump, Break) for jump in jumps_out(body))


def is_sure_to_pass(stmt: Stmt, facts: Mapping[int, Facts]) -> bool:
    return isinstance(stmt, Check) and facts[stmt.origin].proves(stmt.condition)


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


def _ends(stmt: Stmt) -> list[End]:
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
