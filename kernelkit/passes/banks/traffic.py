"""What the accesses to a shared array would cost in another layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelkit.analysis.model.evaluating import Access
from kernelkit.analysis.model.lanes import Lanes, Values
from kernelkit.analysis.model.requests import conflicts, offsets
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import constant, trip_count
from kernelkit.ir.nodes import Block, For, Load, Space, Store
from kernelkit.ir.walk import names_in, statements
from kernelkit.passes.banks.layouts import Layout
from kernelkit.passes.common.trees import own_loads


@dataclass(frozen=True)
class Traffic:
    requests: int = 0
    conflicts: int = 0
    run_bytes: int = 0  # of the widest run that counts as one access
    is_scattered: bool = False  # a thread's operands do not lie side by side

    @property
    def turns(self) -> int:
        """How often the banks must serve."""
        return self.requests + self.conflicts


def operand_loads(body: Block) -> frozenset[Load]:
    """The shared loads of the short loops with which a thread walks over its registers."""
    found: set[Load] = set()
    for loop in statements(body):
        if isinstance(loop, For) and constant(trip_count(loop.range)):
            for stmt in loop.body:
                if isinstance(stmt, Store) and stmt.array.space is Space.LOCAL:
                    found |= {each for each in own_loads(stmt) if loop.index.name in names_in(each)}
    return frozenset(each for each in found if each.array.space is Space.SHARED)


def traffic_of(
    accesses: Sequence[Access], operands: frozenset[Load], layout: Layout, arch: Arch
) -> Traffic:
    """A run of operands that lie side by side, aligned, counts as the one load that it becomes."""
    total = Traffic()
    for access in accesses:
        indices = layout.placed(access.indices or (), lambda op, x, y: op.value(x, y))
        places, lanes = offsets(indices, layout.shape), access.lanes
        element_bytes, count = access.array.dtype.itemsize, 1
        if access.element in operands and arch.copy_sizes:
            counts = (size // element_bytes for size in arch.copy_sizes if size > element_bytes)
            runs = (n for n in counts if not layout.computes and _are_runs(places, n, lanes))
            if (count := next(runs, 1)) > 1:
                places = places[::count]
                lanes = replace(lanes, weights=(*lanes.weights[:-1], lanes.weights[-1][::count]))
                total = replace(total, run_bytes=max(total.run_bytes, count * element_bytes))
            else:
                total = replace(total, is_scattered=True)
        clashes = conflicts(places * element_bytes, count * element_bytes, lanes, arch)
        total = replace(
            total,
            requests=total.requests + (lanes.requests.value or 0),
            conflicts=total.conflicts + (clashes.value or 0),
        )
    return total


def _are_runs(places: Values, count: int, lanes: Lanes) -> bool:
    """Whether the innermost loop goes through aligned runs of `count` elements, with no guard."""
    axes, turns = len(lanes.weights) + 2, lanes.weights[-1]
    is_guarded = lanes.mask.ndim == axes and len(lanes.mask) > 1
    if is_guarded or places.ndim < axes or len(places) % count or turns.max() > 1:
        return False
    first = places[::count]
    is_whole = all(np.array_equal(places[at::count], first + at) for at in range(1, count))
    return is_whole and not (first % count).any()
