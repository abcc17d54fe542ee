"""Find room for the arrays that one outer iteration makes, and its inner maps share.

They go into a block's shared memory if they fit. Otherwise each iteration gets a row of one array:

    for i in parallel(n):                   t = empty(n, m)
        t = empty(m)                ->      for i in parallel(n):
        for j in parallel(m):                   for j in parallel(m):
            t[j] = a[i, j]                          t[i, j] = a[i, j]
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kernelkit.analysis.assumptions import exactly
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import compare, floordiv, integer, shape_of, sub, trip_count
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Alloc, Array, Block, Expr, Load, Map, Stmt, View
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import listed
from kernelkit.ir.types import INT
from kernelkit.ir.walk import rewrite, substituted
from kernelkit.passes.common.nests import outermost_maps
from kernelkit.passes.common.trees import every, with_elements
from kernelkit.passes.flatten.extents import extreme, is_for_the_host, may_fail
from kernelkit.passes.flatten.leaders import beside, with_leaders
from kernelkit.passes.flatten.setting import Outcome, Setting
from kernelkit.passes.grid.local_arrays import filled_by_loops

MOST_ROW_BYTES = 2**30  # for all the rows together
SPARE_SHARED_BYTES = 256  # for the cells through which a team passes variables


def temporaries(setting: Setting) -> list[Alloc]:
    """Other than those that only a leader uses."""
    led = with_leaders(setting.body, setting)
    return [stmt for stmt in beside(led) if isinstance(stmt, Alloc)]


def without_fills(setting: Setting) -> Setting:
    """Filling a temporary is one more inner map."""
    origins, names = {alloc.origin for alloc in temporaries(setting)}, setting.context.names

    def spelled_out(stmt: Stmt) -> Block:
        if isinstance(stmt, Alloc) and stmt.origin in origins:
            return filled_by_loops(stmt, Map, names)
        return (stmt,)

    return replace(setting, body=rewrite(setting.body, spelled_out)) if origins else setting


def fit_in_shared_memory(setting: Setting) -> bool:
    """Their shapes must be the same in every iteration, and follow from this call's sizes."""
    allocs, context = temporaries(setting), setting.context
    if not allocs:
        return True
    facts = setting.facts.also(*exactly(context.fixed_sizes))
    shapes: dict[Array, list[int]] = {}
    for alloc in allocs:
        shape = [value_at(length, context.sizes) or 0 for length in alloc.shape]
        for length, value in zip(_shape(alloc, setting), shape, strict=True):
            if value <= 0 or not facts.proves(compare(length, Op.EQ, value)):
                return False
        if shapes.setdefault(alloc.array, shape) != shape:
            return False
    size = sum(math.prod(shapes[alloc.array]) * alloc.array.dtype.itemsize for alloc in allocs)
    # To merge a reduction, each thread may need a slot for its part.
    folds = (each for loop in outermost_maps(setting.body) for each in loop.reductions)
    slots = sum(1 + len(each.along) for each in folds) * context.arch.max_block_threads
    spare = SPARE_SHARED_BYTES + slots * INT.dtype.itemsize
    return size + spare <= context.arch.max_static_shared_bytes


def with_rows(setting: Setting) -> Outcome:
    """No temporary may have a fill."""
    allocs = temporaries(setting)
    _require_rows(allocs, setting)
    counts, row = row_counts(setting), row_of(setting)
    shapes = {alloc.array: _shape(alloc, setting) for alloc in allocs}
    wider = {array: replace(array, ndim=array.ndim + len(row)) for array in shapes}
    lengths = {dim: n for a in shapes for dim, n in zip(shape_of(a), shapes[a], strict=True)}

    def in_row(element: Load) -> Load:
        array = element.array
        return Load(wider[array], (*row, *element.indices)) if array in wider else element

    def moved(stmt: Stmt) -> Block:
        match stmt := with_elements(stmt, in_row):
            case Alloc(array) if array in wider:
                return ()
            case Alloc(fill=View(array, indices)) if array in wider:
                return (replace(stmt, fill=View(wider[array], (*row, *indices))),)
        return (stmt,)

    on_host = []
    for alloc in allocs:
        shape = (*counts, *(_never_negative(length, setting) for length in shapes[alloc.array]))
        note = f"a row for each {setting.indices}"
        on_host.append(replace(alloc, array=wider[alloc.array], shape=shape, note=note))
    names = listed(array.name for array in shapes)
    why = (
        f"shared memory cannot hold {names}, so each {setting.indices} gets a row in global memory."
    )
    body = rewrite(substituted(setting.body, lengths), moved)
    return Outcome(body, f"{names} in global memory", why, tuple(on_host))


def row_counts(setting: Setting) -> tuple[Expr, ...]:
    """The shape of an array with an element for each outer iteration."""
    return tuple(_never_negative(trip_count(loop.range), setting) for loop in setting.maps)


def row_of(setting: Setting) -> tuple[Expr, ...]:
    """Where in such an array this iteration's element is."""
    return tuple(floordiv(sub(m.index, m.range.start), m.range.step) for m in setting.maps)


def _never_negative(length: Expr, setting: Setting) -> Expr:
    is_safe = setting.on_host.proves(compare(length, Op.GE, 0))
    return length if is_safe else extreme(Op.MAX, [length, integer(0)])


def _shape(alloc: Alloc, setting: Setting) -> tuple[Expr, ...]:
    return tuple(map(setting.scopes[alloc.origin].known, alloc.shape))


def _require_rows(allocs: Sequence[Alloc], setting: Setting) -> None:
    times = Counter(stmt.array for stmt in every(Alloc, setting.body))
    size = 0
    for alloc in allocs:
        shape, name = _shape(alloc, setting), alloc.array.name
        needed = (*shape, *row_counts(setting))
        if times[alloc.array] > 1 or not is_for_the_host(setting, *shape):
            raise Refusal(f"the size of {name} is not the same throughout")
        if may_fail(setting, *needed):
            raise Refusal(f"the host cannot tell the size of {name}")
        lengths = (value_at(length, setting.context.sizes) or 1 for length in needed)
        size += math.prod(lengths) * alloc.array.dtype.itemsize
    if size > MOST_ROW_BYTES:
        names = listed(alloc.array.name for alloc in allocs)
        raise Refusal(f"there is no room for {names} in all the iterations at once")
