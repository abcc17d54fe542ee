"""Give the targets of a nest's reductions a home that all its threads can reach.

    for i in parallel(n, sum=total):          total_cell = full(float64[1], total)
        total += a[i]                  ->     launch: atomic_add(total_cell[0], a[i])
                                              total = total_cell[0]

This is the plainest way to reduce, an atomic for each element, and lower-reductions improves on it.
Narrow integers and bools have no atomics, so they gather in int32. An argmin or a complex product
has none at all: each iteration leaves its result in a slot, and the host folds the slots.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from kernelkit.errors import Span
from kernelkit.frontend.promotion import cast
from kernelkit.ir.arithmetic import integer, mul, shape_of, trip_count, upto
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Atomic,
    Block,
    Dim,
    Expr,
    For,
    Level,
    Load,
    Map,
    Reduction,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import by_one_thread, has_team
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import rewrite
from kernelkit.passes.common.cells import FIRST
from kernelkit.passes.common.nests import Nest, reductions_of
from kernelkit.passes.merging.operators import (
    FIRST_RANK,
    Partial,
    folded,
    has_atomic,
    identity,
    iteration_number,
    merging_op,
    put,
    with_ranks,
)

WORD = Scalar(np.dtype("int32"))


def unmergeable(loop: Map) -> Array | None:
    """An array whose elements this map folds into in a way that threads cannot share."""
    for each in loop.reductions:
        if isinstance(array := each.target, Array) and (
            each.along or not has_atomic(each.op, _widened(Scalar(array.dtype)))
        ):
            return array
    return None


def _widened(type: Scalar) -> Scalar:
    return WORD if type.dtype.itemsize < WORD.dtype.itemsize else Scalar(type.dtype)


def _widened_op(op: Op, type: Scalar) -> Op:
    """On bools every operator is and, or, or xor."""
    if type.kind != "b" or op is Op.BITXOR:
        return op
    return Op.BITAND if identity(op, type).value else Op.BITOR


@dataclass
class Accumulators:
    nest: Nest  # its body is rewritten as each reduction is housed
    names: Names
    before: list[Stmt] = field(default_factory=list)  # on the host
    after: list[Stmt] = field(default_factory=list)
    slotted: list[Reduction] = field(default_factory=list)

    @staticmethod
    def of(nest: Nest, live: Collection[str], names: Names) -> Accumulators:
        found = Accumulators(nest, names)
        for each in reductions_of(nest.maps):
            if isinstance(target := each.target, Array):
                found._in_array(each, target)
            elif each.along or not has_atomic(each.op, _widened(target.type)):
                found._in_slots(each, target, [var for var in each.along if var.name in live])
            else:
                found._in_cell(each, target)
        return found

    def marked(self, kernel: Block) -> Block:
        """Tell lower-reductions which variables go to slots. A team has one slot for each block."""
        match kernel:
            case (Map(level=Level.GRID) as grid,) if not has_team(kernel):
                return (replace(grid, reductions=tuple(self.slotted)),)
        return kernel

    def _in_cell(self, reduction: Reduction, target: Var) -> None:
        wide = _widened(target.type)
        cell = Array(self.names.fresh(f"{target.name}_cell"), wide.dtype, 1)
        note, span = f"threads can share only arrays, so {target.name} goes in one", self._span
        self.before.append(Alloc(cell, (integer(1),), cast(target, wide), span=span, note=note))
        self.after.append(replace(put(target, Load(cell, FIRST)), span=span))
        if has_team(self.nest.body):
            op = _widened_op(reduction.op, target.type)
            start = Assign(target, identity(reduction.op, target.type))
            self._around((start,), (Atomic(cell, FIRST, cast(target, wide), op),))
        else:
            self._with_atomics(reduction, cell)

    def _in_array(self, reduction: Reduction, target: Array) -> None:
        type, op, span = Scalar(target.dtype), reduction.op, self._span
        if has_atomic(op, type):
            self._with_atomics(reduction, target)
            return
        wide = Array(self.names.fresh(f"{target.name}_wide"), WORD.dtype, target.ndim)
        note = f"the device has no atomics for {type}, so the updates gather in {WORD}"
        start = cast(identity(op, type), WORD)
        self.before.append(Alloc(wide, shape_of(target), start, span=span, note=note))
        self._with_atomics(reduction, wide)
        indices = tuple(self._index(f"{target.name}_{axis}") for axis in range(target.ndim))
        fold = replace(folded(op, Load(target, indices), Load(wide, indices)), span=span)
        for index, length in reversed(list(zip(indices, shape_of(target), strict=True))):
            fold = For(index, upto(length), (fold,), span=span)
        self.after.append(fold)

    def _with_atomics(self, reduction: Reduction, home: Array) -> None:
        def atomic(update: Stmt, indices: tuple[Expr, ...], value: Apply) -> Block:
            op, operand = _widened_op(value.op, value.type), value.args[1]
            if operand.type.dtype != home.dtype:
                operand = cast(operand, WORD)
            return (Atomic(home, indices, operand, op, span=update.span, origin=update.origin),)

        def visit(stmt: Stmt) -> Block:
            match stmt:
                case Assign(var, Apply() as value) if var == reduction.target:
                    return atomic(stmt, FIRST, value)
                case Atomic():
                    pass
                case Store(array, indices, Apply(op, (Load(read), _)) as value):
                    if array == read == reduction.target and merging_op(op) is reduction.op:
                        return atomic(stmt, indices, value)
                case For() | Map():
                    others = tuple(each for each in stmt.reductions if each != reduction)
                    return (replace(stmt, reductions=others),)
            return (stmt,)

        self.nest = replace(self.nest, body=rewrite(self.nest.body, visit))

    def _in_slots(self, reduction: Reduction, target: Var, along: list[Var]) -> None:
        number, span = iteration_number(self.nest.maps), self._span
        if reduction.along:
            rank = self._index(f"{target.name}_rank")
            starts = [self._from_start(var) for var in (target, *along)]
            starts.append(Assign(rank, FIRST_RANK))
            self.after.append(Assign(rank, FIRST_RANK, span=span))
            self._ranked(target, rank, number)
            along = [*along, rank]
        else:
            starts = [Assign(target, identity(reduction.op, target.type))]
        partial = Partial(target.name, reduction.op, (target, *along))
        slots = [
            Array(self.names.fresh(f"{var.name}_slots"), var.type.dtype, 1)
            for var in partial.variables
        ]
        count = reduce(mul, (trip_count(loop.range) for loop in self.nest.maps))
        self.before.append(Alloc(slots[0], (count,), span=span))
        self.before += (Alloc(array, shape_of(slots[0]), span=span) for array in slots[1:])
        pairs = zip(slots, partial.variables, strict=True)
        self._around(tuple(starts), tuple(Store(array, (number,), var) for array, var in pairs))
        slot = self._index("slot")
        fold = partial.merged(partial.variables, [Load(array, (slot,)) for array in slots])
        self.after.append(For(slot, upto(Dim(slots[0], 0)), fold, span=span))
        self.slotted.append(Reduction(target, reduction.op, tuple(along)))

    def _from_start(self, var: Var) -> Assign:
        """A minimum is the same however often its first value counts, so all may start there."""
        first = Var(self.names.fresh(f"{var.name}_start"), var.type)
        self.before.append(Assign(first, var, span=self._span))
        return Assign(var, first)

    def _ranked(self, target: Var, rank: Var, number: Expr) -> None:
        def carrying_rank(each: Reduction) -> Reduction:
            return replace(each, along=(*each.along, rank)) if each.target == target else each

        def visit(stmt: Stmt) -> Block:
            if isinstance(stmt, For | Map):
                return (replace(stmt, reductions=tuple(map(carrying_rank, stmt.reductions))),)
            return (stmt,)

        body = with_ranks(self.nest.body, target, rank, number)
        self.nest = replace(self.nest, body=rewrite(body, visit))

    def _around(self, starts: Block, stores: Block) -> None:
        starts, stores = (tuple(replace(s, span=self._span) for s in b) for b in (starts, stores))
        if has_team(self.nest.body):
            stores = (by_one_thread(stores, self.names),)
        self.nest = replace(self.nest, body=(*starts, *self.nest.body, *stores))

    def _index(self, hint: str) -> Var:
        return Var(self.names.fresh(hint), INT)

    @property
    def _span(self) -> Span | None:
        return self.nest.maps[0].span
