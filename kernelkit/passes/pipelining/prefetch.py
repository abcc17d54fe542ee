"""Cut a tile copy in two, so that other work can go between its loads and its stores.

                                        for turn in range(2):
                                            c = turn * 256 + thread
    for c in together(512):                 tile_next[turn, 0] = x[k + c]
        tile[c] = x[k + c]      ->      ...
                                        for turn in range(2):
                                            c = turn * 256 + thread
                                            tile[c] = tile_next[turn, 0]

A thread waits for a load only when it uses the value, which is now after the work.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from kernelkit.ir.arithmetic import add, compare, constant, integer, mul, trip_count, upto
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Block,
    Expr,
    For,
    If,
    Launch,
    Load,
    Map,
    Space,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import indices_at, team_chain, thread_number
from kernelkit.ir.types import INT
from kernelkit.ir.walk import all_subexpressions, blocks, copied, rewrite, statements
from kernelkit.passes.common.trees import every, own_loads, with_elements
from kernelkit.passes.pipelining.tile_copies import bytes_moved, count_of, stores_to_shared, tile_of

MOST_HELD_BYTES = 64  # of one tile in each thread. More would crowd out the registers at work.


class Halves(NamedTuple):
    registers: Block  # their allocations
    fetch: Block
    store: Block


def halves_of(copy: Map, launch: Launch, names: Names) -> Halves:
    """A copy that cannot be cut is all in the first half."""
    chain, threads = team_chain(copy), math.prod(launch.block)
    count = math.prod(constant(trip_count(loop.range)) or 0 for loop in chain)
    turns, body = math.ceil(count / threads), _through_registers(chain[-1].body, names)
    fetches = [stmt for stmt in statements(body) if _reads_global(stmt)]
    match fetches:
        case [Store(run) as only] if run.space is Space.LOCAL and run.ndim == 1:
            loops = tuple(every(For, body))
            if only in statements(loops) or turns * bytes_moved(only) > MOST_HELD_BYTES:
                return Halves((), (copy,), ())
        case _:
            return Halves((), (copy,), ())

    held = Array(names.fresh(f"{tile_of(copy).name}_next"), run.dtype, 2, Space.LOCAL)
    turn, number = (Var(names.copy().fresh(hint), INT) for hint in ("turn", "number"))
    body = _held_in(body, run, held, turn if turns > 1 else integer(0))
    body = (*indices_at(chain, number), *body)
    if count % threads:
        body = (If(compare(number, Op.LT, count), body, span=copy.span),)
    first = mul(turn, threads) if turns > 1 else integer(0)
    body = (Assign(number, add(first, thread_number(launch)), span=copy.span), *body)
    if turns > 1:
        body = (For(turn, upto(turns), body, span=copy.span),)

    def without(is_dropped: Callable[[Stmt], bool]) -> Block:
        return _pruned(copied(rewrite(body, lambda stmt: () if is_dropped(stmt) else (stmt,))))

    return Halves(
        (Alloc(held, (integer(turns), integer(count_of(only))), span=copy.span),),
        without(lambda stmt: isinstance(stmt, Store | Alloc) and not _reads_global(stmt)),
        without(_reads_global),
    )


def _reads_global(stmt: Stmt) -> bool:
    return any(load.array.space is Space.GLOBAL for load in own_loads(stmt))


def _through_registers(body: Block, names: Names) -> Block:
    def split(stmt: Stmt) -> Block:
        if not (stores_to_shared(stmt) and _reads_global(stmt)):
            return (stmt,)
        run = Array(names.fresh("run"), stmt.array.dtype, 1, Space.LOCAL)
        first = (integer(0),)
        return (replace(stmt, array=run, indices=first), replace(stmt, value=Load(run, first)))

    return rewrite(body, split)


def _held_in(body: Block, run: Array, held: Array, turn: Expr) -> Block:
    """Each turn needs registers of its own now."""

    def in_turn(element: Load) -> Load:
        return Load(held, (turn, *element.indices)) if element.array == run else element

    def visit(stmt: Stmt) -> Block:
        is_replaced = isinstance(stmt, Alloc) and stmt.array == run
        return () if is_replaced else (with_elements(stmt, in_turn),)

    return rewrite(body, visit)


def _pruned(body: Block) -> Block:
    """Without the branches and loops that are empty now, and the values that nothing reads."""
    read = {part.name for part in all_subexpressions(body) if isinstance(part, Var)}

    def kept(stmt: Stmt) -> Block:
        if isinstance(stmt, Assign):
            return (stmt,) if stmt.var.name in read else ()
        return () if isinstance(stmt, If | For) and not any(blocks(stmt)) else (stmt,)

    shorter = rewrite(body, kept)
    return body if shorter == body else _pruned(shorter)
