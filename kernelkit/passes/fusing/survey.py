"""What is true of the program before fusion.

Analysing it again after each rewrite would take quadratic time. So a rewritten statement keeps its
origin, and questions about it are answered for the original. No rewrite makes an answer untrue.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import Enum, auto
from functools import cached_property

from kernelkit.analysis.assumptions import exactly, ruling_out, sizes_in
from kernelkit.analysis.dependences import Dependences
from kernelkit.analysis.facts import Facts
from kernelkit.analysis.reductions import Recognised, recognised
from kernelkit.analysis.scalars import carried
from kernelkit.analysis.signs import signs
from kernelkit.analysis.solver import is_impossible
from kernelkit.ir.aliases import Aliases, partners
from kernelkit.ir.arithmetic import all_of, compare, negated, shape_of, simplified, sub
from kernelkit.ir.estimates import Sizes, likely_sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Array, Bind, Block, Expr, For, Load, Return, Stmt, Store, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.walk import (
    assigned,
    blocks,
    defined,
    names_in,
    names_read,
    reads_memory,
    statements,
    touched,
    whole_arrays,
)
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.trees import every, own_accesses
from kernelkit.passes.parallel.decisions import control_obstacle


class Order(Enum):
    FREE = auto()  # the iterations are independent
    FOLDS = auto()  # they meet only in accumulators
    FIXED = auto()  # they must run in order


def _inside(element: Load, may_wrap: bool) -> Iterator[Expr]:
    for index, length in zip(element.indices, shape_of(element.array), strict=True):
        yield compare(index, Op.GE, sub(0, length) if may_wrap else 0)
        yield compare(index, Op.LT, length)


class Survey:
    def __init__(self, program: Program, options: Options) -> None:
        self.program = program
        self.names = Names.of(program)
        self.sizes: Sizes = likely_sizes(program)
        self._spreads_folds = {"find-reductions", "lower-reductions"}.isdisjoint(options.skip)
        self._original = {stmt.origin: stmt for stmt in statements(program.body)}
        self._positions = {origin: at for at, origin in enumerate(self._original)}
        self._aliases = Aliases.of(program.body)
        self._orders: dict[int, Order] = {}
        self._folding: set[int] = set()  # the stores that fold values into an array
        self._facts: dict[int, Facts] = {}
        self._in_bounds: dict[Array, bool] = {}

    @cached_property
    def _dependences(self) -> Dependences:
        return Dependences(self.program)

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness.of(self.program.body)

    @cached_property
    def _fixed_sizes(self) -> Sizes:
        return Assuming.of(self.program).sizes

    @cached_property
    def _signs(self) -> list[Expr]:
        return signs(self.program)

    @cached_property
    def _definitions(self) -> dict[str, list[Stmt]]:
        found = defaultdict(list)
        for stmt in self._original.values():
            for target in defined(stmt):
                found[target.name].append(stmt)
        return found

    @cached_property
    def _accesses(self) -> dict[Array, list[tuple[Stmt, Load]]]:
        found = defaultdict(list)
        for stmt in self._original.values():
            for element in dict.fromkeys(own_accesses(stmt)):
                found[element.array].append((stmt, element))
        return found

    @cached_property
    def _taken_whole(self) -> set[Array]:
        takers = (s for s in self._original.values() if isinstance(s, Alloc | Bind | Return))
        return {array for stmt in takers for array in whole_arrays(stmt)}

    @cached_property
    def _confined(self) -> set[int]:
        """The `Alloc`s whose arrays are mentioned only in the rest of their own blocks."""
        mentions = defaultdict(list)
        for at, stmt in enumerate(self._original.values()):
            for name in names_read(stmt):
                mentions[name].append(at)
        inner = (block for stmt in self._original.values() for block in blocks(stmt))
        found = set()
        for block in filter(None, (self.program.body, *inner)):
            end = max(self._positions[stmt.origin] for stmt in statements(block[-1:]))
            for alloc in (stmt for stmt in block if isinstance(stmt, Alloc)):
                start = self._positions[alloc.origin]
                if all(start < at <= end for at in mentions[alloc.array.name]):
                    found.add(alloc.origin)
        return found

    @cached_property
    def outliving(self) -> set[str]:
        """The variables that some loop assigns and later code reads."""
        loops = (stmt for stmt in self._original.values() if isinstance(stmt, For))
        after = self._liveness.after
        return {name for loop in loops for name in after[loop.origin] & assigned(loop.body).keys()}

    def may_write(self, store: Store) -> frozenset[str]:
        return partners(store.array.name, self._aliases.before[store.origin])

    def ends_an_alias(self, stmt: Stmt, arrays: Collection[str]) -> bool:
        """Whether it rebinds one of these names while its array may have another."""
        return any(
            target.name in arrays and target.name in pair
            for each in statements((stmt,))
            for target in defined(each)
            for pair in self._aliases.before.get(each.origin, ())
        )

    def changed_by(self, stmt: Stmt) -> set[str]:
        """The variables and indices that it sets, and the arrays that it may write."""
        stores = every(Store, (stmt,))
        return set_in((stmt,)).union(*map(self.may_write, stores))

    def is_temporary(self, alloc: Alloc) -> bool:
        """Whether the array is only ever used element by element, within this `Alloc`'s block."""
        is_only = len(self._definitions[alloc.array.name]) == 1
        return is_only and alloc.array not in self._taken_whole and alloc.origin in self._confined

    def proves(self, condition: Expr, at: Stmt) -> bool:
        if at.origin not in self._facts:
            self._facts[at.origin] = self._dependences.facts[at.origin].also(*self._signs)
        return self._facts[at.origin].proves(condition)

    def stays_in_bounds(self, array: Array) -> bool:
        """Whether no index of this array, anywhere, is negative or too large."""
        if array not in self._in_bounds:
            self._in_bounds[array] = all(
                self.proves(all_of(_inside(element, may_wrap=False)), stmt)
                for stmt, element in self._accesses[array]
            )
        return self._in_bounds[array]

    def may_stray(self, origin: int) -> Load | None:
        """An access of this nest that may raise `IndexError`."""
        for stmt in statements((self._original[origin],)):
            for element in own_accesses(stmt):
                if not self.proves(all_of(_inside(element, may_wrap=True)), stmt):
                    return element
        return None

    def never_writes(self, store: Store, load: Load, varying: Collection[str]) -> bool:
        """Whether the store keeps off one row or column, which the load never leaves."""
        original = self._original[store.origin]
        assert isinstance(original, Store)
        for written, read in zip(original.indices, load.indices, strict=True):
            names = names_in(read)
            if reads_memory(read) or any(n in varying or self._definitions[n] for n in names):
                continue
            apart = [
                compare(written, Op.NE, read),
                *(compare(i, Op.GE, 0) for i in (written, read)),
            ]
            if self.proves(all_of(apart), original):
                return True
        return False

    def equal_if(
        self, one: Expr, other: Expr, first: Stmt, second: Stmt
    ) -> tuple[Expr, ...] | None:
        """What to assume of the inputs, for a length at one statement to equal one at another.

        If the two are spelled alike, the caller must see to it that nothing in them changes.
        """
        if reads_memory(one, other) or value_at(one, self.sizes) != value_at(other, self.sizes):
            return None
        if simplified(one) == simplified(other):
            return ()
        start, stop = sorted(self._positions[each.origin] for each in (first, second))
        changes = (stmt for name in names_in(one, other) for stmt in self._definitions[name])
        if any(start < self._positions[stmt.origin] < stop for stmt in changes):
            return None
        if self.proves(equal := compare(one, Op.EQ, other), second):
            return ()
        differ = [*self._facts[second.origin].about(equal), negated(equal)]
        sizes = sizes_in(differ, self._fixed_sizes)
        return ruling_out(differ, sizes) if is_impossible([*exactly(sizes), *differ]) else None

    def order(self, loop: For) -> Order:
        if loop.origin not in self._orders:
            original = self._original[loop.origin]
            assert isinstance(original, For)
            self._orders[loop.origin] = self._order(original)
        return self._orders[loop.origin]

    def _order(self, loop: For) -> Order:
        if control_obstacle(loop):
            return Order.FIXED
        live, made = self._liveness.after[loop.origin], assigned(loop.body)
        ties = [made[each.name] for each in carried(loop, live, self._dependences.facts)]
        if not all(isinstance(each, Var) for each in ties):
            return Order.FIXED
        arrays = touched(loop.body)
        ties += (arrays[name] for name in sorted(self._dependences.of(loop).contested()))
        if not ties:
            return Order.FREE
        aliases = self._aliases.before[loop.origin]
        folds = (recognised(loop, target, live, aliases) for target in ties)
        are_folds = (isinstance(fold, Recognised) and not fold.hastened for fold in folds)
        if not self._spreads_folds or not all(are_folds):
            return Order.FIXED
        stores = every(Store, loop.body)
        self._folding.update(store.origin for store in stores if store.array in ties)
        return Order.FOLDS

    def accumulators(self, block: Block) -> set[str]:
        """The arrays that loops in this block fold values into."""
        for loop in every(For, block):
            self.order(loop)  # which notes the stores that fold
        return {store.array.name for store in every(Store, block) if store.origin in self._folding}
