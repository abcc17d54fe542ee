"""Do a run of neighbouring iterations at once, with one wide access to each array.

    if i < n:                       if i + 3 < n:
        y[i] = 2 * x[i]     ->          copy(x_run[0], x[i], count=4)
                                        for place in range(4):
                                            y_run[place] = 2 * x_run[place]
                                        copy(y[i], y_run[0], count=4)
                                    else: ...

A wide access must start on a multiple of its size. Device arrays start on one, so that is true if
its index and the length of a row are multiples of its count.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kernelkit.analysis.facts import Facts
from kernelkit.analysis.knowledge import conjuncts
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import TRUE, add, all_of, any_of, compare, integer, mod, negated, upto
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Block,
    Copy,
    Dim,
    Expr,
    For,
    If,
    Load,
    Space,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import as_written, text
from kernelkit.ir.types import INT
from kernelkit.ir.walk import copied, rewrite, rewrite_expressions
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.trees import element_of, with_elements
from kernelkit.passes.vectors.iteration import Iteration, Use

_WHY = "a wide access must be aligned"


@dataclass
class Runs:
    """In what this makes, the iteration's index stands for the first of `count`."""

    iteration: Iteration
    count: int
    facts: Facts  # at the top of the iteration
    assuming: Assuming
    names: Names
    column_major: frozenset[str]
    allocs: list[Alloc] = field(default_factory=list)

    def widened(self, may_be_ragged: bool = False) -> Block:
        """Raises `Refusal`. Unless a run may be ragged, it is wholly in or wholly out."""
        branch, guard = self.iteration.branch, self.iteration.branch.condition
        guards = [self.iteration.ahead(guard, distance) for distance in range(self.count)]
        work = self._block(branch.then, all_of(guards))
        all_or_none = any_of([all_of(guards), all_of(map(negated, guards))])
        if guard == TRUE:
            body = work
        elif self._proves(all_or_none, may_assume=not may_be_ragged):
            otherwise = self._block(branch.otherwise, all_of(map(negated, guards)))
            body = (replace(branch, then=work, otherwise=otherwise),)
        elif may_be_ragged and self._proves(all_of(guards), given=guards[-1]):
            rest = self._one_by_one(copied((branch,)), held={})
            body = (If(guards[-1], work, (rest,), span=branch.span),)
        else:
            tests = (each for each in conjuncts(guard) if self.iteration.varies(each))
            raise Refusal(f"a run may lie on both sides of `{text(all_of(tests))}`")
        return (*self.allocs, *self.iteration.lets, *body)

    def _proves(self, goal: Expr, given: Expr = TRUE, may_assume: bool = False) -> bool:
        inlined = self.iteration.inlined
        facts = self.facts.also(self._is_whole(self.iteration.index), inlined(given))
        sizes = self.assuming.sizes.items() if may_assume else ()
        whole = [self._is_whole(s) for s, at in sizes if s.type == INT and at % self.count == 0]
        return self.assuming.proves(facts, inlined(goal), whole, _WHY)

    def _is_whole(self, length: Expr) -> Expr:
        return compare(mod(length, self.count), Op.EQ, 0)

    def _block(self, block: Block, guard: Expr) -> Block:
        if not block:
            return ()
        use = Use(self.iteration)
        use.scan(block)
        wide = {
            key: access for key, access in use.spelled.items() if self._is_wide(key, use, guard)
        }
        match block:
            case (Store(array, indices, Load() as source) as move,) if all(
                self.iteration.element(end) in wide for end in (element_of(move), source)
            ):
                return (Copy(array, indices, source, self.count, span=move.span, note=move.note),)
        held = {key: self._registers(access.array, block[0]) for key, access in wide.items()}
        first, span = (integer(0),), block[0].span
        loads = (
            Copy(run, first, wide[key], self.count, span=span)
            for key, run in held.items()
            if key in use.inputs
        )
        stores = (
            Copy(key.array, wide[key].indices, Load(run, first), self.count, span=span)
            for key, run in held.items()
            if key in use.written
        )
        return (*loads, self._one_by_one(block, held), *stores)

    def _is_wide(self, element: Load, use: Use, guard: Expr) -> bool:
        """In global memory it has to be, since a stride of `count` would waste sectors."""
        array = element.array
        obstacle = use.obstacle(element)
        if array.space is Space.LOCAL or not (obstacle or self.iteration.varies(element)):
            return False
        if self.iteration.is_indirect(element) and array not in use.stored_arrays:
            return False
        if obstacle := obstacle or self._obstacle_in_memory(element, guard):
            if array.space is Space.GLOBAL:
                raise Refusal(f"{as_written(use.spelled[element])} {obstacle}")
            return False
        return True

    def _obstacle_in_memory(self, element: Load, guard: Expr) -> str | None:
        array, ahead = element.array, self.iteration.ahead
        axis = 0 if array.name in self.column_major else array.ndim - 1
        neighbours = all_of(
            compare(ahead(index, distance), Op.EQ, add(index, distance if at == axis else 0))
            for at, index in enumerate(element.indices)
            for distance in range(1, self.count)
        )
        is_global, size = array.space is Space.GLOBAL, self.count * array.dtype.itemsize
        has_rows = array.ndim > 1 or not is_global  # a tile may yet be stacked on a second one
        whole_rows = self._is_whole(Dim(array, axis)) if has_rows else TRUE
        needs = {
            "does not walk along memory": neighbours,
            "may count from the end": all_of(compare(at, Op.GE, 0) for at in element.indices),
            f"is in rows that are not aligned to {size} bytes": whole_rows,
            f"is not aligned to {size} bytes": self._is_whole(element.indices[axis]),
        }
        if self._proves(all_of(needs.values()), guard, may_assume=is_global):
            return None
        unmet = (why for why, need in needs.items() if not self._proves(need, guard, is_global))
        return next(unmet, None)

    def _registers(self, like: Array, at: Stmt) -> Array:
        run = Array(self.names.fresh(f"{like.name}_run"), like.dtype, 1, Space.LOCAL)
        self.allocs.append(Alloc(run, (integer(self.count),), span=at.span))
        return run

    def _one_by_one(self, block: Block, held: Mapping[Load, Array]) -> For:
        iteration, place = self.iteration, Var(self.names.copy().fresh("place"), INT)

        def in_registers(access: Load) -> Load:
            run = held.get(iteration.element(access))
            return Load(run, (place,)) if run else access

        body = rewrite(block, lambda stmt: (with_elements(stmt, in_registers),))
        body = rewrite_expressions(body, lambda expr: iteration.ahead(expr, place))
        return For(place, upto(self.count), body, span=block[0].span)
