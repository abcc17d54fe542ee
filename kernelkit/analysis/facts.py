"""Work out what is known before each statement, in a walk from the top of the program.

    n = len(a)                  n == a.shape[0]
    for i in range(1, n):       ... and 1 <= i < n
        if i % 2 == 0:          ... and i % 2 == 0

A fact is dropped when something that it mentions may change. At the top of a loop, that is
whatever the body may change.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kernelkit.analysis.knowledge import Fact, Facts, Place, in_range, place_of, places_in
from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import all_of, any_of, compare, negated, shape_of
from kernelkit.ir.jumps import falls_through, jumps_out
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Bind,
    Block,
    Break,
    Check,
    Continue,
    Dim,
    Expr,
    For,
    If,
    Launch,
    Map,
    Shuffle,
    Stmt,
    Store,
    Transfer,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import size_of, statements

__all__ = ["Facts", "facts_and_fixed_inputs", "facts_before", "fixed_inputs"]

LARGEST_CHOICE = 200  # nodes in the "either this or that" which an `if` leaves behind


def facts_before(program: Program) -> Mapping[int, Facts]:
    """By the origin of each statement, at every depth. Those of a `while` hold at each test."""
    return facts_and_fixed_inputs(program)[0]


def fixed_inputs(program: Program) -> frozenset[Expr]:
    """The variables and lengths that keep the caller's value throughout."""
    return facts_and_fixed_inputs(program)[1]


def facts_and_fixed_inputs(program: Program) -> tuple[Mapping[int, Facts], frozenset[Expr]]:
    walk = _walked(program)
    changed = walk.changes(program.body)
    scalars = [input.binding for input in program.inputs if isinstance(input.binding, Var)]
    lengths = [Dim(array, axis) for array in program.input_arrays for axis in range(array.ndim)]
    given: list[Var | Dim] = [*scalars, *lengths]
    return walk.before, frozenset(each for each in given if place_of(each) not in changed)


def _walked(program: Program) -> _Walk:
    """Suppose that no rebinding changes a shape, and walk again whenever one turns out to."""
    binds = tuple(stmt for stmt in statements(program.body) if isinstance(stmt, Bind))
    start = Facts().also(*(each.condition for each in program.assumptions))
    walk = _Walk(binds)
    while True:
        count = len(walk.reshaped)
        walk.block(program.body, start)
        if len(walk.reshaped) == count:
            return walk


@dataclass
class _Walk:
    binds: Block
    reshaped: set[tuple[int, str]] = field(default_factory=set)  # a Bind's origin, and its target
    before: dict[int, Facts] = field(default_factory=dict)

    def changes(self, block: Block) -> set[Place]:
        return {place for stmt in statements(block) for place in self._changed_by(stmt)}

    def _changed_by(self, stmt: Stmt) -> Iterator[Place]:
        match stmt:
            case Assign(var) | Shuffle(var) | For(var) | Map(var):
                yield Place(var.name)
            case Store(array) | Transfer(array):
                yield from map(Place, family([array.name], self.binds))
            case Alloc(array):
                yield from (Place(array.name), *_lengths(array))
            case Bind(targets):
                for target in targets:
                    yield Place(target.name)
                    if (stmt.origin, target.name) in self.reshaped:
                        yield from _lengths(target)

    def block(self, block: Block, facts: Facts) -> Facts:
        for stmt in block:
            self.before[stmt.origin] = facts
            facts = self._after(stmt, facts)
        return facts

    def _after(self, stmt: Stmt, facts: Facts) -> Facts:
        match stmt:
            case If():
                return self._branch(stmt, facts)
            case Check(condition):
                return facts.also(condition)
            case Bind():
                return self._bind(stmt, facts)
            case Launch():
                self.block(stmt.body, facts)
        changed = self.changes((stmt,))
        facts = facts.without(changed)
        match stmt:
            case Assign(var, value) if not var.type.is_inexact:
                return facts.plus(_definition(var, value, changed))
            case Alloc(array, shape):
                for axis, length in enumerate(shape):
                    facts = facts.plus(_definition(Dim(array, axis), length, changed))
            case While(condition, body):
                self.before[stmt.origin] = facts  # its test is made before every iteration
                self.block(body, facts.also(condition))
                if not any(isinstance(jump, Break) for jump in jumps_out(body)):
                    return facts.also(negated(condition))
            case For() | Map():
                self.block(stmt.body, facts.plus(_index_facts(stmt, changed)))
        return facts

    def _branch(self, branch: If, facts: Facts) -> Facts:
        then = self.block(branch.then, facts.also(branch.condition))
        otherwise = self.block(branch.otherwise, facts.also(negated(branch.condition)))
        if not falls_through(branch.then):
            return otherwise
        if not falls_through(branch.otherwise):
            return then
        both = set(then.known) & set(otherwise.known)
        common = Facts(tuple(fact for fact in then.known if fact in both))
        # What differs is worth keeping if a side assigns: `if j < 0: j = 0` leaves j >= 0.
        sides = [[fact for fact in side.known if fact not in both] for side in (then, otherwise)]
        # So is a bounds check that the host makes only if a loop is entered.
        only_checks = all(isinstance(stmt, Check) for stmt in branch.then + branch.otherwise)
        if not only_checks and not any(fact.is_definition for side in sides for fact in side):
            return common
        conditions = [[fact.condition for fact in side] for side in sides]
        size = size_of(*itertools.chain(*conditions))
        return common.also(any_of(map(all_of, conditions))) if size <= LARGEST_CHOICE else common

    def _bind(self, bind: Bind, facts: Facts) -> Facts:
        pairs = list(zip(bind.targets, bind.sources, strict=True))
        for target, source in pairs:
            lengths = zip(shape_of(target), shape_of(source), strict=True)
            if not facts.proves(all_of(compare(old, Op.EQ, new) for old, new in lengths)):
                self.reshaped.add((bind.origin, target.name))
        changed = self.changes((bind,))
        return facts.without(changed).plus(
            fact
            for target, source in pairs
            if (bind.origin, target.name) in self.reshaped
            for axis in range(target.ndim)
            for fact in _definition(Dim(target, axis), Dim(source, axis), changed)
        )


def _lengths(array: Array) -> list[Place]:
    return [Place(array.name, axis) for axis in range(array.ndim)]


def _definition(target: Var | Dim, value: Expr, changed: set[Place]) -> Iterator[Fact]:
    """`target == value`, unless the value spoke of something as it was before: `n = n + 1`."""
    if places_in(value).isdisjoint(changed):
        yield Fact.of(Apply(Op.EQ, (target, value), BOOL), place_of(target), is_definition=True)


def _index_facts(loop: For | Map, changed: set[Place]) -> list[Fact]:
    """A range is evaluated once, so a bound that the body changes says nothing."""
    index = Place(loop.index.name)
    conditions = in_range(loop.index, loop.range)
    steady = [each for each in conditions if (places_in(each) - {index}).isdisjoint(changed)]
    runs_to_its_end = all(isinstance(jump, Continue) for jump in jumps_out(loop.body))
    if len(steady) == len(conditions) and runs_to_its_end:
        return [Fact.of(all_of(steady), settles=index)]
    return list(map(Fact.of, steady))
