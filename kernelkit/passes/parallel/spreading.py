"""Which reductions to spread over threads, and which to leave in order.

Any choice is right. Spreading buys threads, and pays for merging their partial results. So it is
for loops that are long while the loops around them offer too few threads. This call's sizes decide.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from kernelkit.ir.arithmetic import Linear
from kernelkit.ir.estimates import Sizes, likely_count, likely_sizes
from kernelkit.ir.nodes import Array, Assign, Block, Expr, For, Load, Store, While
from kernelkit.ir.program import Program
from kernelkit.ir.walk import blocks, expressions, loads_in, names_in, statements, stored
from kernelkit.options import Options
from kernelkit.passes.common.sizes import MANY_LAUNCHES, halfway
from kernelkit.passes.common.trees import every

WORTH_A_LAUNCH = 4096  # terms, which the CPU folds in the microseconds that one launch takes
FILLS_A_GPU = 2**16  # threads
SHORT, LONG = 2, 8  # the length of a row, in warps
MUCH = 16  # a row is long if it has this many times more terms than there are rows


@dataclass(frozen=True)
class Choice:
    is_spread: bool
    why: str


@dataclass(frozen=True)
class _Around:
    """The loops around a statement."""

    sizes: Sizes  # with each index half way through its range
    maps: tuple[For, ...] = ()
    threads: int = 1
    launches: int = 1


def choices(program: Program, parallel: Collection[int], options: Options) -> dict[int, Choice]:
    """For each loop with reductions, among those that can be parallel. Both go by origin."""
    policy = _Policy(parallel, options, program.column_major)
    return dict(policy.block(program.body, _Around(likely_sizes(program))))


@dataclass(frozen=True)
class _Policy:
    parallel: Collection[int]
    options: Options
    column_major: Collection[str]

    def block(self, block: Block, around: _Around) -> Iterator[tuple[int, Choice]]:
        for stmt in block:
            inside = around
            if isinstance(stmt, For):
                is_map = stmt.origin in self.parallel
                if is_map and stmt.reductions:
                    yield stmt.origin, (choice := self._choice(stmt, around))
                    is_map = choice.is_spread
                inside = _entering(stmt, is_map, around)
            elif isinstance(stmt, While):
                inside = replace(around, launches=around.launches * 2)  # more than one, at least
            for inner in blocks(stmt):
                yield from self.block(inner, inside)

    def _choice(self, loop: For, around: _Around) -> Choice:
        terms, warp = self._terms(loop, around.sizes), self.options.limits.warp_size
        if around.maps and _is_rest_of(loop, around.maps[-1]):
            if terms is not None and terms < warp and around.threads >= FILLS_A_GPU:
                return Choice(False, f"each thread folds its own {terms} terms")
            return Choice(True, "")
        inner = self._maps_within(loop)
        if inner and not any(_moves_with(load, loop) for load in _loads(loop)):
            return Choice(False, "it only repeats the parallel loops inside it")
        rows = inner if _keeps_to_its_elements(loop) else ()
        if around.maps or rows:
            threads = around.threads * _width(rows, _entering(loop, False, around).sizes)
            return self._among_rows(loop, terms, (*around.maps, *rows), threads)
        return self._alone(loop, terms, around)

    def _alone(self, loop: For, terms: int | None, around: _Around) -> Choice:
        """No other loop shares the work of this reduction."""
        if terms is None or self.options.reduce != "auto":
            return Choice(True, "")
        inner = tuple(each for each in every(For, loop.body) if each.origin in self.parallel)
        inside = _entering(loop, False, around).sizes
        widest = max((self._terms(each, inside) or 1 for each in inner), default=1)
        warp = self.options.limits.warp_size
        if terms < SHORT * warp and widest >= FILLS_A_GPU:
            return Choice(False, f"its {terms} iterations each have work enough for a kernel")
        work = terms * widest
        only_folds = stored(loop.body) <= {each.target.name for each in loop.reductions}
        is_tiny = work < warp and around.launches > 1
        if is_tiny or (only_folds and work < WORTH_A_LAUNCH and around.launches >= MANY_LAUNCHES):
            return Choice(
                False, f"a launch for about {terms} terms, again and again, would not pay"
            )
        return Choice(True, "")

    def _among_rows(
        self, loop: For, terms: int | None, rows: tuple[For, ...], count: int
    ) -> Choice:
        """The loops in `rows` offer `count` threads, each with a result of its own."""
        limits, is_asked = self.options.limits, self.options.reduce != "auto"
        loads = [load for load in _loads(loop) if _moves_with(load, loop)]
        shared = [ld for ld in loads if not all(_moves_with(ld, row) for row in rows)]
        is_long = terms is not None and terms >= max(MUCH * count, LONG * limits.warp_size)
        if shared and (self.options.tile or (len(rows) > 1 and not is_long)):
            name = shared[0].array.name
            return Choice(
                False, f"each thread folds its own terms, and neighbours can share {name}"
            )
        if terms is None:
            if is_asked:
                return Choice(True, "")
            return Choice(False, "its length is not known beforehand, so each thread folds its own")
        each = f"about {terms} terms for each of {count} result{'s' * (count != 1)}"
        if terms < limits.warp_size * (1 if is_asked else SHORT):
            return Choice(False, f"with {each}, merging would cost more than it saves")
        if is_asked:
            return Choice(True, "")
        if is_long or (count <= terms and count < limits.max_block_threads):
            return Choice(True, f"the rows are few and long, with {each}")
        own = [load for load in loads if load not in shared and not _slides(load, loop, rows)]
        if terms >= LONG * limits.warp_size and own and all(self._walks(ld, loop) for ld in own):
            return Choice(True, "the rows are long, and threads side by side read them best")
        return Choice(False, f"with {each}, there are threads enough without it")

    def _walks(self, load: Load, loop: For) -> bool:
        """Whether the loop steps along the array's contiguous axis."""
        index = load.indices[0 if load.array.name in self.column_major else -1]
        return not names_in(index).isdisjoint(_followers(loop))

    def _terms(self, loop: For, sizes: Sizes) -> int | None:
        """The iterations of a loop, times those of the parallel loops that are all of its body."""
        if (count := likely_count(loop.range, sizes)) is None:
            return None
        match loop.body:
            case (*_, For() as inner) if inner.origin in self.parallel and _is_rest_of(inner, loop):
                rest = self._terms(inner, halfway(loop, sizes))
                return None if rest is None else count * rest
        return count

    def _maps_within(self, loop: For) -> tuple[For, ...]:
        """The independent loops between a reduction and its first update."""
        targets = {each.target.name for each in loop.reductions}
        inner = next((each for each in every(For, loop.body) if stored(each.body) & targets), None)
        if inner is None:
            return ()
        is_map = inner.origin in self.parallel and not inner.reductions
        return (inner,) * is_map + self._maps_within(replace(inner, reductions=loop.reductions))


def _entering(loop: For, is_map: bool, around: _Around) -> _Around:
    count = likely_count(loop.range, around.sizes)
    around = replace(around, sizes=halfway(loop, around.sizes))
    if is_map:
        return replace(around, maps=(*around.maps, loop), threads=around.threads * _guessed(count))
    return replace(around, launches=around.launches * (2 if count is None else count))


def _guessed(count: int | None) -> int:
    return FILLS_A_GPU if count is None else count


def _width(loops: tuple[For, ...], sizes: Sizes) -> int:
    return math.prod(_guessed(likely_count(loop.range, sizes)) for loop in loops)


def _is_rest_of(inner: For, outer: For) -> bool:
    """Whether the two loops are one reduction over both their indices."""
    *before, last = outer.body
    is_nested = last is inner and all(isinstance(stmt, Assign) for stmt in before)
    return is_nested and bool(inner.reductions) and set(inner.reductions) <= set(outer.reductions)


def _loads(loop: For) -> list[Load]:
    """What the loop reads, other than its accumulators."""
    targets = [each.target for each in loop.reductions]
    return [load for load in loads_in(loop.body) if load.array not in targets]


def _followers(loop: For) -> set[str]:
    """The index, and the variables and inner indices that are made from it."""
    names = {loop.index.name}
    for stmt in statements(loop.body):
        if isinstance(stmt, Assign | For) and names_in(*expressions(stmt)) & names:
            names.add(stmt.var.name if isinstance(stmt, Assign) else stmt.index.name)
    return names


def _moves_with(expr: Expr, loop: For) -> bool:
    return not names_in(expr).isdisjoint(_followers(loop))


def _slides(load: Load, loop: For, rows: tuple[For, ...]) -> bool:
    """Whether neighbouring rows read overlapping windows, as in `x[i + k]`. A tile serves those."""
    sums = (Linear.of(index).terms for index in load.indices)
    return any(
        loop.index in terms and abs(terms.get(row.index, 0)) == 1 for terms in sums for row in rows
    )


def _keeps_to_its_elements(loop: For) -> bool:
    """Whether every iteration folds into the same elements, as k does in `C[i, j] += ...`."""
    targets = [each.target for each in loop.reductions]
    stores = every(Store, loop.body)
    return all(isinstance(target, Array) for target in targets) and not any(
        _moves_with(index, loop) for store in stores for index in store.indices
    )
