"""Decide who runs the statements that stand beside the inner loops.

    visits[i] += 1                      for once in together(1):
    scale = i + 0.5             ->          visits[i] += 1
    for j in parallel(m): ...           scale = i + 0.5
                                        for j in parallel(m): ...

A store must happen once, so one thread, the leader, makes it. Every thread works out the variables
for itself, unless that takes a long loop or only the leader needs them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import Live
from kernelkit.ir.nodes import Array, Block, Check, For, Map, Stmt, Store, Var, While
from kernelkit.ir.teams import by_one_thread
from kernelkit.ir.walk import assigned, blocks, contains, with_blocks
from kernelkit.passes.common.nests import targets_of
from kernelkit.passes.flatten.setting import Setting

UNKNOWN_COUNT = 64  # stands for the iterations of a loop that this call's sizes do not settle


def with_leaders(block: Block, setting: Setting) -> Block:
    new: list[Stmt] = []
    for is_plain, group in itertools.groupby(block, key=_is_plain):
        if is_plain:
            new += _led(tuple(group), setting)
        else:
            new += (
                stmt
                if isinstance(stmt, Map)
                else with_blocks(stmt, lambda inner: with_leaders(inner, setting))
                for stmt in group
            )
    return tuple(new)


def needs_leader(stmt: Stmt, setting: Setting) -> bool:
    folds = not targets_of(setting.reductions).isdisjoint(assigned((stmt,)))
    is_long = steps_in((stmt,), setting.context.sizes) > UNKNOWN_COUNT
    return folds or is_long or contains((stmt,), Store)


def exported(piece: Map, setting: Setting) -> list[Var | Array]:
    """What a map or a leader assigns, and the rest of the iteration reads."""
    after = setting.liveness.after
    live = after[piece.origin] if piece.origin in after else after[piece.body[-1].origin]
    live -= targets_of((*setting.reductions, *piece.reductions))
    return [target for name, target in assigned(piece.body).items() if name in live]


def beside(block: Block) -> Iterator[Stmt]:
    """The statements, at any depth, that are in no map."""
    for stmt in block:
        if not isinstance(stmt, Map):
            yield stmt
            for inner in blocks(stmt):
                yield from beside(inner)


def steps_in(block: Block, sizes: Sizes, maps_count: bool = True) -> int:
    """About how many iterations one thread would make here. If not `maps_count`, a map is free."""
    total = 0
    for stmt in block:
        if isinstance(stmt, Map) and not maps_count:
            continue
        inner = sum(steps_in(each, sizes, maps_count) for each in blocks(stmt))
        if isinstance(stmt, For | Map | While):
            count = None if isinstance(stmt, While) else likely_count(stmt.range, sizes)
            is_only_around = not maps_count and contains(stmt.body, Map)
            inner = (UNKNOWN_COUNT if count is None else count) * max(inner, not is_only_around)
        total += inner
    return total


def _is_plain(stmt: Stmt) -> bool:
    """Whether one thread could run it. All must make a jump, and learn of a failed check."""
    is_for_all = isinstance(stmt, Check) or any(jumps_out((stmt,)))
    return not is_for_all and not contains((stmt,), Map)


def _led(run: Block, setting: Setting) -> Block:
    """From the end: a leader takes a statement, and all before it that no other thread needs."""
    rest, new = list(run), list[Stmt]()
    while rest:
        taken = [rest.pop()]
        if needs_leader(taken[0], setting):
            live: Live = setting.liveness.after[taken[0].origin] - targets_of(setting.reductions)
            while rest and live.isdisjoint(assigned((rest[-1],))):
                taken.append(rest.pop())
            # No leader is inside another, so all may have the same name for their index.
            taken = [by_one_thread(tuple(reversed(taken)), setting.context.names.copy())]
        new += taken
    return tuple(reversed(new))
