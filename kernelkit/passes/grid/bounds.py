"""Keep every thread inside its arrays: on a GPU, a stray index costs a restart of the notebook.

Each end of each index is made safe in the cheapest way that works:

1. It is proved to be in bounds.
2. Every iteration uses it, so the host checks its extreme value first: see `host_checks`.
3. It is in bounds for sizes like this call's, which the host function then assumes.
4. Each thread checks it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from kernelkit.analysis.assumptions import relations_of
from kernelkit.analysis.facts import Facts
from kernelkit.analysis.knowledge import Place, places_in
from kernelkit.ir.arithmetic import TRUE, all_of, any_of, is_entered, negated, shape_of
from kernelkit.ir.nodes import Alloc, Block, Break, Check, Dim, Expr, If, Load, Stmt, While
from kernelkit.ir.printing import as_written
from kernelkit.ir.walk import assigned, names_in, statements, stored, substitute, with_blocks
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.nests import Nest
from kernelkit.passes.common.trees import every
from kernelkit.passes.grid.host_checks import Box, End, HostChecks, ends_of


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
    host = HostChecks(facts, private)
    host.gather(nest.body, Box({loop.index: loop.range for loop in nest.maps}))
    on_host = host.needed(at_launch)
    threads = _ThreadChecks(host, assuming, lengths, names_in(*(loop.index for loop in nest.maps)))
    return Guarded(on_host, threads.checked(nest.body), tuple(threads.accesses))


@dataclass
class _ThreadChecks:
    """Makes safe what the host's checks have left: by a proof, an assumption or a check."""

    host: HostChecks
    assuming: Assuming
    local_lengths: Mapping[Expr, Expr]
    indices: frozenset[str]  # of the nest
    accesses: dict[Load, None] = field(default_factory=dict)  # those that got a check

    @cached_property
    def relations(self) -> list[Expr]:
        return list(relations_of(self.assuming.sizes))

    def _length(self, end: End) -> Expr:
        return substitute(Dim(end.access.array, end.axis), self.local_lengths)

    def checked(self, block: Block) -> Block:
        new: list[Stmt] = []
        passed: set[Expr] = set()
        for stmt in block:
            checks = self._checks(stmt, set() if isinstance(stmt, While) else passed)
            stmt = with_blocks(stmt, self.checked)
            if isinstance(stmt, While) and checks:  # its test is made before every iteration
                stop = If(negated(stmt.condition), (Break(span=stmt.span),), span=stmt.span)
                new.append(replace(stmt, condition=TRUE, body=(*checks, stop, *stmt.body)))
            elif stmt.origin in self.host.taken_over or is_sure_to_pass(stmt, self.host.facts):
                new += checks
            else:
                new += (*checks, stmt)
            changed = set(map(Place, stored((stmt,)) | assigned((stmt,)).keys()))
            passed = {condition for condition in passed if not places_in(condition) & changed}
        return tuple(new)

    def _checks(self, stmt: Stmt, passed: set[Expr]) -> Block:
        """`passed` has the conditions that were checked earlier, and still hold."""
        unsafe: dict[tuple[Load, int, tuple[Expr, ...]], list[Expr]] = {}
        for end in ends_of(stmt):
            goal = end.holds(end.access.indices[end.axis], self._length(end))
            if end not in self.host.settled and not self._is_safe(end, goal):
                unsafe.setdefault((end.access, end.axis, end.when), []).append(goal)
        checks = []
        for (access, axis, when), goals in unsafe.items():
            if (condition := any_of([negated(all_of(when)), all_of(goals)])) not in passed:
                passed.add(condition)
                self.accesses[access] = None
                name = access.array.name
                words = f"{as_written(access)} is out of bounds for axis {axis} of {name}"
                checks.append(Check(condition, IndexError, (words,), span=stmt.span))
        return tuple(checks)

    def _is_safe(self, end: End, goal: Expr) -> bool:
        facts = self.host.facts[end.origin].also(*end.when, *self.host.checks)
        why = f"{as_written(end.access)} stays in bounds"
        floors = self.assuming.floors(Dim(end.access.array, end.axis))
        # An index into a small window, as in `taps[d + radius]`, may need the window's exact size.
        is_window = names_in(goal).isdisjoint(self.host.private | self.indices)
        exact = self.assuming.short_sizes() if is_window else []
        return self.assuming.proves(facts, goal, [*self.relations, *floors, *exact], why)


def is_sure_to_pass(stmt: Stmt, facts: Mapping[int, Facts]) -> bool:
    return isinstance(stmt, Check) and facts[stmt.origin].proves(stmt.condition)
