"""An array that an iteration makes for itself goes into its thread's local memory.

If a team runs the iteration, the array goes into their block's shared memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from kernelkit.analysis.facts import Facts
from kernelkit.arch import Arch
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import compare, integer, shape_of, upto
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Block, Expr, For, Load, Map, Space, Stmt, Store, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import listed
from kernelkit.ir.relocating import moved
from kernelkit.ir.teams import has_team, is_team_map, shared_bytes
from kernelkit.ir.types import INT
from kernelkit.ir.walk import blocks, rewrite, substituted
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.trees import every

MOST_BYTES = 4096  # a GPU sets this much aside for each of the threads that it can hold


def with_fixed_shapes(
    loop: Map,
    facts: Mapping[int, Facts],
    sizes: Sizes,
    assuming: Assuming,
    names: Names,
    arch: Arch,
) -> Map:
    """This memory is laid out when the kernel is compiled, so each shape must be constant."""
    allocs = list(every(Alloc, loop.body))
    shared = dict.fromkeys(_of_the_team(loop.body), Space.SHARED) if has_team(loop.body) else {}
    lengths: dict[Expr, Expr] = {}
    for alloc in allocs:
        name = alloc.array.name
        shape = [value_at(length, sizes) or 0 for length in alloc.shape]
        if name not in shared and math.prod(shape) * alloc.array.dtype.itemsize > MOST_BYTES:
            raise Refusal(f"each iteration makes {name}, which is too large for one thread")
        for dim, length, value in zip(shape_of(alloc.array), alloc.shape, shape, strict=True):
            goal, why = compare(length, Op.EQ, value), f"{name} has a fixed size"
            is_usable = value > 0 and lengths.setdefault(dim, integer(value)) == integer(value)
            if not (is_usable and assuming.fixes(facts[alloc.origin], goal, why)):
                raise Refusal(f"each iteration makes {name}, and its size is not fixed")

    def fixed(stmt: Stmt) -> Block:
        if not isinstance(stmt, Alloc):
            return (stmt,)
        return filled_by_loops(replace(stmt, shape=shape_of(stmt.array)), For, names)

    body = moved(substituted(rewrite(loop.body, fixed), lengths), shared)
    if shared_bytes(body) > arch.max_static_shared_bytes:
        raise Refusal(f"each iteration makes {listed(shared)}, too much for shared memory")
    return replace(loop, body=body)


def _of_the_team(block: Block) -> Iterator[str]:
    """The arrays that are made outside the maps which the team shares out."""
    for stmt in block:
        if isinstance(stmt, Alloc):
            yield stmt.array.name
        elif not is_team_map(stmt):
            for inner in blocks(stmt):
                yield from _of_the_team(inner)


def filled_by_loops(alloc: Alloc, kind: type[For | Map], names: Names) -> Block:
    """An uninitialised array, and then a loop for each axis that gives it its contents."""
    array, value = alloc.array, alloc.fill
    if value is None:
        return (alloc,)
    indices = tuple(Var(names.fresh(f"{array.name}_{axis}"), INT) for axis in range(array.ndim))
    if isinstance(value, View):
        value = Load(value.array, (*value.indices, *indices))
    fill: Stmt = Store(array, indices, value, span=alloc.span)
    for index, length in reversed(list(zip(indices, shape_of(array), strict=True))):
        fill = kind(index, upto(length), (fill,), span=alloc.span)
    return (replace(alloc, fill=None), fill)
