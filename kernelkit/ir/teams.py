"""The threads of a block as a team: who each one is, and which iterations fall to it.

    for j in together(m):        ->        for j in range(thread_x, m, 256):
        row[j] = 0                             row[j] = 0

Iteration number u goes to thread u % threads, so neighbouring threads take neighbouring iterations.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeGuard

from kernelkit.ir.arithmetic import (
    TRUE,
    add,
    compare,
    constant,
    floordiv,
    integer,
    larger,
    mul,
    nth,
    simplified,
    trip_count,
    upto,
)
from kernelkit.ir.jumps import jumps_out, without_jumps
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Barrier,
    Block,
    Expr,
    For,
    If,
    Launch,
    Level,
    Map,
    Range,
    Space,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, INT
from kernelkit.ir.walk import expressions, mentioned, names_in, rewrite, statements, with_blocks

HARDWARE = (Level.GRID, Level.BLOCK)  # the levels whose maps the GPU itself runs


def is_team_map(stmt: Stmt) -> TypeGuard[Map]:
    return isinstance(stmt, Map) and stmt.level is Level.TEAM


def has_team(block: Block) -> bool:
    return any(map(is_team_map, statements(block)))


def hardware_maps(launch: Launch) -> tuple[Map, ...]:
    """The maps over blocks and then over threads, with which a kernel opens."""
    maps, body = list[Map](), launch.body
    while len(body) == 1 and isinstance(loop := body[0], Map):
        if loop.level not in HARDWARE:
            break
        maps.append(loop)
        body = loop.body
    return tuple(maps)


def thread_body(launch: Launch) -> Block:
    """What one thread does."""
    maps = hardware_maps(launch)
    return maps[-1].body if maps else launch.body


def with_thread_body(launch: Launch, body: Block) -> Launch:
    for loop in reversed(hardware_maps(launch)):
        body = (replace(loop, body=body),)
    return replace(launch, body=body)


def thread_number(launch: Launch) -> Expr:
    """A thread's place in its block, with x counting fastest. Warps are cut from this order."""
    threads = (loop for loop in hardware_maps(launch) if loop.level is Level.BLOCK)
    terms = (mul(loop.index, math.prod(launch.block[: loop.axis])) for loop in threads)
    return reduce(add, terms, integer(0))


def shared_bytes(block: Block) -> int:
    """How much shared memory these statements allocate."""
    allocs = (stmt for stmt in statements(block) if isinstance(stmt, Alloc))
    return sum(
        math.prod(constant(length) or 0 for length in alloc.shape) * alloc.array.dtype.itemsize
        for alloc in allocs
        if alloc.array.space is Space.SHARED
    )


def by_one_thread(body: Block, names: Names) -> Map:
    """Have the team's first thread alone run these statements."""
    return Map(Var(names.fresh("once"), INT), upto(1), body, level=Level.TEAM, span=body[0].span)


def team_chain(loop: Map) -> tuple[Map, ...]:
    """A map, and those directly inside it whose iterations are shared out along with its own."""
    chain = [loop]
    while len(body := chain[-1].body) == 1 and is_team_map(inner := body[0]):
        if names_in(*expressions(inner)) & {each.index.name for each in chain}:
            break
        chain.append(inner)
    return tuple(chain)


def dealt(launch: Launch, names: Names) -> Launch:
    """The same kernel, with each map of the team as the loop that one thread runs."""
    if not has_team(launch.body):
        return launch
    number, threads = thread_number(launch), math.prod(launch.block)
    thread = Var(names.fresh("thread"), INT) if isinstance(number, Apply) else number

    def visit(block: Block) -> Block:
        return tuple(
            new
            for stmt in block
            for new in (
                _deal(stmt, thread, threads, names)
                if is_team_map(stmt)
                else (with_blocks(stmt, visit),)
            )
        )

    body = visit(thread_body(launch))
    if isinstance(thread, Var) and thread != number:
        body = (Assign(thread, number, span=launch.span), *body)
    return with_thread_body(launch, body)


def _deal(loop: Map, thread: Expr, threads: int, names: Names) -> Block:
    """The iterations that fall to one thread: a strided loop, a test, or a few turns of both."""
    chain = team_chain(loop)
    work = chain[-1].body
    # A `return` ends one iteration, and this thread has more to do.
    work = without_jumps(work, jumps_out(work), lambda: Var(names.fresh("done"), BOOL))
    count = reduce(mul, map(_count, chain)) if chain[1:] else trip_count(loop.range)

    def repeated(index: Var, bounds: Range, body: Block) -> Block:
        each = For(index, bounds, body, reductions=loop.reductions)
        return (replace(each, span=loop.span, origin=loop.origin, note=loop.note),)

    def at(number: Expr) -> Block:
        used = mentioned(work)
        return (*(each for each in indices_at(chain, number) if each.var.name in used), *work)

    def numbered() -> Var:
        return Var(names.fresh("_".join(each.index.name for each in chain) + "_number"), INT)

    if (known := constant(count)) is None:
        if not chain[1:]:
            first, stride = nth(loop.range, thread), mul(loop.range.step, threads)
            return repeated(loop.index, Range(first, loop.range.stop, stride), work)
        number = numbered()
        body = at(number)
        return repeated(number, Range(thread, count, integer(threads)), body)
    if known <= threads:
        opening, *rest = _if_there(thread, known, threads, at(thread))
        return (replace(opening, note=loop.note or opening.note), *rest)
    # With a constant count of turns, the compiler can unroll them.
    turn, number = Var(names.fresh("turn"), INT), numbered()
    body = _if_there(number, known, threads, at(number))
    body = (Assign(number, add(mul(turn, threads), thread), span=loop.span), *body)
    return repeated(turn, upto(math.ceil(known / threads)), body)


def indices_at(maps: Sequence[Map], number: Expr) -> tuple[Assign, ...]:
    """The indices of a nest's iteration with this number. The last index counts fastest."""
    found = []
    for at, loop in enumerate(maps):
        digit = number
        if maps[at + 1 :]:
            later = reduce(mul, (trip_count(each.range) for each in maps[at + 1 :]))
            digit = floordiv(digit, later)
        if at:
            digit = Apply(Op.MOD, (digit, trip_count(loop.range)), INT)
        found.append(Assign(loop.index, nth(loop.range, digit), span=loop.span))
    return tuple(found)


def _count(loop: Map) -> Expr:
    """Never negative, so that two empty ranges do not multiply into a full one."""
    return larger(simplified(trip_count(loop.range)), 0)


def _if_there(number: Expr, count: int, threads: int, body: Block) -> Block:
    """Run `body` only if there is an iteration with this number."""
    is_there = compare(number, Op.EQ, 0) if count == 1 else compare(number, Op.LT, count)
    is_full = is_there == TRUE or (count > 0 and count % threads == 0)
    return body if body and is_full else (If(is_there, body, span=body[0].span if body else None),)


def disbanded(block: Block) -> Block:
    """The same work with no team: plain maps, which need no barriers between them."""

    def plain(stmt: Stmt) -> Block:
        if isinstance(stmt, Barrier):
            return ()
        return (replace(stmt, level=None) if is_team_map(stmt) else stmt,)

    return rewrite(block, plain)
