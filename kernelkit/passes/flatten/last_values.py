"""Free a nest of the variables that are read after it.

Such a variable holds what the last iteration gave it, and the last thread of a box may be an idle
one. So the host repeats the arithmetic, or the right thread stores the value in a cell.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from kernelkit.ir.arithmetic import integer
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Alloc, Array, Assign, Block, If, Map, Stmt, Var
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    names_in,
    rewrite,
    statements,
    with_blocks,
)
from kernelkit.passes.common.cells import written_to
from kernelkit.passes.common.nests import Nest, is_last_iteration, targets_of
from kernelkit.passes.common.trees import every
from kernelkit.passes.flatten.setting import Setting
from kernelkit.passes.grid.last_values import OUTLIVES, LastValues


@dataclass(frozen=True)
class Freed:
    before: Block
    setting: Setting
    after: Block


def without_last_values(setting: Setting) -> Freed:
    kept = (setting.live & setting.private) - targets_of(setting.reductions)
    if not kept:
        return Freed((), setting, ())
    whole, span = setting.around(setting.body), setting.maps[0].span
    # All the iterations of a reduction make its result, and not just the last.
    maps = list(every(Map, whole))
    plain = [maps[0], *(loop for loop in maps[1:] if not _has_own_reductions(loop, setting))]
    last_values = LastValues.of(Nest(tuple(plain), ()), kept, setting.context.names)
    unread = kept - names_in(*all_subexpressions(whole), *last_values.handed_back)
    body = rewrite(setting.body, lambda s: () if _assigns(s, unread) else (s,))
    before = []
    for var, cell in last_values.handed_back.items():
        body = _keeping(body, var, cell, setting.maps)
        is_set = var.name in live_in(whole, frozenset([var.name]))
        before.append(Alloc(cell, (integer(1),), var if is_set else None, span=span))
    freed = replace(setting, body=body, live=setting.live - kept)
    return Freed(tuple(before), freed, (*last_values.readings(), *last_values.repeated))


def _has_own_reductions(loop: Map, setting: Setting) -> bool:
    return not targets_of(loop.reductions) <= targets_of(setting.reductions)


def _assigns(stmt: Stmt, names: frozenset[str]) -> bool:
    return isinstance(stmt, Assign) and stmt.var.name in names


def _keeping(block: Block, var: Var, cell: Array, around: tuple[Map, ...]) -> Block:
    """Store each value that the variable may be left with, in the last iteration of the maps."""

    def store(stmt: Stmt) -> Stmt:
        write = written_to(cell, var, stmt.span)
        return If(is_last_iteration(around), (write,), span=stmt.span, note=OUTLIVES)

    def has_own_copies(stmt: Stmt) -> bool:
        is_map = isinstance(stmt, Map) and var.name not in targets_of(stmt.reductions)
        return is_map and var.name in assigned((stmt,))

    if var.name not in assigned(block):
        return block
    is_sure = var.name not in live_in(block, frozenset([var.name])) and not any(jumps_out(block))
    if is_sure and not any(map(has_own_copies, statements(block))):
        return (*block, store(block[-1]))
    new: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, Map) and has_own_copies(stmt):
            new.append(replace(stmt, body=_keeping(stmt.body, var, cell, (*around, stmt))))
        elif isinstance(stmt, Assign | Map) and var.name in assigned((stmt,)):
            new += (stmt, store(stmt))
        else:
            new.append(with_blocks(stmt, lambda inner: _keeping(inner, var, cell, around)))
    return tuple(new)
