"""Free a nest of the variables that are read after it.

Such a variable holds what the last iteration gave it, and the last thread of a box may be an idle
one. So the host repeats the arithmetic, or the right thread stores the value in a cell.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from kernelkit.errors import Span
from kernelkit.ir.arithmetic import all_of, compare, integer, last
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Block,
    Cast,
    Expr,
    If,
    Load,
    Map,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    names_in,
    rewrite,
    statements,
    with_blocks,
)
from kernelkit.passes.common.nests import Nest
from kernelkit.passes.flatten.setting import Setting, targets_of
from kernelkit.passes.grid.last_values import Leftovers

ONLY = (integer(0),)


@dataclass(frozen=True)
class Freed:
    before: Block
    setting: Setting
    after: Block


def without_survivors(setting: Setting) -> Freed:
    kept = (setting.live & setting.private) - targets_of(setting.reductions)
    if not kept:
        return Freed((), setting, ())
    whole, span = setting.around(setting.body), setting.maps[0].span
    # All the iterations of a reduction make its result, and not just the last.
    maps = [s for s in statements(whole) if isinstance(s, Map)]
    plain = [maps[0], *(loop for loop in maps[1:] if not _has_own_reductions(loop, setting))]
    leftovers = Leftovers.of(Nest(tuple(plain), ()), kept, setting.context.names)
    unread = kept - names_in(*all_subexpressions(whole), *leftovers.handed_back)
    body = rewrite(setting.body, lambda s: () if _assigns(s, unread) else (s,))
    is_last = [compare(loop.index, Op.EQ, last(loop.range)) for loop in setting.maps]
    before = []
    for var, cell in leftovers.handed_back.items():
        body = _keeping(body, var, cell, is_last)
        is_set = var.name in live_in(whole, frozenset([var.name]))
        before.append(Alloc(cell, (integer(1),), var if is_set else None, span=span))
    freed = replace(setting, body=body, live=setting.live - kept)
    return Freed(tuple(before), freed, (*leftovers.readings(), *leftovers.repeated))


def cell_for(var: Var, name: str, ndim: int = 1) -> Array:
    return Array(name, var.type.dtype, ndim)


def written_to(cell: Array, var: Var, span: Span | None, at: tuple[Expr, ...] = ONLY) -> Store:
    return Store(cell, at, var, span=span)


def read_from(cell: Array, var: Var, at: tuple[Expr, ...] = ONLY) -> Expr:
    load = Load(cell, at)
    return load if load.type == var.type else Cast(load, var.type)


def _has_own_reductions(loop: Map, setting: Setting) -> bool:
    return not targets_of(loop.reductions) <= targets_of(setting.reductions)


def _assigns(stmt: Stmt, names: frozenset[str]) -> bool:
    return isinstance(stmt, Assign) and stmt.var.name in names


def _keeping(block: Block, var: Var, cell: Array, is_last: list[Expr]) -> Block:
    """Store each value that the variable may be left with."""

    def store(stmt: Stmt) -> Stmt:
        note = "what the last iteration leaves in a variable outlives the loop"
        return If(all_of(is_last), (written_to(cell, var, stmt.span),), span=stmt.span, note=note)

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
            here = [*is_last, compare(stmt.index, Op.EQ, last(stmt.range))]
            new.append(replace(stmt, body=_keeping(stmt.body, var, cell, here)))
        elif isinstance(stmt, Assign | Map) and var.name in assigned((stmt,)):
            new += (stmt, store(stmt))
        else:
            new.append(with_blocks(stmt, lambda inner: _keeping(inner, var, cell, is_last)))
    return tuple(new)
