"""The three ways in which the threads of a group merge their partials, and the choice of one.

After any of them, the group's first thread holds the result in its own partial.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from kernelkit.errors import OptionError
from kernelkit.ir.arithmetic import add, all_of, compare, floordiv, integer, mod, mul
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Atomic,
    Barrier,
    Block,
    Expr,
    For,
    If,
    Load,
    Range,
    Shuffle,
    Space,
    Stmt,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.options import Options
from kernelkit.passes.common.cells import FIRST
from kernelkit.passes.common.trees import noted
from kernelkit.passes.merging.groups import Groups
from kernelkit.passes.merging.operators import Partial, identity, put

ATOMIC, TREE, SHUFFLE = "atomic", "tree", "shuffle"
BEST_FIRST = (SHUFFLE, TREE, ATOMIC)
RESERVED_SHARE = 4  # one part in so many of the free shared memory is kept for later uses


@dataclass(frozen=True)
class Choice:
    strategy: str
    why: str = ""  # if the option does not say it all


@dataclass
class Merger:
    """Merges the partials of one kernel, and keeps account of its shared memory."""

    options: Options
    names: Names
    free_bytes: int
    allocations: list[Alloc] = field(default_factory=list)

    @property
    def spare_bytes(self) -> int:
        """What one greedy use may take, so that some is left for those that come after it."""
        return self.free_bytes - self.free_bytes // RESERVED_SHARE

    def choose(self, partial: Partial, groups: Groups, at: Stmt) -> Choice:
        """The strategy that was asked for, or else the best that works."""
        asked, obstacles = self.options.reduce, []
        for strategy in sorted(BEST_FIRST, key=lambda each: each != asked):
            if obstacle := self._obstacle(strategy, partial, groups):
                obstacles.append(obstacle)
                continue
            self.free_bytes -= self._bytes(strategy, partial, groups)
            if asked == "auto" and not obstacles:
                return Choice(strategy, "shuffles need the fewest barriers and atomics")
            return Choice(strategy, ", and ".join(dict.fromkeys(obstacles)))
        way_out = "Use a smaller block, or skip lower-reductions."
        raise OptionError(f"cannot merge {partial.name}: {', and '.join(obstacles)}. {way_out}", at)

    def _obstacle(self, strategy: str, partial: Partial, groups: Groups) -> str | None:
        arch = self.options.limits
        if strategy == ATOMIC:
            is_possible = partial.has_atomic or groups.size == 1
            return None if is_possible else f"no atomic can merge {partial.name}"
        if groups.size == 1:
            return "no two threads of a block share a result"
        if strategy == SHUFFLE and arch.is_basic:
            return "arch='basic' has no shuffles"
        fits_warps = 0 in (groups.size % arch.warp_size, arch.warp_size % groups.size)
        lines_up = groups.is_consecutive and (fits_warps or groups.count == 1)
        if strategy == SHUFFLE and not lines_up:
            return "the threads that share a result do not line up with the warps"
        room = self.spare_bytes if strategy == TREE and not arch.is_basic else self.free_bytes
        fits = self._bytes(strategy, partial, groups) <= room
        return None if fits else "shared memory is too full"

    def _bytes(self, strategy: str, partial: Partial, groups: Groups) -> int:
        """One more slot than the strategy needs is kept for handing the result out."""
        slots = {TREE: groups.threads, SHUFFLE: groups.count * self._warps(groups), ATOMIC: 1}
        return (slots[strategy] + 1) * sum(var.type.dtype.itemsize for var in partial.variables)

    def _warps(self, groups: Groups) -> int:
        return math.ceil(groups.size / self.options.limits.warp_size)

    def shared(self, variables: Sequence[Var], hint: str, length: int) -> list[Array]:
        arrays = [
            Array(self.names.fresh(f"{var.name}_{hint}"), var.type.dtype, 1, Space.SHARED)
            for var in variables
        ]
        self.allocations += (Alloc(array, (integer(length),)) for array in arrays)
        return arrays

    def gathered(self, strategy: str, partials: Sequence[Partial], groups: Groups) -> Block:
        if not partials or groups.size == 1:
            return ()
        ways = {ATOMIC: self._by_atomics, TREE: self._by_tree, SHUFFLE: self._by_shuffles}
        return ways[strategy](partials, groups)

    def _by_atomics(self, partials: Sequence[Partial], groups: Groups) -> Block:
        cells = {p: Load(self.shared(p.variables, "cell", 1)[0], FIRST) for p in partials}
        clear = tuple(put(cell, identity(p.op, cell.type)) for p, cell in cells.items())
        return (
            If(groups.is_leader, clear, note="each thread merges its partial with one atomic"),
            Barrier(),
            *(Atomic(cell.array, cell.indices, p.value, p.op) for p, cell in cells.items()),
            Barrier(),
            If(groups.is_leader, tuple(put(p.value, cell) for p, cell in cells.items())),
        )

    def _by_tree(self, partials: Sequence[Partial], groups: Groups) -> Block:
        arrays = {each: self.shared(each.variables, "tree", groups.threads) for each in partials}
        half, member = Var(self.names.fresh("half"), INT), groups.member
        mine, partners = (_at(arrays, groups.slot(each)) for each in (member, add(member, half)))
        has_partner = [compare(member, Op.LT, half)]
        if groups.size.bit_count() > 1:
            has_partner.append(compare(add(member, half), Op.LT, groups.size))
        merges = tuple(stmt for p in partials for stmt in p.merged(mine[p], partners[p]))
        rounds = _halving(half, groups.size, (If(all_of(has_partner), merges), Barrier()))
        results = tuple(stmt for p in partials for stmt in map(put, p.variables, mine[p]))
        return (
            *noted(_stored(mine), "the partials meet in shared memory"),
            Barrier(),
            *noted(rounds, "each round folds the upper half onto the lower"),
            If(groups.is_leader, results),
        )

    def _by_shuffles(self, partials: Sequence[Partial], groups: Groups) -> Block:
        lanes, distance = self.options.limits.warp_size, Var(self.names.fresh("distance"), INT)
        shuffles: Block = ()
        merges: Block = ()
        for each in partials:
            others = [Var(self.names.fresh(f"other_{v.name}"), v.type) for v in each.variables]
            pairs = zip(others, each.variables, strict=True)
            shuffles += tuple(Shuffle(other, var, distance, lanes) for other, var in pairs)
            merges += each.merged(each.variables, others)
        if groups.size % lanes and lanes % groups.size:
            exists = compare(add(groups.member, distance), Op.LT, groups.size)
            merges = (If(exists, merges, note="the last warp is not full"),)
        rounds = _halving(distance, min(groups.size, lanes), shuffles + merges)
        within_warps = noted(rounds, "the lanes of a warp read each other's registers")
        return within_warps + (self._across_warps(partials, groups) if groups.size > lanes else ())

    def _across_warps(self, partials: Sequence[Partial], groups: Groups) -> Block:
        lanes, warps = self.options.limits.warp_size, self._warps(groups)
        arrays = {p: self.shared(p.variables, "warps", groups.count * warps) for p in partials}
        first, warp = mul(groups.group, warps), Var(self.names.fresh("warp"), INT)
        own, others = (_at(arrays, add(first, w)) for w in (floordiv(groups.member, lanes), warp))
        merges = tuple(stmt for p in partials for stmt in p.merged(p.variables, others[p]))
        is_first_lane = compare(mod(groups.member, lanes), Op.EQ, 0)
        return (
            If(is_first_lane, _stored(own), note="the first lane has its warp's result"),
            Barrier(),
            If(groups.is_leader, (For(warp, Range(*map(integer, (1, warps, 1))), merges),)),
        )


def _at(arrays: dict[Partial, list[Array]], slot: Expr) -> dict[Partial, list[Load]]:
    return {each: [Load(array, (slot,)) for array in own] for each, own in arrays.items()}


def _stored(places: dict[Partial, list[Load]]) -> Block:
    return tuple(stmt for each, own in places.items() for stmt in map(put, own, each.variables))


def _halving(step: Var, count: int, body: Block) -> Block:
    """Run `body` for each power of two below `count`, from the largest down."""
    largest = integer(1 << (count - 1).bit_length() - 1)
    halve = Assign(step, floordiv(step, 2))
    return (Assign(step, largest), While(compare(step, Op.GT, 0), (*body, halve)))
