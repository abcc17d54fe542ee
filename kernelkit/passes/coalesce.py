"""Give the x axis to the loop that walks along memory.

    for i in parallel(n):              for i in parallel(n, axis=y):
        for j in parallel(m):    ->        for j in parallel(m, axis=x):
            B[i, j] = A[i, j]                  B[i, j] = A[i, j]

The threads of a warp are neighbours along x. When they touch neighbouring elements, a few wide
transactions serve them all. Always legal: the iterations of maps may run in any order.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import shape_of
from kernelkit.ir.estimates import Sizes, likely_sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Assign, Block, Dim, Expr, For, Load, Map, Store, Var
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import blocks, names_in, size_of, subexpressions, substitute
from kernelkit.options import Options
from kernelkit.passes.common.nests import nest_of, outermost_maps, reductions_of, with_axes
from kernelkit.passes.common.trees import element_of, own_loads
from kernelkit.passes.step import Rewrite, where

TYPICAL = 16  # stands for an index, a length or a count of iterations that we do not know
STORE_WEIGHT = 1.5  # the cache softens a scattered load more than a scattered store
FAR = 2**20  # stands for a stride that data decides
LONGEST_INDEX = 100  # in nodes, once variables are replaced by their values


def coalesce(program: Program, options: Options) -> Rewrite:
    nests = [nest for loop in outermost_maps(program.body) if len((nest := nest_of(loop)).maps) > 1]
    if not nests:
        raise Refusal("there is no nest of parallel loops to choose x from")
    sizes = likely_sizes(program)
    sector_bytes = options.limits.sector_bytes
    orders, details = [], []
    for nest in nests:
        # A reduction's updates go to each thread's own partial, and not to memory.
        targets = [each.target for each in reductions_of(nest.maps)]
        accesses = [a for a in _accesses(nest.body, {}, weight=1) if a.element.array not in targets]
        strides = {
            loop.origin: [_stride(each.element, loop.index, program, sizes) for each in accesses]
            for loop in nest.maps
        }
        costs = {origin: _cost(accesses, each, sector_bytes) for origin, each in strides.items()}
        innermost_first = nest.maps[::-1]  # which settles ties
        order = sorted(innermost_first, key=lambda loop: costs[loop.origin])
        orders.append(order)
        details.append(_explained(order[0], accesses, strides[order[0].origin]))
    leaders = dict.fromkeys(order[0].index.name for order in orders)
    reason = [
        f"neighbouring threads walk along {listed(leaders)}",
        *details,
        "The threads of a warp are neighbours along x, and nearby elements share a memory "
        "transaction. Parallel loops may take any axis, so the result is the same.",
    ]
    return Rewrite(replace(program, body=with_axes(program.body, orders)), "\n".join(reason))


class Access(NamedTuple):
    element: Load  # with variables replaced by their values
    written: str
    weight: float


def _accesses(block: Block, values: dict[Expr, Expr], weight: float) -> Iterator[Access]:
    for stmt in block:
        found = [(load, weight) for load in own_loads(stmt)]
        if isinstance(stmt, Store):
            found.append((element_of(stmt), weight * STORE_WEIGHT))
        for load, times in found:
            indices = tuple(substitute(index, values) for index in load.indices)
            yield Access(Load(load.array, indices), as_written(load), times)
        if isinstance(stmt, Assign) and stmt.var.type.is_integer:
            value = substitute(stmt.value, values)
            values[stmt.var] = value if size_of(value) < LONGEST_INDEX else stmt.var
        if isinstance(stmt, For | Map):  # neighbours go through an inner loop in step
            values[stmt.index] = substitute(stmt.range.start, values)
        repeats = TYPICAL if isinstance(stmt, For | Map) else 1
        for inner in blocks(stmt):
            yield from _accesses(inner, values, weight * repeats)


def _stride(load: Load, index: Var, program: Program, sizes: Sizes) -> int:
    """How many elements apart two threads are, if they differ by one in `index`."""
    lengths = [max(2, sizes.get(dim, TYPICAL)) for dim in shape_of(load.array)]
    pairs = list(zip(load.indices, lengths, strict=True))
    if load.array.name not in program.column_major:
        pairs.reverse()
    return sum(
        _step(position, index, sizes) * math.prod(length for _, length in pairs[:at])
        for at, (position, _) in enumerate(pairs)
    )


def _step(position: Expr, index: Var, sizes: Sizes) -> int:
    if index.name not in names_in(position):
        return 0
    leaves = (part for part in subexpressions(position) if isinstance(part, Var | Dim | Load))
    shared = (leaf for leaf in leaves if index.name not in names_in(leaf))
    known: dict[Expr, int] = {leaf: sizes.get(leaf, TYPICAL) for leaf in shared}
    values: list[Any] = [value_at(position, {**known, index: at}) for at in range(4)]
    if None in values:  # it comes from data
        return FAR
    return min(abs(b - a) for a, b in pairwise(values)) or 1


def _cost(
    accesses: Sequence[Access], strides: Sequence[int], sector_bytes: int
) -> tuple[float, int]:
    """The bytes that each further thread brings in, and then how far apart the threads are."""
    extra = sum(
        weight * min(sector_bytes, stride * load.array.dtype.itemsize)
        for (load, _, weight), stride in zip(accesses, strides, strict=True)
    )
    return extra, sum(strides)


def _explained(loop: Map, accesses: Sequence[Access], strides: Sequence[int]) -> str:
    groups: dict[str, dict[str, None]] = {}
    for access, stride in zip(accesses, strides, strict=True):
        kind = {0: "one element", 1: "adjacent elements"}.get(stride, "scattered elements")
        groups.setdefault(kind, {})[access.written] = None
    touches = "; ".join(f"{kind} in {listed(names)}" for kind, names in sorted(groups.items()))
    return (
        f"{where(loop)}x follows {loop.index.name}, so neighbours touch {touches or 'no memory'}."
    )
