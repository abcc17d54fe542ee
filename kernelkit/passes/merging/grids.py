"""Lower a kernel whose whole grid reduces: partials, a grid-stride loop, and then their merging."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from kernelkit.ir.arithmetic import constant, mul
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.nodes import (
    Array,
    Assign,
    Atomic,
    Axis,
    Barrier,
    Block,
    Expr,
    For,
    Launch,
    Level,
    Reduction,
    Space,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import hardware_maps, thread_body, with_thread_body
from kernelkit.ir.walk import contains, rewrite, statements
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.cells import FIRST
from kernelkit.passes.common.launches import maps_by_axis
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import every, located, noted
from kernelkit.passes.merging.bins import Bins, has_fixed_shape, likely_shape
from kernelkit.passes.merging.explaining import Merged, Scattered
from kernelkit.passes.merging.groups import Groups, flat_number
from kernelkit.passes.merging.operators import Partial, merging_op
from kernelkit.passes.merging.strategies import ATOMIC, BEST_FIRST, Merger
from kernelkit.passes.merging.striding import Thread, capped, likely_blocks, strided
from kernelkit.passes.merging.updates import (
    OWN_SHARE,
    Element,
    at_identity,
    into_partials,
    steady_elements,
)

TURNS = 4  # the fewest light iterations that make a thread's part in the merging worthwhile
UPDATES_PER_BIN = 4  # likewise, for clearing and merging a block's own bins


@dataclass(frozen=True)
class _Result:
    partial: Partial
    reduced: frozenset[Axis]  # threads that differ only along these axes share it
    commit: Block  # for a thread that holds a finished partial


@dataclass
class GridLowering:
    merger: Merger
    sizes: Sizes
    assuming: Assuming
    proofs: Proofs
    cells: Mapping[str, str]  # the arrays that stand for variables, and their names
    outcomes: list[Merged | Scattered] = field(default_factory=list)
    slots: dict[str, Expr] = field(default_factory=dict)  # the new length of each array of slots

    def lowered(self, launch: Launch) -> Launch:
        """Send the updates to partials or to private bins, and then cap the grid and merge."""
        slotted = hardware_maps(launch)[0].reductions
        starts, stores, body = _without_slots(thread_body(launch), slotted)
        thread = Thread.of(launch, body)
        elements = steady_elements(thread.work)
        axis = self._axis_to_stride(thread, elements)
        elements = {at: e for at, e in elements.items() if axis not in thread.axes_of(e.place)}
        partials = {each: self._partial(each) for each in dict.fromkeys(elements.values())}
        work = into_partials(thread.work, {at: partials[each] for at, each in elements.items()})
        results = [self._result(each, partial, thread) for each, partial in partials.items()]
        bins = self._private_bins(work, launch, is_alone=not (results or slotted))
        if not (results or slotted or bins):
            return launch
        for each in bins:
            work = each.redirected(work)

        names, arch = self.merger.names, self.merger.options.limits
        small = capped(launch, axis, _turns(work, bins, launch), self.sizes, arch)
        small = replace(small, body=(replace(hardware_maps(small)[0], reductions=()),))
        results += (self._slotted(each, stores, small) for each in slotted)
        blocks = maps_by_axis(small, Level.GRID)[axis].range.stop
        once, loop = strided(replace(thread, work=work), axis, blocks, names)
        starts = noted(starts + at_identity(partials.values()), OWN_SHARE)
        if bins:
            clearing = [each.cleared(names) for each in bins]
            flushing = [each.flushed(names) for each in bins]
            loop = (*clearing, Barrier(), *loop, Barrier(), *flushing)
        merging = self._merged(results, small)
        allocations = (*(each.allocation() for each in bins), *self.merger.allocations)
        body = (*allocations, *once, *starts, *loop, *merging)
        return with_thread_body(small, located(body, launch))

    def _axis_to_stride(self, thread: Thread, elements: Mapping[int, Element]) -> Axis:
        """One along which a thread's partials stay its own. Of those, the longest."""
        blocks = likely_blocks(thread.launch, self.sizes)

        def merit(axis: Axis) -> tuple[int, int]:
            steady = sum(axis not in thread.axes_of(each.place) for each in elements.values())
            return steady, blocks[axis]

        return max(blocks, key=merit)

    def _partial(self, element: Element) -> Partial:
        name = element.place.array.name
        return element.partial(self.cells.get(name, name), self.merger.names)

    def _result(self, element: Element, partial: Partial, thread: Thread) -> _Result:
        place = element.place
        commit: Stmt = Atomic(place.array, place.indices, partial.value, partial.op)
        if place.array.name not in self.cells or place.indices != FIRST:
            commit = element.if_updated(partial, commit)
        return _Result(partial, frozenset(Axis) - thread.axes_of(place), (commit,))

    def _slotted(self, reduction: Reduction, stores: Sequence[Store], launch: Launch) -> _Result:
        """Each block now fills one slot, where each iteration did."""
        target = reduction.target
        assert isinstance(target, Var)
        partial = Partial(target.name, reduction.op, (target, *reduction.along))
        blocks = list(maps_by_axis(launch, Level.GRID).values())
        own = [store for store in stores if store.value in partial.variables]
        self.slots[own[0].array.name] = reduce(mul, launch.grid)  # the others follow the first
        commit = tuple(replace(store, indices=(flat_number(blocks),)) for store in own)
        return _Result(
            partial, frozenset(Axis), noted(commit, "the host folds the blocks' results")
        )

    def _merged(self, results: Sequence[_Result], launch: Launch) -> Block:
        block: list[Stmt] = []
        for reduced in dict.fromkeys(each.reduced for each in results):
            groups = Groups.of(launch, reduced, self.merger.names)
            alike = [each for each in results if each.reduced == reduced]
            choices = [self.merger.choose(each.partial, groups, launch) for each in alike]
            if any(choice.strategy != ATOMIC for choice in choices):
                block += groups.opening
            for strategy in BEST_FIRST:
                chosen = [r for r, c in zip(alike, choices, strict=True) if c.strategy == strategy]
                commits = tuple(stmt for each in chosen for stmt in each.commit)
                if strategy == ATOMIC or not chosen:
                    block += commits
                else:
                    gathered = self.merger.gathered(strategy, [r.partial for r in chosen], groups)
                    block += groups.then_leader(gathered, commits)
            pairs = zip(alike, choices, strict=True)
            self.outcomes += (Merged(each.partial, c, groups, launch) for each, c in pairs)
        return tuple(block)

    def _private_bins(self, work: Block, launch: Launch, is_alone: bool) -> list[Bins]:
        """Unless they are alone in the kernel, bins leave room for merging the partials."""
        found = []
        for array, op in dict.fromkeys((a.array, merging_op(a.op)) for a in every(Atomic, work)):
            room = self.merger.free_bytes if is_alone else self.merger.spare_bytes
            obstacle = self._bins_obstacle(array, work, launch, room)
            self.outcomes.append(Scattered(array.name, obstacle, launch))
            if not obstacle:
                found.append(self._bins(array, op))
        return found

    def _bins_obstacle(self, array: Array, work: Block, launch: Launch, room: int) -> str | None:
        shape = likely_shape(array, self.sizes)
        threads = math.prod([*likely_blocks(launch, self.sizes).values(), *launch.block])
        if self.merger.options.reduce == ATOMIC:
            return "reduce='atomic' asks for that"
        if math.prod(shape) * array.dtype.itemsize > room:
            return "a copy would not fit in shared memory"
        if threads < UPDATES_PER_BIN * math.prod(shape) and not contains(work, For, While):
            return "there are too few updates to repay a copy for each block"
        facts = self.proofs.facts[launch.origin]
        if 0 in shape or not has_fixed_shape(array, shape, facts, self.assuming):
            return "its size is not known when the kernel is compiled"
        return None

    def _bins(self, array: Array, op: Op) -> Bins:
        own = replace(array, name=self.merger.names.fresh(f"own_{array.name}"), space=Space.SHARED)
        bins = Bins(array, op, likely_shape(array, self.sizes), own)
        self.merger.free_bytes -= bins.count * array.dtype.itemsize
        return bins


def _without_slots(body: Block, slotted: Sequence[Reduction]) -> tuple[Block, list[Store], Block]:
    """Where the variables that go to slots start, the stores to those slots, and all the rest."""
    variables = [var for each in slotted for var in (each.target, *each.along)]
    starts = tuple(next(s for s in every(Assign, body) if s.var == var) for var in variables)
    stores = [store for store in every(Store, body) if store.value in variables]
    origins = {stmt.origin for stmt in (*starts, *stores)}
    return starts, stores, rewrite(body, lambda stmt: () if stmt.origin in origins else (stmt,))


def _turns(work: Block, bins: Sequence[Bins], launch: Launch) -> int:
    loops = (stmt for stmt in statements(work) if isinstance(stmt, For | While))
    if any(isinstance(loop, While) or constant(loop.range.stop) is None for loop in loops):
        return 1
    updates = UPDATES_PER_BIN * sum(each.count for each in bins)
    return max(TURNS, math.ceil(updates / math.prod(launch.block)))
